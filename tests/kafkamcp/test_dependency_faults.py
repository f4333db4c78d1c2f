"""A broker that is lost during a write, and a registry that is down, as an agent meets them."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from confluent_kafka.admin import NewTopic

from kafkamcp.sandbox import Registry
from tests.support.agent import ItemFailed
from tests.support.rows import add_cluster, calls_on, unique
from tests.support.serializers import Serializers
from tests.support.topics import Topics
from tests.support.waiting import wait_until


def test_a_write_whose_leader_is_killed_is_on_record_as_unknown_and_never_doubled(
    connect, three_brokers
):
    topics, topic = Topics(three_brokers.address(3)), unique("killed")
    topics.admin.create_topics([NewTopic(topic, 1, replica_assignment=[[1, 2, 3]])])[topic].result()
    wait_until(lambda: topics._served(topic, 1))
    agent = connect(add_cluster(three_brokers.address(3)))

    def produce(value):
        return agent.one("produce_message", confirm=True, topic=topic, value=value)

    produce("before")
    [log] = three_brokers._nodes[1].directory.glob(f"data/{topic}-0/*.log")
    # The leader stores the record, and cannot acknowledge it while it waits for this follower.
    three_brokers.freeze_broker(2)
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(produce, "during")
        wait_until(lambda: b"during" in log.read_bytes(), interval=0.005)
        three_brokers.kill_broker(1)
        three_brokers.thaw_broker(2)
        with pytest.raises(ItemFailed, match="Outcome unknown"):
            writing.result()

    record = calls_on(agent.endpoint).first()
    assert (record.outcome, record.confirm, record.targets) == ("started", True, topic)

    def produced_again():
        with suppress(ItemFailed):
            return produce("after")

    wait_until(produced_again, interval=0.5)
    values = [record.value() for record in topics.read(topic)]
    assert (values[0], values[-1], values.count(b"during") <= 1) == (b"before", b"after", True)


def test_without_its_registry_no_answer_is_false_and_all_are_right_once_it_is_back(
    connect, kafka, topics
):
    topic = topics.create()
    topics.produce(topic, [b"\0\0\0\0\1\2"])
    schema = {"type": "record", "name": "N", "fields": [{"name": "n", "type": "int"}]}
    address = {"topic": topic, "partition": 0, "offset": 0}
    write = {"topic": topic, "value": '{"n": 2}', "value_schema": {}, "confirm": True}

    with Registry() as registry:
        Serializers(registry.url).register(f"{topic}-value", schema)
        agent = connect(add_cluster(kafka.brokers, registry.url))

        def search():
            return agent.call("search_messages", topic=topic, script="return value.n === 1")

        registry.available = False
        result = search()
        assert (result["stopped_reason"], result["complete"]) == ("registry_unavailable", False)
        assert "unavailable" in agent.one("get_message", **address)["message"]["decode_error"]
        with pytest.raises(ItemFailed, match="Schema Registry"):
            agent.one("produce_message", **write)
        assert (len(topics.read(topic)), calls_on(agent.endpoint).first().outcome) == (1, "failed")

        registry.available = True
        wait_until(lambda: search()["complete"])
        wait_until(lambda: "decode_error" not in agent.one("get_message", **address)["message"])
        assert [json.loads(match["value"]) for match in search()["matches"]] == [{"n": 1}]
        assert agent.one("produce_message", **write)["written_offset"] == 1

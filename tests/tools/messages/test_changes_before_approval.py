"""An approval writes the bytes that the approver saw, to the partition that they saw."""

import json

import pytest
from confluent_kafka.admin import NewPartitions

from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.rows import add_cluster, add_user
from tests.support.serializers import record_schema
from tests.support.waiting import wait_until

COMPACTED = {"cleanup.policy": "compact"}


@pytest.fixture(scope="module")
def asker(connect):
    return connect(approval=True)


def ask(agent, *items):
    return agent.call("produce_message", items=list(items), confirm=True)["approval"]["id"]


def approved(agent, asked):
    approve(Approval.objects.get(pk=asked), add_user("Approvers"))
    return agent.call("get_approval", id=asked)


def refusal(agent, asked):
    status = approved(agent, asked)
    assert status["state"] == "not_applied"
    return status["error"]


def test_a_newer_schema_voids_it(asker, topics, confluent):
    topic = topics.create()
    confluent.register(f"{topic}-value", record_schema(id="long"))
    asked = ask(asker, {"topic": topic, "value": '{"id":1}', "value_schema": {}})
    confluent.register(f"{topic}-value", record_schema(id="long", paid=("boolean", True)))
    assert "encoding of the value" in refusal(asker, asked)


def test_an_edited_topic_format_voids_it(connect, topics, kafka):
    topic, cluster = topics.create(), add_cluster(kafka.brokers)
    agent, formats = connect(cluster, approval=True), cluster.topic_formats
    item = {"topic": topic, "value": '{"a":1,"b":2}'}

    def use(**fields):
        formats.all().delete()
        schema = json.dumps(record_schema(**fields))
        formats.create(topic=topic, part="value", format="avro", sources={"a.avsc": schema})

    asked = ask(agent, item)
    use(a="int", b="int")
    assert "encoding of the value" in refusal(agent, asked)
    asked = ask(agent, item)
    use(b="int", a="int")
    assert "digest of the record's bytes" in refusal(agent, asked)


def test_more_partitions_void_it_only_if_the_record_would_go_elsewhere(asker, topics):
    topic = topics.create()
    topics.produce(topic, [{"key": "stored", "value": "v"}])
    new, stored = (
        ask(asker, {"topic": topic, "key": k, "value": "v"}) for k in ("order-1", "stored")
    )
    topics.admin.create_partitions([NewPartitions(topic, 4)])[topic].result(60)
    wait_until(lambda: topics._served(topic, 4))
    assert "partition: 0 then, 2 now" in refusal(asker, new)
    assert approved(asker, stored)["state"] == "applied"


def test_a_tombstone_that_would_delete_nothing_does_not_delete_a_later_value(asker, topics):
    topic = topics.create(config=COMPACTED)
    asked = ask(asker, {"topic": topic, "key": "k", "tombstone": True})
    topics.produce(topic, [{"key": "k", "value": "v"}])
    assert "lose earlier values" in refusal(asker, asked)


def test_two_values_of_a_new_key_are_both_written_and_no_content_is_stored(asker, topics):
    topic = topics.create(partitions=3, config=COMPACTED)
    asked = ask(asker, *({"topic": topic, "key": "hush", "value": f"hush{n}"} for n in (1, 2)))
    assert approved(asker, asked)["result"]["applied"] == 2
    assert "hush" not in str(Approval.objects.filter(pk=asked).values("items", "result").get())

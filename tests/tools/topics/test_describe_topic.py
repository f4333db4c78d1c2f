import time
from datetime import datetime

import pytest
from confluent_kafka import TopicPartition

from clusters.connection import Connection
from clusters.kafka import offsets
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.fetch.time_span import TimeSpan, time_span
from tests.support.agent import ItemFailed
from tests.support.log_shapes import truncate
from tests.support.readback import partition_count, produce_in_transaction
from tests.support.rows import add_cluster, unique
from tests.support.tiered import tiered_topic
from tests.support.topics import Topics

KEEP = {"retention.ms": "-1"}
TIERED = {"remote.storage.enable": "true"}


def test_offsets_times_and_size_describe_what_is_left_after_a_deletion(agent, topics):
    name = topics.create(3, config=KEEP)
    stamps = [(0, 1000), (0, 3000), (0, 4000), (1, 2000), (1, 9000), (1, 5000)]
    topics.produce(name, [{"value": b"x" * 100, "partition": p, "timestamp": t} for p, t in stamps])
    [deleted] = topics.admin.delete_records([TopicPartition(name, 0, 1)]).values()
    deleted.result(30)

    result = agent.one("describe_topic", topic=name)

    assert result["partitions"] == [
        {"partition": 0, "start_offset": 1, "end_offset": 3, "message_count": 2},
        {"partition": 1, "start_offset": 0, "end_offset": 3, "message_count": 3},
        {"partition": 2, "start_offset": 0, "end_offset": 0, "message_count": 0},
    ]
    assert (result["partition_count"], result["message_count"]) == (3, 5)
    assert result["oldest_timestamp"] == "1970-01-01T00:00:02.000Z"
    assert result["newest_timestamp"] == "1970-01-01T00:00:09.000Z"
    assert 500 < result["size_bytes"] < 1500
    assert "warnings" not in result


def test_an_empty_topic_has_no_timestamps_and_all_its_configs(agent, topics):
    result = agent.one("describe_topic", topic=topics.create(config=KEEP))

    assert (result["message_count"], result["size_bytes"]) == (0, 0)
    assert not {"oldest_timestamp", "newest_timestamp"} & result.keys()
    configs = {entry.pop("key"): entry for entry in result["configs"]}
    assert list(configs) == sorted(configs)
    assert configs["retention.ms"] == {
        "value": "-1",
        "source": "DYNAMIC_TOPIC_CONFIG",
        "is_default": False,
    }
    assert configs["cleanup.policy"]["source"] == "DEFAULT_CONFIG"
    assert configs["segment.index.bytes"]["source"] == "STATIC_BROKER_CONFIG"
    assert configs["segment.index.bytes"]["is_default"]


def test_a_final_transaction_marker_is_not_taken_for_the_newest_message(agent, topics):
    name = topics.create(config=KEEP)
    produce_in_transaction(topics, name, [{"value": b"one", "timestamp": 7000}])

    result = agent.one("describe_topic", topic=name)

    assert result["message_count"] == 2
    assert result["newest_timestamp"] == "1970-01-01T00:00:07.000Z"
    assert "upper bounds" in result["warnings"][0]


def test_a_compacted_topics_count_is_called_an_upper_bound(agent, topics):
    name = topics.create(config={"cleanup.policy": "compact,delete"})

    assert "upper bounds" in agent.one("describe_topic", topic=name)["warnings"][0]


def test_a_wide_topic_is_cut_but_counted_whole(agent, topics):
    name = topics.create(3)
    topics.produce(name, [{"value": b"x", "partition": 2}])

    result = agent.one("describe_topic", topic=name, max_partitions=2)

    assert (len(result["partitions"]), result["message_count"]) == (2, 1)
    assert "max_partitions" in result["warnings"][0]


def test_a_missing_topic_fails_alone_and_is_not_created(agent, topics):
    absent, present = unique("absent"), topics.create()

    answer = agent.call("describe_topic", items=[{"topic": absent}, {"topic": present}])

    assert (answer["succeeded"], answer["failed"]) == (1, 1)
    assert f"{absent!r} does not exist" in answer["results"][0]["error"]
    assert partition_count(topics, absent) is None


@pytest.mark.parametrize("spelling", ["{}\0", "{} ", "{}" + "x" * 40_000, "{}é", ".."], ids=len)
def test_a_near_name_is_not_taken_for_the_topic(agent, topics, spelling):
    with pytest.raises(ItemFailed, match="does not exist") as failure:
        agent.one("describe_topic", topic=spelling.format(topics.create()))

    assert len(str(failure.value)) < 500


def stamped(*seconds, **more):
    return [{"value": b"x", "timestamp": 1000 * at, **more} for at in seconds]


def seconds_of(result):
    moments = (result[f"{end}_timestamp"] for end in ("oldest", "newest"))
    return [datetime.fromisoformat(moment).timestamp() for moment in moments]


def test_the_time_span_has_the_smallest_and_largest_of_records_out_of_order(agent, topics):
    name = topics.create(20, config=KEEP)
    topics.produce(name, [r for n in range(20) for r in stamped(100 - n, 200, partition=n)])
    topics.produce(name, stamped(900, 300, partition=3) + stamped(7, 250, partition=19))

    result = agent.one("describe_topic", topic=name)

    assert seconds_of(result) == [7, 900]
    [warning] = result["warnings"]
    assert "others may be older" in warning


def test_a_deleted_record_and_a_marker_hide_no_newest_record(agent, topics):
    name = topics.create(config=KEEP)
    topics.produce(name, stamped(int(time.time()) + 600))
    produce_in_transaction(topics, name, stamped(5, 9, 2, 6))
    truncate(topics, name, 0, before=1)

    result = agent.one("describe_topic", topic=name)

    assert seconds_of(result) == [2, 9]
    assert not any("timestamp" in warning for warning in result["warnings"])


def test_a_newest_record_that_would_take_too_long_to_find_is_not_claimed(agent, topics):
    name = topics.create(config=KEEP)
    produce_in_transaction(topics, name, stamped(1))
    topics.produce(name, [{"value": b"x" * 900_000, "timestamp": 5000}] * 12)

    result = agent.one("describe_topic", topic=name)

    assert seconds_of(result) == [1, 5]
    assert "others may be newer" in result["warnings"][-1]


def test_only_a_few_partitions_are_read_for_the_time_span(kafka, topics):
    name = topics.create(40, config=KEEP)
    records = [{"value": b"x" * 100_000, "timestamp": n + 1, "partition": n} for n in range(40)]
    topics.produce(name, records)
    connection, budget = Connection("times", (kafka.brokers,)), ByteBudget(2_000_000)

    found = time_span(connection, name, dict.fromkeys(range(40), range(1)), budget)

    assert (found, budget.spent) == (TimeSpan(oldest=1, newest=40), False)


def test_the_largest_is_found_where_the_broker_cannot_look_it_up(kafka, topics, monkeypatch):
    name = topics.create(10, config=KEEP)
    topics.produce(name, [r for n in range(10) for r in stamped(50 + n, 5, partition=n)])
    # A version that no broker has is refused as version 7 is before Kafka 3.0.
    monkeypatch.setattr(offsets, "_HIGHEST_TIMESTAMP", offsets._OffsetSpec(-3, version=99))
    connection = Connection("times", (kafka.brokers,))

    found = time_span(connection, name, dict.fromkeys(range(10), range(2)), ByteBudget())

    assert (found.newest, found.may_have_newer) == (59_000, False)


def test_a_size_that_leaves_out_remote_records_is_not_called_the_topic_s(connect, tiered):
    topics, agent = Topics(tiered.brokers), connect(add_cluster(tiered.brokers))
    remote, local = tiered_topic(topics, 8000), topics.create(config=TIERED)
    topics.produce(local, [b"x" * 100])

    result = agent.one("describe_topic", topic=remote)

    assert (result["message_count"], result["local_size_bytes"]) == (8000, 0)
    assert "size_bytes" not in result
    assert "alone holds 8,000 offsets" in result["warnings"][0]
    assert result["oldest_timestamp"] <= result["newest_timestamp"]
    assert agent.one("describe_topic", topic=local)["size_bytes"] > 100

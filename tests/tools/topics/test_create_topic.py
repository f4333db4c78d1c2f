import pytest

from tests.support.agent import CallFailed, ItemFailed
from tests.support.readback import overrides, partition_count
from tests.support.rows import unique


def test_the_preview_creates_nothing_and_confirm_creates_what_it_showed(agent, topics):
    item = {"topic": unique("new"), "partitions": 3, "configs": {"retention.ms": "60000"}}

    preview = agent.one("create_topic", **item)
    assert (preview["would_create"], preview["created"]) == (True, False)
    assert "confirm=true" in preview["note"]
    for fact in ("never shrink", "default.replication.factor", "retention.ms"):
        assert fact in " ".join(preview["warnings"])
    assert partition_count(topics, item["topic"]) is None

    result = agent.one("create_topic", confirm=True, **item)
    assert (result["would_create"], result["created"]) == (False, True)
    assert partition_count(topics, item["topic"]) == preview["partitions"] == result["partitions"]
    assert overrides(topics, item["topic"]) == preview["configs"]


@pytest.mark.parametrize("count", [0, -1])
def test_the_brokers_defaults_are_reported_once_they_are_chosen(agent, count):
    item = {"topic": unique("new"), "partitions": count, "replication_factor": count}

    assert "partitions" not in agent.one("create_topic", **item)
    result = agent.one("create_topic", confirm=True, **item)

    assert (result["partitions"], result["replication_factor"]) == (1, 1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"topic": ""}, "topic is required"),
        ({"topic": "a b"}, "Invalid topic name"),
        ({"topic": "x" * 250}, "Invalid topic name"),
        ({"partitions": -2}, "partitions must be from 1"),
        ({"partitions": 2**31}, "partitions must be from 1"),
        ({"replication_factor": 2**15}, "replication_factor must be from 1 to 32767"),
        ({"replication_factor": 2}, "live brokers .* is 1"),
        ({"configs": {"retention": "1"}}, "Unknown topic config name: retention"),
        ({"configs": {"retention.ms": "soon"}}, "Not a number"),
        ({"configs": {"retention.ms": "1" * 2**15}}, "32767 bytes"),
        ({"configs": {"retention.ms": "1\0x"}}, "Not a number"),
        ({"configs": {"": "1"}}, "must not be empty"),
    ],
)
def test_a_bad_request_fails_in_the_preview(agent, fields, cause):
    with pytest.raises(ItemFailed, match=cause):
        agent.one("create_topic", **{"topic": unique("new"), **fields})


def test_an_existing_topic_is_left_alone_and_the_other_items_proceed(agent, topics):
    old, new = topics.create(2), unique("new")
    items = [{"topic": name, "partitions": 5} for name in (old, new)]

    answer = agent.call("create_topic", items=items, confirm=True)

    assert (answer["applied"], answer["failed"]) == (1, 1)
    assert "add_partitions" in answer["results"][0]["error"]
    assert (partition_count(topics, old), partition_count(topics, new)) == (2, 5)


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("create_topic", {}),
        ("delete_topic", {}),
        ("add_partitions", {"partitions": 2}),
        ("alter_topic_config", {"delete": ["retention.ms"]}),
        ("delete_records", {"partition": 0, "before_offset": 1}),
    ],
)
def test_naming_a_target_twice_fails_the_whole_call(agent, tool, fields):
    with pytest.raises(CallFailed, match="duplicates"):
        agent.call(tool, items=[{"topic": unique("twice"), **fields}] * 2, confirm=True)

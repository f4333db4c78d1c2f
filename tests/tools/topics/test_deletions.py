import pytest
from confluent_kafka import TopicPartition

from tests.support.agent import ItemFailed
from tests.support.readback import group_at, partition_count, start_offset

ACKNOWLEDGED = {"confirm": True, "acknowledge_data_loss": True}


@pytest.fixture
def ten(topics):
    """A topic with ten messages in the first of its two partitions."""
    name = topics.create(2)
    topics.produce(name, [{"value": b"x", "partition": 0}] * 10)
    return name


def test_a_topic_is_deleted_only_when_confirmed_and_acknowledged(agent, topics, ten):
    groups = sorted(group_at(topics, ten, 0, partition) for partition in (0, 1))

    preview = agent.one("delete_topic", topic=ten, acknowledge_data_loss=True)
    assert (preview["partitions"], preview["message_count"]) == (2, 10)
    assert (preview["would_delete"], preview["deleted"]) == (True, False)
    assert preview["consumer_groups"] == groups
    assert "10 messages" in preview["warnings"][0]
    assert groups[1] in preview["warnings"][1]
    with pytest.raises(ItemFailed, match=r"holds 10 messages.*acknowledge_data_loss"):
        agent.one("delete_topic", confirm=True, topic=ten)
    assert len(topics.read(ten)) == 10

    result = agent.one("delete_topic", topic=ten, **ACKNOWLEDGED)
    assert (result["would_delete"], result["deleted"]) == (False, True)
    assert partition_count(topics, ten) is None
    with pytest.raises(ItemFailed, match="does not exist"):
        agent.one("delete_topic", topic=ten, **ACKNOWLEDGED)


def test_an_empty_topic_needs_only_confirm(agent, topics):
    name = topics.create()

    assert agent.one("delete_topic", confirm=True, topic=name)["deleted"]
    assert partition_count(topics, name) is None


def test_a_topic_written_to_since_its_preview_is_not_deleted(agent, topics):
    name = topics.create()
    assert agent.one("delete_topic", topic=name)["message_count"] == 0
    topics.produce(name, [b"late"])

    with pytest.raises(ItemFailed, match="acknowledge_data_loss"):
        agent.one("delete_topic", confirm=True, topic=name)

    assert len(topics.read(name)) == 1


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("delete_topic", {"acknowledge_data_loss": True}),
        ("delete_records", {"partition": 0, "before_offset": 1, "acknowledge_data_loss": True}),
        ("add_partitions", {"partitions": 99, "acknowledge_key_ordering": True}),
    ],
)
def test_an_internal_topic_is_refused_whatever_the_flags(agent, topics, ten, tool, fields):
    group_at(topics, ten, 0)

    with pytest.raises(ItemFailed, match="is internal"):
        agent.one(tool, topic="__consumer_offsets", **fields)


def test_records_are_deleted_only_when_confirmed_and_acknowledged(agent, topics, ten):
    behind = group_at(topics, ten, 1)
    group_at(topics, ten, 4)
    group_at(topics, ten, 0, partition=1)
    item = {"topic": ten, "partition": 0, "before_offset": 4}

    preview = agent.one("delete_records", **item, acknowledge_data_loss=True)
    assert [preview[key] for key in ("start_offset", "end_offset", "messages_deleted")] == [
        0,
        10,
        4,
    ]
    assert preview["affected_groups"] == [
        {"group": behind, "committed_offset": 1, "unprocessed_lost": 3}
    ]
    assert "Offsets 0 to 3" in preview["warnings"][0]
    assert behind in preview["warnings"][1]
    with pytest.raises(ItemFailed, match="acknowledge_data_loss"):
        agent.one("delete_records", confirm=True, **item)
    assert start_offset(topics, ten) == 0

    result = agent.one("delete_records", **item, **ACKNOWLEDGED)
    assert (result["deleted"], result["resulting_start_offset"]) == (True, 4)
    assert [record.offset() for record in topics.read(ten)] == list(range(4, 10))


def test_the_end_offset_empties_the_partition(agent, topics, ten):
    agent.one("delete_records", topic=ten, partition=0, before_offset=10, **ACKNOWLEDGED)

    assert start_offset(topics, ten) == 10


def test_a_cut_outside_the_log_is_refused(agent, topics, ten):
    # To Kafka, -1 would mean the end offset.
    for partition, offset, cause in [
        (0, -1, "above 0 and at most 10"),
        (0, 0, "above 0 and at most 10"),
        (0, 11, "above 0 and at most 10"),
        (1, 1, "is empty"),
        (2, 1, "partitions are 0 to 1"),
        (-1, 1, "partitions are 0 to 1"),
    ]:
        cut = {"topic": ten, "partition": partition, "before_offset": offset}
        with pytest.raises(ItemFailed, match=cause):
            agent.one("delete_records", **cut, **ACKNOWLEDGED)

    assert start_offset(topics, ten) == 0


def test_the_preview_foresees_that_a_compacted_topic_refuses(agent, topics):
    name = topics.create(config={"cleanup.policy": "compact"})
    topics.produce(name, [{"key": b"k", "value": b"x"}])
    item = {"topic": name, "partition": 0, "before_offset": 1}

    with pytest.raises(ItemFailed, match=r"POLICY_VIOLATION.*tombstone"):
        agent.one("delete_records", **item)
    [refused] = topics.admin.delete_records([TopicPartition(name, 0, 1)]).values()
    assert refused.exception(60).args[0].name() == "POLICY_VIOLATION"

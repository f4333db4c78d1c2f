import pytest

from tests.support.agent import ItemFailed
from tests.support.readback import group_at, partition_count


def test_the_preview_adds_nothing_and_confirm_reaches_the_final_count(agent, topics):
    name = topics.create(2)
    topics.produce(name, [b"no key", {"key": b"", "value": b"empty key"}])
    group = group_at(topics, name, 0)

    preview = agent.one("add_partitions", topic=name, partitions=5)
    assert (preview["would_apply"], preview["applied"]) == (True, False)
    assert (preview["keyed_messages"], preview["sampled_messages"]) == (False, 2)
    assert preview["consumer_groups"] == [group]
    assert "cannot be undone" in preview["warnings"][0]
    assert group in preview["warnings"][1]
    assert partition_count(topics, name) == preview["current_partitions"] == 2

    result = agent.one("add_partitions", confirm=True, topic=name, partitions=5)
    assert result["applied"]
    assert partition_count(topics, name) == result["resulting_partitions"] == 5
    assert agent.one("describe_topic", topic=name)["message_count"] == 2


def test_a_keyed_topic_needs_the_acknowledgement(agent, topics):
    name = topics.create()
    topics.produce(name, [{"key": b"order-1", "value": b"x"}, b"no key"])
    item = {"topic": name, "partitions": 2}

    assert "acknowledge_key_ordering" in agent.one("add_partitions", **item)["warnings"][-1]
    assert not agent.one("add_partitions", **item, sample_size=1)["keyed_messages"]
    with pytest.raises(ItemFailed, match="acknowledge_key_ordering"):
        agent.one("add_partitions", confirm=True, **item)
    assert partition_count(topics, name) == 1

    agent.one("add_partitions", confirm=True, **item, acknowledge_key_ordering=True)
    assert partition_count(topics, name) == 2


def test_the_current_count_is_a_no_op_even_on_a_keyed_topic(agent, topics):
    name = topics.create(2)
    topics.produce(name, [{"key": b"order-1", "value": b"x"}])

    answer = agent.call("add_partitions", items=[{"topic": name, "partitions": 2}], confirm=True)

    assert (answer["succeeded"], answer["applied"]) == (1, 0)
    result = answer["results"][0]["result"]
    assert (result["would_apply"], result["applied"]) == (False, False)


@pytest.mark.parametrize(
    ("count", "cause"), [(1, "cannot shrink"), (0, "from 1 to"), (2**31, "from 1 to")]
)
def test_an_impossible_count_fails_in_the_preview(agent, topics, count, cause):
    with pytest.raises(ItemFailed, match=cause):
        agent.one("add_partitions", topic=topics.create(2), partitions=count)

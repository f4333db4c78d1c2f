import pytest

from tests.support.agent import ItemFailed
from tests.support.groups import commit, commits_of, fill, finding_of
from tests.support.rows import unique
from tests.support.streams import StreamsMember
from tests.support.waiting import wait_until


def described_once(agent, member, group, ready):
    def described():
        member.heartbeat()
        found = agent.one("describe_consumer_group", group=group)
        return ready(found) and found

    return wait_until(described, interval=0.3)


def test_a_streams_group_has_members_owners_and_lag_like_any_other(agent, kafka, topics):
    wide, narrow = fill(topics, [5, 5]), fill(topics, [3])
    group = commit(topics, wide, {0: 1, 1: 5})

    with StreamsMember(kafka.brokers, group, [wide, narrow], "counter-1") as member:
        found = described_once(agent, member, group, lambda g: g["members"][0]["assignments"])
        [listed] = agent.call("list_consumer_groups", topic=narrow)["groups"]
        [on_topic] = agent.one("consumer_lag", topic=wide, skip_consume_rate=True)["groups"]
        figures = agent.call("get_consumer_group_lag", group=group)
        drawn = agent.call("cluster_to_url", topics=[wide])["groupNames"]
        causes = {f["cause"] for f in agent.call("diagnose", group=group)["findings"]}
        with pytest.raises(ItemFailed, match="active members"):
            agent.one("commit_offset", confirm=True, group=group, topic=wide, position="latest")
        with pytest.raises(ItemFailed, match="active members"):
            agent.one("delete_consumer_group", confirm=True, group=group)

    assert (found["group_type"], found["state"], found["total_lag"]) == ("streams", "Stable", 4)
    assert {
        (p["topic"], p["partition"]): (p["lag"], p["client_id"]) for p in found["partitions"]
    } == {
        (wide, 0): (4, "counter-1"),
        (wide, 1): (0, "counter-1"),
        (narrow, 0): (None, "counter-1"),
    }
    assert (listed["group"], listed["members"], on_topic["members"]) == (group, 1, 1)
    assert on_topic["lag"] == figures["totalLag"] == 4
    assert [name["real"] for name in drawn] == [group]
    assert causes == {"needs_history", "no_commit"}

    assert agent.call("diagnose", group=group)["findings"][0]["cause"] == "no_consumers"
    agent.one("commit_offset", confirm=True, group=group, topic=wide, position="latest")
    assert commits_of(topics, group) == {(wide, 0): 5, (wide, 1): 5}
    assert agent.one("delete_consumer_group", confirm=True, group=group)["deleted"]


def test_a_streams_group_that_waits_for_a_source_topic_is_not_called_healthy(agent, kafka, topics):
    group, sources = unique("streams"), [fill(topics, [3]), unique("misspelt")]

    with StreamsMember(kafka.brokers, group, sources, "counter-1") as member:
        found = described_once(agent, member, group, lambda g: g["state"] == "NotReady")
        worst = agent.call("diagnose", group=group)["findings"][0]

    assert (worst["severity"], worst["cause"]) == ("WARNING", "missing_topic")
    assert worst["evidence"]["missing_topics"] == sources[1:]
    assert found["total_lag"] is None


def test_a_consumer_of_a_misspelt_topic_is_not_called_healthy(agent, workload):
    group, topic = unique("group"), unique("misspelt")
    workload.reader(group, topic, settings={"group.protocol": "consumer"})

    assert finding_of(agent, group, "missing_topic")["evidence"]["missing_topics"] == [topic]

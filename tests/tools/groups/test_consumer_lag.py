import time

import pytest

from tests.support.agent import CallFailed, ItemFailed
from tests.support.groups import commit, fill, transact, wait_for_assignment
from tests.support.rows import unique
from tests.support.waiting import wait_until


def quick(agent, topic, **item):
    return agent.one("consumer_lag", topic=topic, skip_consume_rate=True, **item)


def test_finds_every_group_on_a_topic_and_sums_their_lag(agent, topics):
    topic, prefix = fill(topics, [0, 10]), unique("group")
    commit(topics, topic, {1: 10}, f"{prefix}-b")
    commit(topics, topic, {1: 3}, f"{prefix}-a")

    result = quick(agent, topic)

    assert result["total_lag"] == 7
    assert [(g["group"], g["lag"], g["status"]) for g in result["groups"]] == [
        (f"{prefix}-a", 7, "not_measured"),
        (f"{prefix}-b", 0, "caught_up"),
    ]
    assert result["groups"][0]["partitions"] == [
        {"partition": 0, "committed_offset": -1, "end_offset": 0, "lag": None, "backlog": 0},
        {"partition": 1, "committed_offset": 3, "end_offset": 10, "lag": 7},
    ]
    assert "consume_rate" not in result["groups"][0]


def test_the_total_is_unknown_if_no_lag_is_known_and_zero_if_there_is_no_group(agent, topics):
    topic = fill(topics, [0, 10])
    elsewhere = commit(topics, fill(topics, [1]), {0: 0})
    assert quick(agent, topic)["total_lag"] == 0
    assert quick(agent, topic, group=elsewhere)["total_lag"] is None

    commit(topics, topic, {0: 0})

    assert "leaves out 1 partition with no commit" in quick(agent, topic)["warnings"][0]


def test_commits_on_a_topic_that_a_running_group_has_left_are_left_over(agent, topics, workload):
    topic = fill(topics, [10])
    group = commit(topics, topic, {0: 4})
    workload.reader(group, fill(topics, [1]))
    wait_for_assignment(topics, group, 1)

    assert "left over, not stuck" in quick(agent, topic)["groups"][0]["note"]


def test_the_produce_rate_comes_from_record_times(agent, topics):
    topic, now = topics.create(), int(time.time() * 1000)
    ages = [1800] * 30 + [10] * 6
    topics.produce(topic, [{"value": b"x", "timestamp": now - 1000 * age} for age in ages])

    rate = quick(agent, topic)["produce_rate"]

    assert rate["last_second"]["messages"] == 0
    assert rate["last_minute"] == {
        **{"window": "last_minute", "messages": 6},
        **{"per_second": 0.1, "per_minute": 6, "per_hour": 360},
    }
    hour = rate["last_hour"]
    assert (hour["messages"], hour["window_truncated"], hour["per_second"]) == (36, True, 0.02)
    assert 1800 <= hour["actual_seconds"] < 1850


def test_each_status_is_told_apart_in_one_shared_wait(agent, topics, workload):
    backlog = topics.create()
    an_hour_ago = int(time.time() * 1000) - 3_600_000
    topics.produce(backlog, [{"value": b"x", "timestamp": an_hour_ago}] * 20_000)
    flood = fill(topics, [5000])
    workload.traffic(flood, 50, lambda _: {"value": b"x"})
    stalled, draining, unjoined = (commit(topics, backlog, {0: 1}) for _ in range(3))
    growing, abandoned = commit(topics, flood, {0: 1}), commit(topics, backlog, {0: 1})
    workload.reader(stalled, backlog, fails_on=lambda _: True)
    workload.reader(draining, backlog, per_second=100)
    workload.reader(unjoined, backlog, per_second=100, assign=[0])
    workload.reader(growing, flood, per_second=10)
    for group in (stalled, draining, growing):
        wait_for_assignment(topics, group, 1)
    expected = {
        (backlog, stalled): "stalled",
        (backlog, draining): "draining",
        (backlog, unjoined): "draining",
        (backlog, abandoned): "no_active_consumers",
        (flood, growing): "growing",
    }
    items = [{"topic": t, "group": g, "sample_seconds": 2} for t, g in expected] * 4

    def sampled():
        results = agent.call("consumer_lag", items=items)["results"]
        groups = [entry["result"]["groups"][0] for entry in results]
        return [group["status"] for group in groups] == [*expected.values()] * 4 and groups

    groups = wait_until(sampled)

    assert len({group["consume_rate"]["sampled_seconds"] for group in groups}) == 1
    assert all(("eta_seconds" in group) == (group["status"] == "draining") for group in groups)
    assert groups[0]["consume_rate"]["sample_inconclusive"]
    assert "commits less often" in groups[0]["consume_rate"]["note"]
    assert groups[0]["drain_per_second"] == 0
    assert groups[1]["eta_seconds"] == round(groups[1]["lag"] / groups[1]["drain_per_second"], 1)
    assert groups[4]["growing_by_per_minute"] > 0


def test_markers_and_aborted_records_are_not_a_backlog(agent, topics):
    topic = topics.create()
    transact(topics, topic, [b"one"])
    done, unread = commit(topics, topic, {0: 1}), commit(topics, topic, {0: 0})

    (group,) = quick(agent, topic, group=done)["groups"]
    assert (group["lag"], group["status"]) == (1, "caught_up")
    assert "transaction markers" in group["note"]

    transact(topics, topic, [b"never"] * 3, abort=True)
    statuses = {g["group"]: (g["lag"], g["status"]) for g in quick(agent, topic)["groups"]}
    assert statuses == {done: (5, "caught_up"), unread: (6, "not_measured")}


def test_no_commit_is_unknown_rather_than_caught_up(agent, topics):
    topic, other = fill(topics, [3, 3]), fill(topics, [1])
    elsewhere, half = commit(topics, other, {0: 0}), commit(topics, topic, {0: 3})

    (absent,) = quick(agent, topic, group=elsewhere)["groups"]
    (partly,) = quick(agent, topic, group=half)["groups"]

    assert (absent["status"], absent["lag"]) == ("unknown", None)
    assert (partly["status"], partly["lag"]) == ("unknown", 0)
    assert "no commit" in absent["note"] and "no commit" in partly["note"]


def test_a_topic_without_groups_is_not_sampled(agent, topics):
    result = agent.one("consumer_lag", topic=topics.create(), sample_seconds=120)

    assert (result["groups"], result["total_lag"]) == ([], 0)
    assert "window_truncated" not in result["produce_rate"]["last_hour"]


def test_bad_requests_name_their_fault(agent, topics):
    topic = topics.create()
    for item, fault in [
        ({"topic": "no-such-topic"}, "'no-such-topic' does not exist"),
        ({"topic": ""}, "topic is required"),
        ({"topic": topic, "group": "nobody"}, "'nobody' does not exist"),
        ({"topic": topic, "sample_seconds": -1}, "must not be negative"),
    ]:
        with pytest.raises(ItemFailed, match=fault):
            agent.one("consumer_lag", **item)
    with pytest.raises(CallFailed, match="120"):
        agent.one("consumer_lag", topic=topic, sample_seconds=121)

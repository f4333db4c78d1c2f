"""What can be seen at once. The default cluster has no collector."""

import time

import pytest

from clusters.lag.models import Snapshot
from tests.support.agent import CallFailed
from tests.support.groups import commit, drop_records, fill, wait_for_assignment
from tests.support.rows import add_cluster, unique


def findings(agent, group):
    return {
        finding["cause"]: finding for finding in agent.call("diagnose", group=group)["findings"]
    }


def aged(topics, seconds, config, count=10):
    topic, stamp = topics.create(config=config), int((time.time() - seconds) * 1000)
    topics.produce(topic, [{"value": b"{}", "key": b"k", "timestamp": stamp}] * count)
    return topic


def test_figures_are_read_on_the_spot_and_say_what_needs_history(agent, cluster, topics):
    topic = fill(topics, [10, 20, 5])
    group = commit(topics, topic, {0: 4, 1: 19})

    figures = agent.call("get_consumer_group_lag", group=group)

    assert (figures["totalLag"], figures["maxLag"], figures["minLag"]) == (7, 6, 1)
    assert (figures["state"], figures["overallTrend"], figures["velocity"]) == (
        "empty",
        "unknown",
        [],
    )
    assert figures["retentionRisk"] == [{"topic": topic, "percent": 60}]
    assert figures["partitions"][2] == {
        **{"topic": topic, "partition": 2, "lag": None, "committedOffset": None},
        **{"logEndOffset": 5, "logStartOffset": 0, "backlog": 5},
    }
    assert "no commit" in figures["warnings"][0] and "more history" in figures["warnings"][1]
    assert agent.one("describe_consumer_group", group=group)["total_lag"] == 7
    assert agent.one("consumer_lag", topic=topic, skip_consume_rate=True)["total_lag"] == 7
    assert not Snapshot.objects.filter(cluster=cluster).exists()


def test_time_lag_is_the_age_of_the_next_record_however_bursty_the_topic(agent, topics):
    topic = aged(topics, 86_400, {"retention.ms": "-1"}, count=1)
    topics.produce(topic, [{"value": b"{}", "timestamp": int(time.time() - 100) * 1000}] * 9)
    behind, done = commit(topics, topic, {0: 1}), commit(topics, topic, {0: 10})

    (lag,) = agent.call("get_consumer_group_lag", group=behind)["lagMs"]
    idle = agent.call("get_consumer_group_lag", group=done)

    assert (lag["method"], lag["lagMessages"]) == ("next_record", 9)
    assert 100_000 <= lag["lagMs"] < 200_000
    assert (idle["lagMs"][0]["lagMs"], idle["overallTrend"]) == (0, "stable")
    assert idle["commitStalenessSeconds"] == -1


def test_an_empty_group_has_no_consumers(agent, topics):
    group = commit(topics, fill(topics, [10]), {0: 4})

    diagnosis = agent.call("diagnose", group=group)

    (finding,) = diagnosis["findings"]
    assert (diagnosis["severity"], finding["cause"]) == ("WARNING", "no_consumers")
    assert (finding["evidence"]["lag"], finding["evidence"]["since_is_exact"]) == (6, False)


def test_a_running_group_that_is_behind_is_not_called_healthy_on_one_reading(
    agent, topics, workload
):
    topic = fill(topics, [10])
    group = commit(topics, topic, {0: 4})
    workload.reader(group, topic, fails_on=lambda _: True)
    wait_for_assignment(topics, group, 1)

    assert [*findings(agent, group)] == ["needs_history"]


def test_a_transaction_that_has_just_hung_is_named(agent, topics, workload):
    topic, name = fill(topics, [3]), unique("writer")
    held, passed = commit(topics, topic, {0: 3}), commit(topics, topic, {0: 4})
    workload.hang(name, topic, [{"value": b"{}"}] * 2)

    finding = findings(agent, held)["open_transaction"]

    assert (finding["severity"], finding["evidence"]["transactional_id"]) == ("WARNING", name)
    # This group has read into the transaction, so it reads uncommitted records.
    assert "open_transaction" not in findings(agent, passed)


def test_a_group_that_has_read_into_an_open_transaction_can_still_be_stuck(agent, topics, workload):
    topic, stamp = topics.create(), int(time.time() - 600) * 1000
    values = [b"{}"] * 4 + [b"{broken", b"{}"]
    workload.hang(unique("writer"), topic, [{"value": v, "timestamp": stamp} for v in values])

    finding = findings(agent, commit(topics, topic, {0: 4}))["stuck_partition"]

    assert finding["evidence"]["record"]["offset"] == 4


@pytest.mark.parametrize(("start", "readable"), [(7, 3), (10, 0)])
def test_records_deleted_before_they_were_read_are_lost(agent, topics, start, readable):
    topic = fill(topics, [10])
    group = commit(topics, topic, {0: 2})
    drop_records(topics, topic, start)

    first = agent.call("diagnose", group=group)["findings"][0]
    figures = agent.call("get_consumer_group_lag", group=group)

    assert (first["cause"], first["severity"]) == ("data_lost", "CRITICAL")
    assert first["evidence"]["records_lost"] == start - 2
    (partition,) = figures["partitions"]
    assert (partition["lag"], partition["lost"], partition["readable"]) == (8, start - 2, readable)
    assert figures["retentionRisk"][0]["percent"] == 100


@pytest.mark.parametrize(
    ("committed", "severity"), [(0, "CRITICAL"), (1, "WARNING"), (8, "WARNING")]
)
def test_records_that_retention_is_about_to_reach_are_at_risk(agent, topics, committed, severity):
    topic = aged(topics, 3000, {"retention.ms": "3600000"})

    finding = findings(agent, commit(topics, topic, {0: committed}))["retention_risk"]

    assert finding["severity"] == severity and "Nothing is lost yet" in finding["detail"]
    assert 400 < finding["evidence"]["time_left_seconds"] <= 600
    (preview,) = agent.call(finding["next"]["tool"], **finding["next"]["arguments"])["results"]
    assert int(preview["result"]["changes"][0]["requested"]) > 3_600_000
    assert not preview["result"]["applied"]


@pytest.mark.parametrize(
    "config", [{"retention.ms": "-1"}, {"retention.ms": "3600000", "cleanup.policy": "compact"}]
)
def test_a_topic_that_ages_nothing_out_is_no_risk(agent, topics, config):
    group = commit(topics, aged(topics, 3000, config), {0: 0})

    diagnosis = agent.call("diagnose", group=group)

    assert [finding["cause"] for finding in diagnosis["findings"]] == ["no_consumers"]
    assert ("upper bound" in str(diagnosis.get("notes"))) == ("cleanup.policy" in config)


def test_a_young_topic_that_is_all_unread_is_no_emergency(agent, topics):
    finding = findings(agent, commit(topics, fill(topics, [10]), {0: 0}))["retention_risk"]

    assert (finding["severity"], finding["evidence"]["percent"]) == ("INFO", 100)


def test_a_hot_partition_is_found_among_three(agent, topics):
    group = commit(topics, fill(topics, [10, 600, 10]), {0: 5, 1: 300, 2: 5})

    evidence = findings(agent, group)["hot_partition"]["evidence"]

    assert (evidence["partition"], evidence["lag"], evidence["z_score"]) == (1, 300, 1.41)
    assert evidence["traffic_share"] == round(600 / 620, 3)


def test_an_endpoint_that_shows_no_records_shows_no_dominant_key(agent, connect, topics):
    group = commit(topics, fill(topics, [10, 600, 10]), {0: 5, 1: 300, 2: 5})
    blind = connect(off=["get_message", "sample_messages", "search_messages"])

    assert "dominant_key" in findings(agent, group)["hot_partition"]["evidence"]
    assert "dominant_key" not in findings(blind, group)["hot_partition"]["evidence"]


def test_a_commit_past_the_end_is_a_warning_although_lag_is_zero(agent, topics):
    group = commit(topics, fill(topics, [10]), {0: 25})

    assert findings(agent, group)["commit_past_end"]["severity"] == "WARNING"
    assert agent.call("get_consumer_group_lag", group=group)["partitions"][0]["pastEnd"] == 15


def test_next_is_only_ever_a_tool_that_the_endpoint_offers(connect, topics):
    group = commit(topics, fill(topics, [10]), {0: 4})

    found = findings(connect(off=["describe_consumer_group"]), group)

    assert found["no_consumers"]["next"] is None


@pytest.mark.parametrize("tool", ["diagnose", "get_consumer_group_lag"])
def test_a_bad_group_is_named(agent, tool):
    for arguments, fault in [({}, "group"), ({"group": " "}, "group is required")]:
        with pytest.raises(CallFailed, match=fault):
            agent.call(tool, **arguments)
    with pytest.raises(CallFailed, match="'nobody'"):
        agent.call(tool, group="nobody")


def test_ranking_takes_any_limit_and_breaks_ties_by_name(connect, kafka, topics):
    prefix, topic = unique("rank"), fill(topics, [10])
    for name, offset in {"c": 10, "b": 5, "a": 5, "d": 1, "skip": 0}.items():
        commit(topics, topic, {0: offset}, f"{prefix}-{name}")
    agent = connect(add_cluster(kafka.brokers, lag_include=[f"{prefix}-*"], lag_exclude=["*-skip"]))

    def ranked(**arguments):
        result = agent.call("find_lagging_groups", **arguments)
        return result["limit"], "".join(group["group"][-1] for group in result["groups"])

    assert ranked() == ranked(sortBy="retention", limit="many") == ranked(limit=-3) == (10, "dabc")
    assert ranked(limit=2.9) == (2, "da")
    with pytest.raises(CallFailed, match=r"lag.*velocity.*retention"):
        ranked(sortBy="size")
    with pytest.raises(CallFailed, match="exclude it"):
        agent.call("diagnose", group=f"{prefix}-skip")


@pytest.mark.parametrize("tool", ["diagnose", "get_consumer_group_lag"])
def test_a_blank_group_is_refused(agent, tool):
    with pytest.raises(CallFailed, match="group is required and must not be empty"):
        agent.call(tool, group=" ")

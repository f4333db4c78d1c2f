"""Causes that take time to show. All run side by side, under the server's own collector."""

import json
import time
from types import SimpleNamespace

import pytest

from kafkamcp.sandbox.incidents import POISON_OFFSET, POISON_PARTITION, running_incidents
from kafkamcp.sandbox.workload import MessageRate
from tests.support.groups import (
    commit,
    figures_of,
    fill,
    finding_of,
    transact,
    watched_cluster,
)
from tests.support.rows import calls_on, unique
from tests.support.waiting import wait_until

PREFIX = unique("live") + "-"


def record(number, **fields):
    return {"key": f"k{number}", "value": json.dumps({"id": number, "total": 5, **fields})}


class Transacting:
    """A healthy exactly-once producer, which nearly always has a transaction open."""

    def __init__(self, workload, topic):
        self.hung, self.topic = workload.hang(unique("writer"), topic, []), topic
        self.allowance = MessageRate(2)
        workload.add(self)

    def act(self, seconds):
        if self.allowance.after(seconds):
            self.hung.producer.commit_transaction(30)
            self.hung.producer.begin_transaction()
            self.hung.producer.produce(self.topic, b"{}")

    def close(self):
        pass


@pytest.fixture(scope="module")
def scenes(topics, workload):
    """The topic of each scene, whose group is PREFIX + its name."""
    scenes = SimpleNamespace()

    def scene(name, partitions=1, config=None):
        setattr(scenes, name, topics.create(partitions, config=config))
        return PREFIX + name, getattr(scenes, name)

    group, topic = scene("reshaped")
    topics.produce(topic, [*map(record, range(8)), record(8, total="marker-5"), record(9)])
    workload.reader(group, topic, fails_on=lambda message: b"marker" in message.value())

    group, topic = scene("off_by_one", 2)
    topics.produce(topic, [record(n) | {"partition": n % 2} for n in range(10)])
    workload.reader(group, topic, fails_on=lambda message: message.offset() == 4)

    group, topic = scene("idle_transactional")
    transact(topics, topic, [b"{}"])
    commit(topics, topic, {0: 1}, group)
    workload.reader(group, topic, fails_on=lambda _: True)

    group, topic = scene("moved_on")
    scenes.old_topic = fill(topics, [500])
    commit(topics, scenes.old_topic, {0: 100}, group)
    workload.reader(group, topic)

    group, topic = scene("hot", 4)
    workload.traffic(topic, 60, lambda n: record(n) | {"key": "big-tenant", "partition": 2})
    workload.traffic(topic, 6, lambda n: record(n) | {"partition": (0, 1, 3)[n % 3]})
    workload.reader(group, topic, per_second=20)

    group, topic = scene("saturated")
    workload.traffic(topic, 30, record)
    workload.reader(group, topic, per_second=10)

    group, topic = scene("replaying", config={"retention.ms": "7200000"})
    nearly_expired = int((time.time() - 6900) * 1000)
    topics.produce(topic, [record(n) | {"timestamp": nearly_expired} for n in range(20_000)])
    workload.reader(group, topic, per_second=50)

    group, topic = scene("sawtooth")
    workload.traffic(topic, 100, record)
    workload.reader(group, topic, settings={"auto.commit.interval.ms": 5000})

    group, topic = scene("self_assigned")
    workload.traffic(topic, 10, record)
    workload.reader(group, topic, assign=[0])

    group, topic = scene("exactly_once")
    Transacting(workload, topic)
    workload.reader(group, topic)
    return scenes


@pytest.fixture(scope="module")
def watched(server, kafka):
    with watched_cluster(kafka.brokers, kafka.schema_registry, PREFIX) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def demo(kafka):
    with running_incidents(kafka.brokers, kafka.schema_registry, PREFIX) as incidents:
        yield incidents


@pytest.fixture(scope="module")
def agent(connect, watched, demo, scenes):
    return connect(watched)


def follow(agent, finding):
    """The result of the call that a finding proposes."""
    (entry,) = agent.call(finding["next"]["tool"], **finding["next"]["arguments"])["results"]
    return entry["result"]


def warnings_for(agent, group):
    findings = agent.call("diagnose", group=group)["findings"]
    return [finding for finding in findings if finding["severity"] in ("WARNING", "CRITICAL")]


def test_members_that_come_and_go_are_rebalancing_and_then_no_consumers(agent, topics, workload):
    group, topic = PREFIX + "flapping", fill(topics, [5])
    commit(topics, topic, {0: 1}, group)
    figures_of(agent, group)
    for _ in range(2):
        member = workload.reader(group, topic, fails_on=lambda _: True)
        figures_of(agent, group, lambda figures: figures["state"] == "stable")
        workload.remove(member)
        figures = figures_of(agent, group, lambda figures: figures["state"] == "empty")

    transitions = finding_of(agent, group, "rebalancing")["evidence"]["transitions"]
    gone = finding_of(agent, group, "no_consumers")["evidence"]

    assert (transitions[0]["from"], transitions[-1]["to"]) == ("empty", "empty")
    assert [change["to"] for change in figures["recentTransitions"]] == [
        t["to"] for t in transitions
    ]
    assert (gone["since"], gone["since_is_exact"]) == (transitions[-1]["at"], True)


def test_a_hung_transaction_is_blamed_on_its_producer(agent, demo):
    finding = finding_of(agent, demo.hung.group, "open_transaction")

    evidence = finding["evidence"]
    assert (evidence["transactional_id"], evidence["timeout_ms"]) == (
        f"{PREFIX}ledger-writer-1",
        900_000,
    )
    assert evidence["age_seconds"] >= 1
    assert [p["last_stable_offset"] for p in evidence["partitions"]] == [10, 10, 10]
    assert "skip" not in json.dumps(finding) and follow(agent, finding)["blocked"]


def test_a_slow_group_with_partitions_to_spare_needs_more_consumers(agent, demo):
    finding = finding_of(agent, demo.slow.group, "too_slow", lambda f: f["evidence"]["lag"] > 150)

    evidence = finding["evidence"]
    assert (evidence["members"], evidence["partitions"]) == (1, 3)
    assert evidence["produce_rate"] > 1.5 * evidence["consume_rate"] > 0
    finding_of(
        agent,
        demo.slow.group,
        "too_slow",
        lambda f: f["evidence"]["would_help"] == "more_consumers",
    )


def test_a_slow_group_with_a_member_on_each_partition_needs_more_partitions(
    agent, connect, watched, topics, scenes
):
    finding = finding_of(agent, PREFIX + "saturated", "too_slow")
    read_only = finding_of(connect(watched, read_only=True), PREFIX + "saturated", "too_slow")

    assert finding["evidence"]["would_help"] == "more_partitions"
    assert (follow(agent, finding)["would_apply"], finding["next"]["tool"]) == (
        True,
        "add_partitions",
    )
    assert len(topics.admin.list_topics(scenes.saturated).topics[scenes.saturated].partitions) == 1
    assert read_only["next"]["tool"] == "consumer_lag"


def test_a_hot_partition_shows_its_share_and_its_key_unless_masked(agent, connect, watched, scenes):
    masked = connect(watched, masking=[{"topic": scenes.hot, "key": True}])

    evidence = finding_of(agent, PREFIX + "hot", "hot_partition")["evidence"]
    hidden = finding_of(masked, PREFIX + "hot", "hot_partition")

    assert (evidence["partition"], evidence["dominant_key"]) == (2, "big-tenant")
    assert evidence["traffic_share"] > 0.8 and evidence["dominant_key_share"] == 1
    assert "big-tenant" not in json.dumps(hidden)


def test_a_poison_message_is_found_with_its_member_and_address(agent, demo):
    finding = finding_of(agent, demo.poison.group, "stuck_partition")

    evidence = finding["evidence"]
    assert evidence["record"] == {
        **{"topic": demo.poison.topic, "partition": POISON_PARTITION},
        "offset": POISON_OFFSET,
    }
    assert (evidence["client_id"], evidence["host"]) == ("billing-1", "/127.0.0.1")
    assert evidence["member_id"].startswith("billing-1-") and evidence["fails_to_decode"]
    assert follow(agent, finding)["message"]["decode_error"] == evidence["decode_error"]
    diagnosis = agent.call("diagnose", group=demo.poison.group)
    assert [f["cause"] for f in warnings_for(agent, demo.poison.group)] == ["stuck_partition"]
    assert diagnosis["summary"] == f"Group {demo.poison.group}: WARNING. {finding['title']}."


def test_a_poison_message_is_found_without_any_history(agent, connect, demo):
    finding_of(agent, demo.poison.group, "stuck_partition")

    first = connect().call("diagnose", group=demo.poison.group)["findings"][0]

    assert (first["cause"], first["evidence"]["frozen_seconds"]) == ("stuck_partition", 0)


def test_a_record_of_another_shape_is_told_from_its_neighbours(agent, server):
    finding = finding_of(agent, PREFIX + "reshaped", "stuck_partition")

    evidence = finding["evidence"]
    assert (evidence["fails_to_decode"], evidence["differs_in_shape"]) == (False, True)
    assert evidence["differences"] == ["total is string, not number"]
    assert "marker-5" not in json.dumps(finding) + str([*calls_on(agent.endpoint).values()])


def test_a_steady_lag_of_one_everywhere_is_the_commit_convention(agent):
    finding_of(agent, PREFIX + "off_by_one", "commit_convention", lambda _: True)

    wait_until(lambda: not warnings_for(agent, PREFIX + "off_by_one"))


def test_one_frozen_partition_is_not_hidden_by_the_topics_sum(agent, demo):
    figures = figures_of(agent, demo.poison.group, lambda f: f["commitStalenessSeconds"] >= 10)

    frozen = figures["partitions"][POISON_PARTITION]
    assert frozen["commitStalenessSeconds"] == figures["commitStalenessSeconds"]
    assert figures["maxLag"] == frozen["lag"] == frozen["logEndOffset"] - POISON_OFFSET
    (time_lag,) = figures["lagMs"]
    assert time_lag["method"] == "next_record" and time_lag["lagMs"] >= 10_000


def test_a_replay_from_the_start_is_catching_up_and_no_retention_risk(agent):
    finding = finding_of(agent, PREFIX + "replaying", "catching_up", lambda _: True)
    figures = figures_of(agent, PREFIX + "replaying")

    assert finding["evidence"]["time_to_close_seconds"] > 0
    assert figures["retentionRisk"][0]["percent"] > 50
    assert (figures["overallTrend"], len(figures["timeToClose"])) == ("shrinking", 1)


@pytest.mark.parametrize(
    "name",
    [
        *("search-indexer", "sawtooth", "self_assigned", "exactly_once"),
        *("idle_transactional", "moved_on", "replaying"),
    ],
)
def test_a_healthy_group_raises_no_warning(agent, name):
    finding_of(agent, PREFIX + "reshaped", "stuck_partition")

    assert warnings_for(agent, PREFIX + name) == []


def test_a_held_back_group_is_never_called_stuck_or_slow(agent, demo):
    figures = figures_of(agent, demo.hung.group, lambda f: f["commitStalenessSeconds"] > 15)

    assert [f["cause"] for f in warnings_for(agent, demo.hung.group)] == ["open_transaction"]
    assert [partition["lastStableOffset"] for partition in figures["partitions"]] == [10, 10, 10]


def test_a_lone_marker_is_caught_up(agent):
    figures = figures_of(agent, PREFIX + "idle_transactional")
    diagnosis = agent.call("diagnose", group=PREFIX + "idle_transactional")

    assert (figures["totalLag"], figures["commitStalenessSeconds"]) == (1, -1)
    assert figures["partitions"][0]["onlyMarkers"] and figures["lagMs"][0]["lagMs"] == 0
    assert [(f["severity"], f["cause"], f["next"]) for f in diagnosis["findings"]] == [
        ("OK", "healthy", None)
    ]
    assert "transaction markers" in diagnosis["notes"][0]


def test_commits_on_a_topic_that_is_no_longer_read_are_leftovers(agent, scenes):
    finding = finding_of(agent, PREFIX + "moved_on", "leftover_commits", lambda _: True)

    assert finding["evidence"] == {"topic": scenes.old_topic, "lag": 400, "orphaned": False}
    assert figures_of(agent, PREFIX + "moved_on")["commitStalenessSeconds"] == -1


def test_consumer_lag_trusts_history_over_a_sample_that_misses_the_commits(agent, scenes):
    item = {"topic": scenes.sawtooth, "group": PREFIX + "sawtooth", "sample_seconds": 1}

    def missed():
        (group,) = agent.one("consumer_lag", **item)["groups"]
        return group["lag"] and group["consume_rate"].get("sample_inconclusive") and group

    group = wait_until(missed)

    assert group["status"] != "stalled" and "lag history" in group["consume_rate"]["note"]


def test_groups_are_ranked_by_lag_or_by_velocity(agent):
    by_lag = agent.call("find_lagging_groups", limit=100)
    (fastest,) = agent.call("find_lagging_groups", sortBy="velocity", limit=1)["groups"]
    listed = agent.call("list_consumer_groups", limit=100_000)

    assert by_lag["groups"][0]["group"] == PREFIX + "replaying"
    assert by_lag["groups"][-1]["totalLag"] in (0, 1)
    assert (fastest["group"], fastest["overallTrend"]) == (PREFIX + "hot", "growing")
    with_lag = {group["group"] for group in listed["groups"] if "totalLag" in group}
    assert with_lag == {group["group"] for group in by_lag["groups"]}
    assert listed["snapshotAgeMs"] >= 0

"""Situations in which a likelier cause, or a figure of zero, would be the wrong answer."""

import json
import time

import pytest

from clusters.codecs.masks.rules import Masking
from clusters.kafka.fetch.budget import ByteBudget
from clusters.scoped.cluster import ScopedCluster
from clusters.scoped.scope import Scope
from tests.support.groups import (
    commit,
    figures_of,
    fill,
    finding_of,
    wait_for_assignment,
    watched_cluster,
)
from tests.support.page_clients import page_client
from tests.support.rows import unique
from tests.support.waiting import wait_until

PREFIX = unique("causes") + "-"


@pytest.fixture(scope="module")
def watched(server, kafka):
    with watched_cluster(kafka.brokers, prefix=PREFIX) as cluster:
        yield cluster


def old(value, **more):
    return {"value": value, "timestamp": int(time.time() - 600) * 1000, **more}


def causes(agent, group):
    return [finding["cause"] for finding in agent.call("diagnose", group=group)["findings"]]


@pytest.fixture(scope="module")
def poisoned(topics):
    topic = topics.create()
    values = [b'{"id": 57' if n == 57 else b'{"id": %d}' % n for n in range(100)]
    topics.produce(topic, map(old, values))
    return topic


def test_a_poison_message_is_found_ahead_of_the_commit(agent, topics, workload, poisoned):
    group = commit(topics, poisoned, {0: 40})
    workload.reader(group, poisoned, fails_on=lambda _: True)
    wait_for_assignment(topics, group, 1)

    first = agent.call("diagnose", group=group)["findings"][0]
    later = finding_of(agent, group, "stuck_partition")

    assert (first["severity"], first["evidence"]["record"]["offset"]) == ("INFO", 57)
    assert "commit_offset" not in first["detail"]
    assert later["title"].endswith("a likely poison message at offset 57")
    assert later["evidence"]["frozen_seconds"] < 300
    assert "commit_offset to 58. That also skips the 17 records" in later["detail"]
    assert later["next"]["arguments"]["items"][0]["offset"] == 57


def test_a_stopped_group_is_told_of_the_broken_record_that_awaits_it(agent, topics, poisoned):
    (finding,) = agent.call("diagnose", group=commit(topics, poisoned, {0: 40}))["findings"]

    assert finding["cause"] == "no_consumers"
    assert [record["offset"] for record in finding["evidence"]["undecodable_records"]] == [57]


def test_a_group_that_stopped_before_its_first_commit_has_a_backlog(agent, topics, workload):
    topic, seen, unseen = fill(topics, [30, 12]), unique("sink"), unique("sink")
    settings = {"enable.auto.commit": False}
    readers = [
        workload.reader(group, topic, fails_on=lambda _: True, settings=settings)
        for group in (seen, unseen)
    ]
    for group in (seen, unseen):
        wait_for_assignment(topics, group, 2)
    figures_of(agent, seen)
    for reader in readers:
        workload.remove(reader)

    known, unknown = (finding_of(agent, group, "no_consumers") for group in (seen, unseen))

    assert (known["evidence"]["lag"], known["evidence"]["backlog"]) == (None, 42)
    assert (unknown["evidence"]["lag"], unknown["evidence"]["backlog"]) == (None, None)
    assert "delete" not in known["detail"] + unknown["detail"]
    figures = agent.call("get_consumer_group_lag", group=seen)
    assert (figures["totalLag"], figures["backlog"]) == (None, 42)
    assert agent.one("describe_consumer_group", group=unseen)["total_lag"] is None
    (on_topic,) = agent.one("consumer_lag", topic=topic, group=unseen, skip_consume_rate=True)[
        "groups"
    ]
    assert (on_topic["status"], on_topic["lag"], on_topic["backlog"]) == ("unknown", None, 42)


def test_a_stopped_group_that_was_moved_twice_has_no_consumers(agent, topics):
    topic = fill(topics, [50, 50])
    group = commit(topics, topic, {0: 20, 1: 20})

    for offset in (20, 30, 40):
        commit(topics, topic, {0: offset}, group)
        assert causes(agent, group) == ["no_consumers"]


def test_a_job_that_commits_without_joining_is_running_at_first_sight(agent, topics, workload):
    topic = topics.create()
    group = commit(topics, topic, {0: 0})
    workload.traffic(topic, 20, lambda _: {"value": b"{}"})
    workload.reader(group, topic, assign=[0])
    wait_until(
        lambda: agent.one("describe_consumer_group", group=group)["partitions"][0][
            "committed_offset"
        ]
    )

    assert "no_consumers" not in causes(agent, group)


def test_the_trend_is_the_totals_and_a_growing_topic_is_named(connect, watched, topics, workload):
    agent, group = connect(watched), PREFIX + "mixed"
    draining, growing = fill(topics, [20_000]), topics.create()
    commit(topics, growing, {0: 0}, group)
    workload.traffic(growing, 5, lambda _: {"value": b"{}"})
    workload.reader(group, draining, per_second=100, assign=[0])

    figures = figures_of(
        agent, group, lambda f: f["overallTrend"] == "shrinking" and "growingTopic" in f
    )

    assert (figures["growingTopic"], figures["totalVelocity"] < -1) == (growing, True)
    (ranked,) = agent.call("find_lagging_groups")["groups"]
    assert (ranked["overallTrend"], ranked["growingTopic"]) == ("shrinking", growing)
    assert ranked["totalVelocity"] < 0 < ranked["maxVelocity"]
    operator, query = page_client("Operators"), {"cluster": watched.name, "group": group}
    page = operator.get("/lag/group/", query).text
    assert ", shrinking (-" in page and f"Growing fastest on {growing} (+" in page
    assert growing in operator.get("/lag/", query).text


def test_consumer_lag_goes_by_what_arrives_and_not_by_timestamps(agent, topics, workload):
    replayed, after_a_burst = topics.create(), fill(topics, [5000])
    topics.produce(replayed, [old(b"{}")] * 100)
    workload.traffic(replayed, 50, lambda _: old(b"{}"))
    groups = {topic: commit(topics, topic, {0: 0}) for topic in (replayed, after_a_burst)}
    for topic, group in groups.items():
        workload.reader(group, topic, per_second=10)
    items = [{"topic": t, "group": g, "sample_seconds": 2} for t, g in groups.items()]

    def moving():
        found = [
            e["result"]["groups"][0] for e in agent.call("consumer_lag", items=items)["results"]
        ]
        return all(group["consume_rate"]["messages_consumed"] for group in found) and found

    growing, draining = wait_until(moving)

    assert (growing["status"], draining["status"]) == ("growing", "draining")
    assert "may be a lull" in draining["note"]


def test_large_records_cost_a_bounded_number_of_bytes(agent, cluster, topics, monkeypatch):
    topic = topics.create(4, config={"max.message.bytes": "11000000"})
    value = json.dumps({"items": [{"sku": "x" * 80, "q": 1}] * 100_000}).encode()
    records = [old(value, partition=number % 4) for number in range(24)]
    topics.produce(topic, records, **{"message.max.bytes": 11_000_000, "compression.type": "lz4"})
    group = commit(topics, topic, dict.fromkeys(range(4), 3))
    spent, spend = [], ByteBudget.spend

    def counted(budget, size):
        spent.append(0 if budget._parent else size)
        spend(budget, size)

    monkeypatch.setattr(ByteBudget, "spend", counted)
    scoped = ScopedCluster(cluster.pk, cluster.connection(), cluster.decoding(), Masking(), Scope())
    scoped.lag.diagnose(group)

    assert len(value) < sum(spent) < 4 * len(value)
    assert causes(agent, group) == ["no_consumers"]

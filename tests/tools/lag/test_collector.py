import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from confluent_kafka.admin import NewPartitions
from django.utils import timezone

from clusters.lag import collector, history
from clusters.lag.models import HistoryPoint, Snapshot
from clusters.lag.store import LagStore
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import Agent, CallFailed
from tests.support.groups import commit, figures_of, fill, finding_of, watched_cluster
from tests.support.rows import add_cluster, unique
from tests.support.server import Server
from tests.support.waiting import wait_until

PREFIX = unique("collected") + "-"
HOURLY = {"lag_interval": timedelta(hours=1)}


@pytest.fixture(scope="module")
def watched(server, kafka):
    # A cluster that is down must not hold the others up.
    with (
        watched_cluster(f"127.0.0.1:{free_port()}"),
        watched_cluster(kafka.brokers, prefix=PREFIX) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def agent(connect, watched):
    return connect(watched)


def with_velocity(figures):
    return figures["velocity"]


def test_a_rewind_is_reported_and_restarts_the_velocity_window(agent, topics):
    topic = fill(topics, [1000])
    group = commit(topics, topic, {0: 900}, PREFIX + "rewound")
    figures_of(agent, group, with_velocity)

    commit(topics, topic, {0: 100}, group)
    figures = figures_of(agent, group, lambda f: f["totalLag"] == 900 and f["velocity"])

    assert (figures["velocity"][0]["messagesPerSec"], figures["overallTrend"]) == (0, "stable")
    assert figures["partitions"][0]["rewoundFrom"] == 900
    (moved,) = finding_of(agent, group, "rewind", lambda _: True)["evidence"]["partitions"]
    assert (moved["from"], moved["to"]) == (900, 100)


def test_an_added_partition_is_listed_with_its_backlog(agent, topics):
    topic = fill(topics, [5])
    group = commit(topics, topic, {0: 5}, PREFIX + "widened")
    topics.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(60)
    topics.produce(topic, [{"value": b"x", "partition": 1}] * 4)

    figures = figures_of(agent, group, lambda f: f["partitions"][-1].get("backlog") == 4)

    assert (figures["totalLag"], figures["partitions"][1]["lag"]) == (0, None)


def test_a_recreated_topic_loses_its_history(agent, watched, topics):
    topic, kept = fill(topics, [500, 500]), fill(topics, [1])
    group = commit(topics, kept, {0: 1}, PREFIX + "recreated")
    commit(topics, topic, {0: 0, 1: 0}, group)
    figures_of(agent, group, lambda figures: figures["totalLag"] == 1000)

    topics.admin.delete_topics([topic])[topic].result(60)
    wait_until(lambda: topic not in topics.admin.list_topics(timeout=30).topics)
    topics.produce(topics.create(name=topic), [b"x"] * 3)
    commit(topics, topic, {0: 1}, group)
    figures = figures_of(agent, group, lambda f: f["totalLag"] == 2 and len(f["partitions"]) == 2)

    assert not any("rewoundFrom" in partition for partition in figures["partitions"])
    stored = LagStore(watched.pk).groups([group]).values()
    assert max(lag for _, lag in history.series(watched.pk, stored, history.KEPT)[group]) == 2


def test_a_deleted_group_is_forgotten(agent, watched, topics):
    group = commit(topics, fill(topics, [5]), {0: 1}, PREFIX + "short-lived")
    figures_of(agent, group)

    topics.admin.delete_consumer_groups([group])[group].result(60)
    wait_until(lambda: not LagStore(watched.pk).groups([group]))

    with pytest.raises(CallFailed, match=f"'{group}' was not found in the lag snapshot"):
        agent.call("get_consumer_group_lag", group=group)


def test_a_fresh_snapshot_is_served_as_it_is(connect, kafka, topics):
    topic = fill(topics, [10])
    group = commit(topics, topic, {0: 1})
    with watched_cluster(kafka.brokers, prefix=group, **HOURLY) as cluster:
        agent = connect(cluster)
        commit(topics, topic, {0: 10}, group)

        assert agent.call("get_consumer_group_lag", group=group)["totalLag"] == 9
        assert agent.call("find_lagging_groups")["groups"][0]["totalLag"] == 9
        assert agent.call("diagnose", group=group)["findings"][0]["evidence"]["lag"] == 0


def test_many_workers_run_one_cycle_and_a_dead_ones_lease_lapses(database, kafka):
    cluster = add_cluster(kafka.brokers, lag_include=[unique("nobody")], **HOURLY)
    snapshot, now = Snapshot.objects.filter(cluster=cluster), timezone.now()

    with ThreadPoolExecutor(4) as workers:
        assert sum(workers.map(collector.collect, [cluster.pk] * 4)) == 1
    assert (snapshot.get().error, LagStore(cluster.pk).summaries()) == ("", [])

    snapshot.update(started_at=now - timedelta(days=1), leased_until=now + timedelta(minutes=5))
    assert not collector.collect(cluster.pk)
    snapshot.update(started_at=now, leased_until=now)
    assert collector.collect(cluster.pk)
    assert HistoryPoint.objects.filter(cluster=cluster).count() == 2


def test_a_cluster_that_goes_down_keeps_its_snapshot_marked_stale(connect, kafka, topics):
    group = commit(topics, fill(topics, [10]), {0: 1})
    with watched_cluster(kafka.brokers, prefix=group) as cluster:
        agent = connect(cluster)
        cluster.brokers = f"127.0.0.1:{free_port()}"
        cluster.save()
        wait_until(lambda: LagStore(cluster.pk).snapshot.error)

        figures = agent.call("get_consumer_group_lag", group=group)
        ranking = agent.call("find_lagging_groups")
        diagnosis = agent.call("diagnose", group=group)

    assert (figures["totalLag"], ranking["groups"][0]["totalLag"]) == (9, 9)
    assert figures["stale"] and ranking["stale"] and diagnosis["stale"]
    assert "could not be renewed" in figures["warnings"][0]
    assert diagnosis["findings"][0]["cause"] == "incomplete"


def test_history_survives_a_restart(tmp_path, kafka, topics):
    topic = fill(topics, [10])
    group = commit(topics, topic, {0: 9})
    config = tmp_path / "kafka-mcp.json"
    lag = {"interval": "1s", "include": [group]}
    config.write_text(
        json.dumps(
            {
                "clusters": {"main": {"brokers": kafka.brokers, "lag": lag}},
                "endpoints": {"main": {"cluster": "main", "path": "/mcp", "auth": "none"}},
            }
        )
    )
    with Server(tmp_path, CONFIG_FILE=config) as server:
        with Agent.over_http(f"{server.url}/mcp") as agent:
            wait_until(lambda: agent.call("list_consumer_groups").get("snapshotAgeMs") is not None)
            commit(topics, topic, {0: 2}, group)
            before = figures_of(agent, group, lambda f: f["totalLag"] == 8 and f["velocity"])
        server.stop()
        server.start()
        with Agent.over_http(f"{server.url}/mcp") as agent:
            after = figures_of(agent, group, lambda figures: figures["snapshotAgeMs"] < 1000)

    assert after["partitions"][0]["rewoundFrom"] == 9
    assert after["commitStalenessSeconds"] > before["commitStalenessSeconds"] > 0

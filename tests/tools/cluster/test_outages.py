"""Three brokers, some of which stop or hang."""

from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import NewTopic

from clusters.connection import Connection
from clusters.errors import OutcomeUnknown
from clusters.kafka import topic_changes
from clusters.kafka.client import responses
from clusters.kafka.offsets import topic_ranges
from clusters.kafka.topics import TopicPartition
from kafkamcp.sandbox.cluster import CONTROLLER_ID
from kafkamcp.sandbox.ports import HOST, free_port
from tests.support.agent import CallFailed, ItemFailed
from tests.support.readback import partition_count, start_offset
from tests.support.rows import add_cluster, unique
from tests.support.topics import Topics
from tests.support.waiting import wait_until


@pytest.fixture
def scene(three_brokers, connect):
    """`pinned` has one partition on each broker, and `copied` one partition on all three."""
    topics, prefix = Topics(three_brokers.brokers), unique("Outage")
    pinned, copied = f"{prefix}-pinned", f"{prefix}-copied"
    layout = [
        NewTopic(pinned, 3, replica_assignment=[[1], [2], [3]]),
        NewTopic(copied, 1, replica_assignment=[[1, 2, 3]], config={"min.insync.replicas": "2"}),
    ]
    for created in topics.admin.create_topics(layout).values():
        created.result(60)
    topics.produce(pinned, [{"value": b"x", "partition": 2}])
    agent = connect(add_cluster(three_brokers.brokers))

    def health(**expected):
        """The report, once its summary has these counts."""
        report = agent.call("cluster_health", search=prefix.upper())
        return report if expected.items() <= report["summary"].items() else None

    wait_until(lambda: health(partitions=4, under_replicated=0, offline=0))
    return SimpleNamespace(topics=topics, agent=agent, health=health, pinned=pinned, copied=copied)


def test_whichever_broker_hangs_the_others_answer(three_brokers, scene):
    for broker_id in three_brokers.broker_ids:
        three_brokers.freeze_broker(broker_id)
        listed = scene.agent.call("list_topics", after=scene.copied, limit=1)["topics"]
        three_brokers.thaw_broker(broker_id)

        assert listed == [{"topic": scene.pinned, "partitions": 3, "replication_factor": 1}]


def test_a_write_to_a_frozen_leader_has_an_unknown_outcome(three_brokers, scene, monkeypatch):
    connection = Connection(unique("cluster"), tuple(three_brokers.brokers.split(",")))
    topic_ranges(connection, scene.pinned)
    monkeypatch.setattr(responses, "WRITE_SECONDS", 1)
    three_brokers.freeze_broker(3)

    with pytest.raises(OutcomeUnknown, match="partition 2 of topic"):
        topic_changes.delete_records(connection, TopicPartition(scene.pinned, 2), 1)

    # The request was waiting in the broker's socket all along.
    three_brokers.thaw_broker(3)
    wait_until(lambda: start_offset(scene.topics, scene.pinned, 2) == 1)


def test_without_a_controller_writes_end_unknown_while_reads_go_on(three_brokers, scene):
    three_brokers.freeze_broker(CONTROLLER_ID)

    with ThreadPoolExecutor() as threads:
        checking = threads.submit(scene.health)
        deleting = threads.submit(scene.agent.one, "delete_topic", confirm=True, topic=scene.copied)
        while wait([deleting], timeout=1).not_done:
            assert scene.agent.one("describe_topic", topic=scene.pinned)["message_count"] == 1

    with pytest.raises(ItemFailed, match=r"Outcome unknown.*not retried"):
        deleting.result()
    report = checking.result()
    assert (report["healthy"], report["controller"], report["problems"]) == (False, -1, [])
    assert "No controller" in report["warnings"][0]


def test_as_brokers_stop_each_costs_only_its_own_partitions(three_brokers, scene):
    agent, pinned = scene.agent, scene.pinned
    report = scene.health()
    assert (report["healthy"], report["quorum_leader"]) == (True, CONTROLLER_ID)
    assert [broker["id"] for broker in report["brokers"]] == [1, 2, 3]
    assert sum(broker["leaders"] for broker in report["brokers"]) == 4

    three_brokers.stop_broker(3)
    report = wait_until(lambda: scene.health(offline=1, under_replicated=2, under_min_isr=1))
    assert not report["healthy"]
    copied, offline = report["problems"]
    assert (copied["issues"], copied["isr"]) == (["under_replicated"], [1, 2])
    assert (copied["offline_replicas"], copied["min_insync_replicas"]) == ([3], 2)
    assert (offline["topic"], offline["partition"], offline["leader"]) == (pinned, 2, -1)

    # The only message is on the partition that is offline.
    preview = agent.one("delete_topic", topic=pinned)
    assert preview["message_count"] is None
    with pytest.raises(ItemFailed, match="may hold messages"):
        agent.one("delete_topic", confirm=True, topic=pinned)
    with pytest.raises(ItemFailed, match="may have keys"):
        agent.one("add_partitions", confirm=True, topic=pinned, partitions=4)
    preview = agent.one("alter_topic_config", topic=pinned, set={"retention.ms": "1"})
    assert "unknown number" in preview["warnings"][0]

    three_brokers.freeze_broker(2)
    described = agent.one("describe_topic", topic=pinned)
    assert described["message_count"] is None
    assert [partition["end_offset"] for partition in described["partitions"]] == [0, None, None]
    assert "offline" in described["partitions"][2]["error"]

    report = wait_until(lambda: scene.health(offline=2, under_min_isr=3))
    assert report["problems"][0]["issues"] == ["under_replicated", "under_min_isr"]
    assert [broker["id"] for broker in report["brokers"]] == [1]
    assert "down: 2, 3" in report["warnings"][0]
    name = agent.one("create_topic", confirm=True, topic=unique("new"))["topic"]
    assert partition_count(Topics(three_brokers.address(1)), name) == 1


def test_a_dead_cluster_is_named_with_the_cause(connect):
    dead = add_cluster(f"{HOST}:{free_port()}")
    agent = connect(dead)
    cause = f"{dead.name}.*Connection refused"

    for tool in ("list_topics", "cluster_health", "list_acls"):
        with pytest.raises(CallFailed, match=cause):
            agent.call(tool)
    with pytest.raises(ItemFailed, match=cause):
        agent.one("create_topic", confirm=True, topic="orders")

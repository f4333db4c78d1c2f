"""A broker of its own with thousands of topics and, on request, of groups."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache

from confluent_kafka.admin import NewTopic
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)

from benchmarks.harness.bench import Bench
from kafkamcp.sandbox import Sandbox
from kafkamcp.sandbox.workload import Workload
from tests.support.agent import Agent
from tests.support.groups import commit, join_silently
from tests.support.rows import add_cluster
from tests.support.topics import Topics
from tests.support.waiting import wait_until

TOPICS = 2000
GROUPS = 2000
TEAMS = 40
TOPICS_PER_GROUP = 3
RECORDS = 5
_CONNECTIONS = 8
_CREATED_AT_ONCE = 250


@dataclass(frozen=True)
class BigCluster:
    brokers: str
    topics: Topics
    names: list[str]
    agent: Agent
    groups: list[str] = field(default_factory=list)


@cache
def big_cluster(bench: Bench) -> BigCluster:
    """Made once a run. Every tenth topic has three partitions, and every fourth an override."""
    # The sandbox checks every log each second, which on this many would be most of its work.
    calm = {"log.retention.check.interval.ms": "300000", "log.cleaner.backoff.ms": "15000"}
    brokers = bench.enter_context(Sandbox(benchmark=True, broker_config=calm)).brokers
    topics = Topics(brokers)
    wanted = [
        NewTopic(
            f"team-{number % TEAMS:02}.events-{number:04}",
            1 if number % 10 else 3,
            config={} if number % 4 else {"retention.ms": "86400000"},
        )
        for number in range(bench.scaled(TOPICS))
    ]
    for first in range(0, len(wanted), _CREATED_AT_ONCE):
        batch = wanted[first : first + _CREATED_AT_ONCE]
        for created in topics.admin.create_topics(batch).values():
            created.result(120)
    # The broker opens logs in order, so this one is served once all the others are.
    last = topics.create()
    topics.admin.delete_topics([last])[last].result(120)
    wait_until(lambda: last not in topics.admin.list_topics(timeout=60).topics)
    names = [topic.topic for topic in wanted]
    return BigCluster(brokers, topics, names, bench.connect(add_cluster(brokers)))


def big_cluster_with_groups(bench: Bench) -> BigCluster:
    cluster = big_cluster(bench)
    grow_groups(cluster, bench.scaled(GROUPS))
    return cluster


def grow_groups(cluster: BigCluster, total: int) -> None:
    """Each is behind on a few topics, and three in four have a member."""
    numbers = range(len(cluster.groups), total)
    if not numbers:
        return
    cluster.groups.extend(map(_name, numbers))

    def add(share: range) -> None:
        with KafkaAdminClient(bootstrap_servers=cluster.brokers) as client:
            for number in share:
                topics = [
                    cluster.names[(number + step) % len(cluster.names)]
                    for step in range(TOPICS_PER_GROUP)
                ]
                position = OffsetAndMetadata(number % RECORDS, "", -1)
                offsets = {TopicPartition(topic, 0): position for topic in topics}
                client.alter_group_offsets(_name(number), offsets)
                if number % 4:
                    subscription = ConsumerProtocolSubscription(0, topics, b"").encode()
                    owned = [(topic, [0]) for topic in topics]
                    assignment = ConsumerProtocolAssignment(0, owned, b"").encode()
                    join_silently(client, _name(number), "consumer", subscription, assignment)

    if numbers.start == 0:
        with Workload(cluster.brokers) as workload:
            for name in cluster.names:
                workload.produce(name, [{"value": b"{}", "partition": 0}] * RECORDS)
        # The first commit waits for the broker to set up its coordinator.
        commit(cluster.topics, cluster.names[0], {0: 0}, _name(0))
    with ThreadPoolExecutor(_CONNECTIONS) as threads:
        list(threads.map(add, [numbers[first::_CONNECTIONS] for first in range(_CONNECTIONS)]))


def _name(number: int) -> str:
    return f"service-{number:04}"

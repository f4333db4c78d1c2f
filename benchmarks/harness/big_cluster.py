"""A broker of its own with thousands of topics, for the suites that time metadata."""

from dataclasses import dataclass, field
from functools import cache

from confluent_kafka.admin import NewTopic

from benchmarks.harness.bench import Bench
from kafkamcp.sandbox import Sandbox
from tests.support.agent import Agent
from tests.support.rows import add_cluster
from tests.support.topics import Topics
from tests.support.waiting import wait_until

TOPICS = 2000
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
            f"team-{number % 40:02}.events-{number:04}",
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

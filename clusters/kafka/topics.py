"""Topics and their partitions. Asking about a topic never creates it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound, unwrap
from clusters.kafka.client.requests import error_in, metadata
from clusters.kafka.client.responses import LONGEST_NAME, RequiredPermission

LEGAL_NAME = re.compile(r"(?!\.\.?\Z)[a-zA-Z0-9._-]{1,249}")
NAMING_RULE = "a topic's name is 1 to 249 ASCII letters, digits, dots, underscores and hyphens"


class TopicPartition(NamedTuple):
    topic: str
    partition: int


@dataclass(frozen=True)
class Partition:
    number: int
    leader: int | None
    # In Kafka's order: the first replica is the preferred leader.
    replicas: tuple[int, ...]
    isr: tuple[int, ...]
    # Kafka's name for the partition's error code.
    error: str = ""
    # Replicas on brokers that are not alive. Redpanda goes on naming them as leader or in sync.
    down: tuple[int, ...] = ()

    @property
    def offline(self) -> bool:
        return self.leader is None or self.leader in self.down

    @property
    def in_sync(self) -> tuple[int, ...]:
        return tuple(broker for broker in self.isr if broker not in self.down)

    def among(self, live: Collection[int]) -> "Partition":
        down = tuple(sorted(broker for broker in self.replicas if broker not in live))
        return self if down == self.down else replace(self, down=down)


@dataclass(frozen=True)
class Topic:
    name: str
    # Changes when a topic is deleted and made again under the same name.
    id: str
    internal: bool
    partitions: tuple[Partition, ...]

    @property
    def replication_factor(self) -> int:
        return len(self.partitions[0].replicas) if self.partitions else 0

    @property
    def addresses(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, partition.number) for partition in self.partitions]

    def partition(self, number: int) -> Partition:
        if not 0 <= number < len(self.partitions):
            raise NotFound(
                f"Partition {number} of topic {self.name!r} does not exist: "
                f"its partitions are 0 to {len(self.partitions) - 1}."
            )
        return self.partitions[number]


def by_topic(addresses: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for topic, number in sorted(addresses):
        numbers[topic].append(number)
    return dict(numbers)


def describe_topic(connection: Connection, name: str) -> Topic:
    return unwrap(describe_topics(connection, [name])[name])


def describe_topics(
    connection: Connection, names: Iterable[str]
) -> dict[str, Topic | ClusterError]:
    """The named topics, sorted, in one request."""
    wanted = sorted(set(names))
    legal = [name for name in wanted if LEGAL_NAME.fullmatch(name)]
    found = _topics(connection, metadata(connection, legal)) if legal else {}
    return {
        name: found.get(name)
        or NotFound(f"Topic {name[:LONGEST_NAME]!r} does not exist: {NAMING_RULE}.")
        for name in wanted
    }


def list_topics(connection: Connection) -> dict[str, Topic | ClusterError]:
    """Every topic that the principal may describe, sorted, internal ones included."""
    return _topics(connection, metadata(connection, None))


def _topics(connection: Connection, reply: Any) -> dict[str, Topic | ClusterError]:
    live = {broker.node_id for broker in reply.brokers}
    return {
        row.name: error_in(connection, row, RequiredPermission("DESCRIBE", "topic", row.name))
        or _topic(row, live)
        for row in sorted(reply.topics, key=lambda row: row.name)
    }


def _topic(row: Any, live: Collection[int]) -> Topic:
    partitions = tuple(
        Partition(
            number=partition.partition_index,
            leader=partition.leader_id if partition.leader_id >= 0 else None,
            replicas=tuple(partition.replica_nodes),
            isr=tuple(sorted(partition.isr_nodes)),
            error=KafkaError(partition.error_code).name() if partition.error_code else "",
        ).among(live)
        for partition in sorted(row.partitions, key=lambda partition: partition.partition_index)
    )
    return Topic(row.name, str(row.topic_id or ""), row.is_internal, partitions)

"""Topics and their partitions. Asking about a topic never creates it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import TopicDescription

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound
from clusters.kafka.answers import Need, answer, answers, explain, known
from clusters.kafka.brokers import describe_cluster
from clusters.kafka.clients import REQUEST_TIMEOUT, admin_client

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
    # Kafka's name for the partition's error code. Only `list_topics` learns it.
    error: str = ""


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


def describe_topic(connection: Connection, name: str) -> Topic:
    return known(describe_topics(connection, [name])[name])


def describe_topics(
    connection: Connection, names: Iterable[str]
) -> dict[str, Topic | ClusterError]:
    """The named topics, sorted, in one request."""
    return _describe(connection, names, {})


def list_topics(connection: Connection) -> dict[str, Topic | ClusterError]:
    """Every topic that the principal may describe, sorted, internal ones included."""
    # The listing blocks, so let a request that can fail promptly find a dead cluster.
    describe_cluster(connection)
    try:
        listed = admin_client(connection).list_topics(timeout=REQUEST_TIMEOUT).topics
    except KafkaException as failure:
        raise explain(connection, failure.args[0], Need("DESCRIBE")) from None
    # Only the listing has partition errors, and only a description has the id and internal flag.
    errors = {
        (name, number): partition.error.name()
        for name, topic in listed.items()
        for number, partition in topic.partitions.items()
        if partition.error
    }
    described = _describe(connection, listed, errors)
    return {name: topic for name, topic in described.items() if not isinstance(topic, NotFound)}


def lacks_permission(connection: Connection, name: str, permission: str) -> bool:
    """Whether the broker says that the principal may not do this to a described topic."""
    futures = admin_client(connection).describe_topics(
        TopicCollection([name]), include_authorized_operations=True, request_timeout=REQUEST_TIMEOUT
    )
    found = answer(connection, futures[name], Need("DESCRIBE", "topic", name))
    granted = {operation.name for operation in found.authorized_operations or ()}
    return bool(granted) and permission not in granted


def _describe(
    connection: Connection, names: Iterable[str], errors: Mapping[tuple[str, int], str]
) -> dict[str, Topic | ClusterError]:
    wanted = sorted(set(names))
    # The client would cut a name at a NUL, and so answer for another topic.
    legal = [name for name in wanted if LEGAL_NAME.fullmatch(name)]
    futures: dict[str, Any] = {}
    if legal:
        futures = admin_client(connection).describe_topics(
            TopicCollection(legal), request_timeout=REQUEST_TIMEOUT
        )
    found = answers(connection, futures, lambda name: Need("DESCRIBE", "topic", name))
    return {
        name: _topic(found[name], errors)
        if name in found
        else NotFound(f"Topic {name[:260]!r} does not exist: {NAMING_RULE}.")
        for name in wanted
    }


def _topic(
    found: TopicDescription | ClusterError, errors: Mapping[tuple[str, int], str]
) -> Topic | ClusterError:
    if isinstance(found, ClusterError):
        return found
    partitions = tuple(
        Partition(
            number=partition.id,
            leader=partition.leader.id if partition.leader else None,
            replicas=tuple(node.id for node in partition.replicas),
            isr=tuple(sorted(node.id for node in partition.isr)),
            error=errors.get((found.name, partition.id), ""),
        )
        for partition in sorted(found.partitions, key=lambda partition: partition.id)
    )
    return Topic(found.name, str(found.topic_id), found.is_internal, partitions)

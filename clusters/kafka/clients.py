"""Kafka clients for a connection, reused between calls. Any of these may raise `Unreachable`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from confluent_kafka import Consumer, Producer

from clusters.connection import Connection
from clusters.kafka import librdkafka
from clusters.kafka.pool import pool
from clusters.kafka.probe import accepted_sasl, ensure_reachable

if TYPE_CHECKING:
    from kafka import KafkaAdminClient

T = TypeVar("T")

REQUEST_TIMEOUT = 10.0

CONSUMER = {
    # The library demands a group. It is never joined, and nothing is committed to it.
    "group.id": "kafkamcp-reader",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
}
PRODUCER = {
    "enable.idempotence": True,
    # Java's partitioner, so that a key goes where the applications' own records went.
    "partitioner": "murmur2_random",
    "linger.ms": 0,
    "message.timeout.ms": int(REQUEST_TIMEOUT * 1000),
    # The topic's own limit decides.
    "message.max.bytes": 1_000_000_000,
}


def protocol_client(connection: Connection) -> "KafkaAdminClient":
    """For admin requests, shared by all threads. Ask for it each time; it may be replaced."""
    from clusters.kafka import kafka_python

    def connect() -> "KafkaAdminClient":
        # Left to itself, it would wait out its timeout on one silent seed, and not say why.
        reached = ensure_reachable(connection)
        return kafka_python.connect(connection, reached.address, reached.sasl, REQUEST_TIMEOUT)

    return pool.shared(connection, "kafka-python", connect, kafka_python.is_stuck)


@contextmanager
def lease_consumer(connection: Connection, settings: Mapping[str, Any]) -> Iterator[Consumer]:
    """A consumer for this block alone, to `assign` partitions to. They are unassigned after it."""
    with _lease(Consumer, connection, {**CONSUMER, **settings}) as consumer:
        yield consumer
        consumer.unassign()


@contextmanager
def lease_producer(
    connection: Connection, settings: Mapping[str, Any] | None = None
) -> Iterator[Producer]:
    """A producer for this block alone. What the block leaves undelivered is dropped."""
    with _lease(Producer, connection, {**PRODUCER, **(settings or {})}) as producer:
        yield producer
        producer.purge()
        producer.poll(0)


@contextmanager
def _lease(
    kind: Callable[[dict[str, Any]], T], connection: Connection, settings: dict[str, Any]
) -> Iterator[T]:
    sasl = accepted_sasl(connection)

    def make() -> T:
        return librdkafka.make_client(kind, connection, sasl, settings)

    with pool.lease(connection, (kind, sasl, frozenset(settings.items())), make) as client:
        yield client

"""Kafka clients for a connection, reused between calls. Any of these may raise `Unreachable`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from confluent_kafka import Consumer

from clusters.connection import Connection
from clusters.kafka import librdkafka
from clusters.kafka.pool import pool
from clusters.kafka.probe import accepted_sasl, ensure_reachable

if TYPE_CHECKING:
    from kafka import KafkaAdminClient


REQUEST_TIMEOUT = 10.0
MAX_BATCH_BYTES = 256 * 2**20

CONSUMER = {
    # The library demands a group. It is never joined, and nothing is committed to it.
    "group.id": "kafkamcp-reader",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    # Also the most that the library lets a zstd batch expand to.
    "receive.message.max.bytes": MAX_BATCH_BYTES,
}


def protocol_client(connection: Connection) -> "KafkaAdminClient":
    """For all but fetching, shared by all threads. Ask for it each time; it may be replaced."""
    from clusters.kafka import kafka_python

    def connect() -> "KafkaAdminClient":
        # Left to itself, it would wait out its timeout on one silent seed, and not say why.
        reached = ensure_reachable(connection)
        return kafka_python.connect(connection, reached.address, reached.sasl, REQUEST_TIMEOUT)

    return pool.shared(connection, "kafka-python", connect, kafka_python.is_stuck)


@contextmanager
def lease_consumer(connection: Connection, settings: Mapping[str, Any]) -> Iterator[Consumer]:
    """A consumer for this block alone, to `assign` partitions to. They are unassigned after it."""
    sasl, chosen = accepted_sasl(connection), {**CONSUMER, **settings}

    def make() -> Consumer:
        return librdkafka.make_client(Consumer, connection, sasl, chosen)

    with pool.lease(connection, (sasl, frozenset(chosen.items())), make) as consumer:
        yield consumer
        consumer.unassign()

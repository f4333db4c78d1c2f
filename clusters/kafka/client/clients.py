"""The Kafka client of a connection, reused between calls. Making it may raise `Unreachable`."""

from typing import TYPE_CHECKING

from clusters.connection import Connection
from clusters.kafka.client.pool import pool
from clusters.kafka.client.probe import ensure_reachable

if TYPE_CHECKING:
    from kafka import KafkaAdminClient


REQUEST_TIMEOUT = 10.0


def protocol_client(connection: Connection) -> "KafkaAdminClient":
    """For all but fetching, shared by all threads. Ask for it each time; it may be replaced."""
    from clusters.kafka.client import kafka_python

    def connect() -> "KafkaAdminClient":
        # Left to itself, it would wait out its timeout on one silent seed, and not say why.
        reached = ensure_reachable(connection)
        return kafka_python.connect(connection, reached.address, reached.sasl, REQUEST_TIMEOUT)

    return pool.shared(connection, "kafka-python", connect, kafka_python.is_stuck)

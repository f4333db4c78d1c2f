"""Kafka clients, made once per process and connection."""

from functools import cache
from typing import Any

from confluent_kafka.admin import AdminClient

from clusters.connection import Connection

REQUEST_TIMEOUT = 10.0


def client_config(connection: Connection) -> dict[str, Any]:
    """The librdkafka settings that every kind of client starts from."""
    return {
        "bootstrap.servers": ",".join(connection.brokers),
        "client.id": "kafkamcp",
        "allow.auto.create.topics": False,
    }


@cache
def admin_client(connection: Connection) -> AdminClient:
    return AdminClient(client_config(connection))

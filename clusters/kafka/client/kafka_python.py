"""A connection as a kafka-python client, which carries every request but fetches."""

import logging
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import KafkaError
from kafka.net.sasl.oauth import AbstractTokenProvider

from clusters.connection import PLAIN, Connection, Sasl
from clusters.kafka.client import causes
from clusters.kafka.client.librdkafka import CLIENT_ID
from clusters.kafka.client.tokens import token_source

# Its debug lines hold the password and whole SASL exchanges, and its errors are either raised
# to the caller as well or routine, such as an idle connection closing.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, connection: Connection, sasl: Sasl) -> None:
        self._source = token_source(connection, sasl)
        self._extensions = dict(sasl.extensions)

    def token(self) -> str:
        return self._source.current().value

    def extensions(self) -> dict[str, str]:
        return self._extensions


def connect(
    connection: Connection, seed: str, sasl: Sasl | None, timeout: float
) -> KafkaAdminClient:
    settings: dict[str, Any] = {
        "bootstrap_servers": [seed],
        "client_id": CLIENT_ID,
        "security_protocol": connection.security_protocol,
        "ssl_context": connection.tls.context() if connection.tls else None,
        "request_timeout_ms": int(timeout * 1000),
        "bootstrap_timeout_ms": int(timeout * 1000),
        "reconnect_backoff_max_ms": 1000,
        # The items of a batch share one connection, and would queue behind the default of 5.
        "max_in_flight_requests_per_connection": 256,
    }
    if sasl:
        settings |= login_settings(connection, sasl)
    # The constructor starts a thread and then connects. Only the object can stop that thread.
    client = KafkaAdminClient.__new__(KafkaAdminClient)
    try:
        KafkaAdminClient.__init__(client, **settings)
    except KafkaError:
        client._closed = False
        client.close()
        silence = causes.no_answer(seed, timeout)
        raise causes.CannotConnect(connection.name, silence) from None
    return client


def login_settings(connection: Connection, sasl: Sasl) -> dict[str, Any]:
    settings: dict[str, Any] = {"sasl_mechanism": sasl.wire_name}
    if sasl.uses_token:
        return settings | {"sasl_oauth_token_provider": _Tokens(connection, sasl)}
    # It leaves out the escaping that SCRAM asks for (RFC 5802, section 5.1).
    escaped = sasl.user.replace("=", "=3D").replace(",", "=2C")
    user = sasl.user if sasl.mechanism == PLAIN else escaped
    return settings | {"sasl_plain_username": user, "sasl_plain_password": sasl.password}


def is_stuck(client: KafkaAdminClient) -> bool:
    """It never retries a refused login, and never goes back to the bootstrap addresses."""
    manager = client._manager
    brokers = [broker.node_id for broker in manager.cluster.brokers()]
    all_failing = all(broker in manager._backoff for broker in brokers)
    return all_failing or any(map(manager.auth_failure, brokers))

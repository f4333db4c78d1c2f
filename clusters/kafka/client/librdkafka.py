"""A connection as a librdkafka client, whose log best tells why a connection fails."""

import ssl
from typing import Any

import certifi
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from clusters.connection import Connection, Sasl, Tls
from clusters.kafka.client import causes
from clusters.kafka.client.tokens import token_source

CLIENT_ID = "kafkamcp"


def make_client(connection: Connection, sasl: Sasl | None, extra: dict[str, Any]) -> AdminClient:
    if connection.fault:
        raise causes.CannotConnect(connection.name, causes.unloadable_settings(connection.fault))
    try:
        return AdminClient(_settings(connection, sasl) | extra)
    except KafkaException as error:
        cause = causes.unusable_settings(error.args[0].str())
        raise causes.CannotConnect(connection.name, cause) from None


def _settings(connection: Connection, sasl: Sasl | None) -> dict[str, Any]:
    return {
        "bootstrap.servers": ",".join(connection.brokers),
        "client.id": CLIENT_ID,
        "security.protocol": connection.security_protocol,
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "reconnect.backoff.max.ms": 1000,
        **(_tls(connection.tls) if connection.tls else {}),
        **(_sasl(connection, sasl) if sasl else {}),
    }


def _tls(tls: Tls) -> dict[str, str]:
    system = ssl.get_default_verify_paths()
    chosen = {
        "ssl.ca.location": system.cafile or system.capath or certifi.where(),
        "ssl.ca.pem": tls.ca,
        "ssl.certificate.pem": tls.certificate,
        "ssl.key.pem": tls.key,
    }
    return {name: value for name, value in chosen.items() if value}


def _sasl(connection: Connection, sasl: Sasl) -> dict[str, Any]:
    if not sasl.uses_token:
        login = {"sasl.username": sasl.user, "sasl.password": sasl.password}
        return {"sasl.mechanism": sasl.wire_name, **login}
    source = token_source(connection, sasl)
    # Fail here, with the cause. A client that cannot get its first token hangs, then times out.
    source.current()

    def supply_token(_: str) -> tuple[str, float, str, dict[str, str]]:
        return *source.current(), sasl.client_id or CLIENT_ID, dict(sasl.extensions)

    return {"sasl.mechanism": sasl.wire_name, "oauth_cb": supply_token}

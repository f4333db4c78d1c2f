"""A connection as one of librdkafka's clients."""

import atexit
import logging
import re
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

import certifi
from confluent_kafka import KafkaException

from clusters.connection import Connection, Sasl, Tls
from clusters.kafka import causes
from clusters.kafka.tokens import token_source

T = TypeVar("T")

CLIENT_ID = "kafkamcp"
REPEAT_SECONDS = 60


class _OncePerMinute(logging.Filter):
    """Every client reports every attempt to reach a broker that is down."""

    def __init__(self) -> None:
        super().__init__()
        self._period, self._seen = 0.0, set[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if (period := record.created // REPEAT_SECONDS) != self._period:
            self._period, self._seen = period, set()
        gist = re.sub(r"\[.*?\]|\(after .*", "", record.getMessage())
        new = gist not in self._seen
        self._seen.add(gist)
        return new


logger = logging.getLogger("librdkafka")
logger.addFilter(_OncePerMinute())
# Closing a client flushes its queued lines, by which time the log's stream may be gone.
atexit.register(logger.setLevel, logging.CRITICAL + 1)


def make_client(
    kind: Callable[[dict[str, Any]], T],
    connection: Connection,
    sasl: Sasl | None,
    extra: dict[str, Any],
) -> T:
    if connection.fault:
        raise causes.CannotConnect(connection.name, causes.unloadable_settings(connection.fault))
    try:
        return kind(_settings(connection, sasl) | extra)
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
        "socket.keepalive.enable": True,
        # A broker that is back should serve the next call, not one ten seconds later.
        "reconnect.backoff.max.ms": 1000,
        "logger": logger,
        "log_level": 4,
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

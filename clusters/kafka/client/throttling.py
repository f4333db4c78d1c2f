"""Quotas. A broker answers a client that is over one, names a pause, and reads nothing more from
that connection until the pause is over. That silence says nothing of the cluster's health.
"""

import math
import time
from collections.abc import Hashable
from dataclasses import dataclass

from clusters.connection import Connection
from clusters.errors import Throttled
from clusters.kafka.client.pool import pool
from clusters.kafka.client.settings import CLIENT_ID

# For one request or read. A quota on bytes can ask for a pause of hours.
LONGEST_WAIT = 30.0


@dataclass
class Throttle:
    """The latest pause that a broker has asked of one connection."""

    until: float = -math.inf

    @property
    def active(self) -> bool:
        return time.monotonic() < self.until

    def extend(self, until: float) -> None:
        self.until = max(self.until, until)


def throttle_of(connection: Connection, key: Hashable) -> Throttle:
    return _throttles(connection).setdefault(key, Throttle())


def throttled_since(connection: Connection, moment: float) -> bool:
    return any(throttle.until > moment for throttle in list(_throttles(connection).values()))


def quota_text(connection: Connection) -> str:
    return (
        f"Kafka cluster {connection.name!r} is throttling this server: the client id "
        f"{CLIENT_ID!r} or {connection.principal_text} is over a quota."
    )


def throttled(connection: Connection, until: float) -> Throttled:
    seconds = max(1, math.ceil(until - time.monotonic()))
    error = Throttled(f"{quota_text(connection)} The broker asks for a pause of {seconds:,} s.")
    error.until = until
    return error


def _throttles(connection: Connection) -> dict[Hashable, Throttle]:
    return pool.shared(connection, "throttles", dict)

"""Finds out whether a cluster can be reached, with which SASL entry, and if not, why."""

import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from clusters.connection import Connection, Sasl
from clusters.kafka.client.causes import UNSUPPORTED_MECHANISM, CannotConnect, Cause
from clusters.kafka.client.handshake import Handshake
from clusters.kafka.client.pool import pool
from clusters.kafka.client.tokens import token_source
from clusters.principals import token_subject

PROBE_TIMEOUT = 5.0
VERDICT_SECONDS = 2.0


class Reached(NamedTuple):
    sasl: Sasl | None
    # Of a broker that works.
    address: str
    brokers: int
    # Filled only when every broker was tried.
    problems: list[Cause]


@dataclass
class _Memory:
    lock: threading.Lock = field(default_factory=threading.Lock)
    sasl: Sasl | None = None
    verdict: Reached | Cause | None = None
    fresh_until: float = 0.0


def probe(
    connection: Connection, timeout: float = PROBE_TIMEOUT, *, every_broker: bool = False
) -> Reached:
    """Connect and log in afresh. Raises `CannotConnect`, an `Unreachable`, naming the cause."""
    memory = _memory(connection)
    *preferred, last = connection.sasl or (None,)
    for sasl in (*preferred, last):
        handshake = Handshake(connection, sasl)
        try:
            handshake.run(timeout, every_broker=every_broker)
            break
        except CannotConnect as failure:
            if sasl is last or failure.cause.title != UNSUPPORTED_MECHANISM:
                # Pooled clients would go on knocking with the same settings.
                pool.retire(connection)
                raise
    memory.sasl = sasl
    if sasl:
        connection.note_login(_principal(connection, sasl))
    problems = handshake.problems(timeout) if every_broker else []
    return Reached(sasl, handshake.working_address, len(handshake.brokers), problems)


def ensure_reachable(connection: Connection) -> Reached:
    """`probe`, for a request that has met silence. Callers at about the same time share one."""
    memory = _memory(connection)
    with memory.lock:
        if memory.verdict is None or time.monotonic() >= memory.fresh_until:
            try:
                memory.verdict = probe(connection)
            except CannotConnect as failure:
                memory.verdict = failure.cause
            memory.fresh_until = time.monotonic() + VERDICT_SECONDS
        if isinstance(memory.verdict, Cause):
            pool.retire(connection)
            raise CannotConnect(connection.name, memory.verdict)
        return memory.verdict


def accepted_sasl(connection: Connection) -> Sasl | None:
    """The first SASL entry whose mechanism the brokers support."""
    if len(connection.sasl) < 2:
        return next(iter(connection.sasl), None)
    memory = _memory(connection)
    if not memory.sasl:
        ensure_reachable(connection)
    return memory.sasl


def _principal(connection: Connection, sasl: Sasl) -> str:
    if not sasl.uses_token:
        return sasl.user
    return token_subject(token_source(connection, sasl).current().value)


def _memory(connection: Connection) -> _Memory:
    return pool.shared(connection, "probe", _Memory)

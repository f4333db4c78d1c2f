"""Chooses the broker for a request that any broker can answer."""

import time
from concurrent.futures import Future
from typing import Any

from clusters.connection import Connection
from clusters.kafka.client.addresses import Address, KnownBrokers, known_brokers
from clusters.kafka.client.probe import ensure_reachable
from clusters.kafka.client.request_queue import first_answered, queue_for
from clusters.kafka.client.settings import REQUEST_TIMEOUT

# The wait before one more broker is asked. It grows, to spare a cluster that is merely slow.
_NEXT_BROKER_SECONDS = (0.5, 0.5, 1.0, 1.0)


def bootstrapped(connection: Connection) -> KnownBrokers:
    """Raises `CannotConnect` if no broker is known and none can be found."""
    if not (known := known_brokers(connection)).addresses:
        ensure_reachable(connection)
    return known


def send_to_any(connection: Connection, request: Any) -> Future[Any]:
    """Ask one broker after another until one answers a read. The future is already done.

    The same broker is asked first for as long as it answers, so that successive reads do not go
    back in time on one whose metadata trails.
    """
    known = bootstrapped(connection)
    deadline = time.monotonic() + REQUEST_TIMEOUT
    asked: dict[Future[Any], Address] = {}
    for address, seconds in zip(known.candidates(), _NEXT_BROKER_SECONDS, strict=False):
        asked[queue_for(connection, address).send(request)] = address
        if first_answered(asked, seconds):
            break
    if not (first := first_answered(asked, _NEXT_BROKER_SECONDS[0])):
        working = ensure_reachable(connection)
        # The cluster is there, so its brokers may have moved, or only just have come back.
        waiting = {at for one, at in asked.items() if not (one.done() and one.exception())}
        for address in {working, *asked.values()} - waiting:
            asked[queue_for(connection, address).send(request)] = address
        first = first_answered(asked, deadline - time.monotonic())
    if not first:
        first = Future()
        first.set_exception(TimeoutError())
    known.preferred = asked.get(first, known.preferred)
    return first

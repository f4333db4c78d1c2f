"""Finds a cluster's brokers from its bootstrap addresses, or why they cannot be reached."""

import random
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import NamedTuple

from clusters.connection import Connection, Sasl
from clusters.kafka.client import causes
from clusters.kafka.client.addresses import Address, known_brokers
from clusters.kafka.client.causes import CannotConnect, FailureCause
from clusters.kafka.client.pool import pool
from clusters.kafka.client.request_queue import first_answered, lease_socket
from clusters.kafka.client.settings import CONNECT_TIMEOUT

# How long callers share the result of one probe.
RESULT_SECONDS = 2.0
# How long an address may stay silent before the next one is tried as well.
_NEXT_ADDRESS_SECONDS = 0.25

# Each gives the brokers that its address lists.
_Attempts = dict[Address, Future[dict[int, Address]]]


class ProbeResult(NamedTuple):
    sasl: Sasl | None
    # Of a broker that works.
    address: Address
    brokers: int
    # Filled only when every broker was tried.
    problems: list[FailureCause]


@dataclass
class _LastProbe:
    lock: threading.Lock = field(default_factory=threading.Lock)
    outcome: Address | FailureCause | None = None
    fresh_until: float = 0.0


def probe(
    connection: Connection, timeout: float = CONNECT_TIMEOUT, *, every_broker: bool = False
) -> ProbeResult:
    """Log in afresh to a broker that the cluster advertises. Its socket is kept for requests.

    Raises `CannotConnect`, an `Unreachable`, naming the cause.
    """
    # kafka-python is slow to import.
    from clusters.kafka.client.login import login_for

    login, known = login_for(connection), known_brokers(connection)
    # Here, so that the wait for a token does not count as a broker's silence.
    login.choose_entry()
    seeds = [Address.parse(text) for text in connection.brokers]
    attempts: _Attempts = {}
    # A running server outlives its bootstrap brokers, but a test of the settings must not.
    fallback = [] if every_broker else known.candidates()
    if not (first := _first_working(connection, [*seeds, *fallback], attempts, timeout)):
        raise CannotConnect(connection.name, _seed_failure(seeds, attempts, timeout))
    brokers = attempts[first].result()
    addresses = random.sample(list(brokers.values()), len(brokers))
    if every_broker:
        attempts |= {at: _attempt(connection, at, timeout) for at in {*addresses} - {*attempts}}
        wait([attempts[address] for address in addresses], timeout)
        working = next((at for at in addresses if not _failure(at, attempts, timeout)), None)
    elif first in addresses:
        working = first
    else:
        working = _first_working(connection, addresses, attempts, timeout)
    problems = [
        causes.advertised(f"{broker} at {address}", cause)
        for broker, address in sorted(brokers.items())
        if (every_broker or not working) and (cause := _failure(address, attempts, timeout))
    ]
    if not working:
        raise CannotConnect(connection.name, next(iter(problems), causes.no_brokers(str(first))))
    known.addresses = brokers
    if known.preferred not in addresses:
        known.preferred = working
    return ProbeResult(login.entry, working, len(brokers), problems)


def ensure_reachable(connection: Connection) -> Address:
    """`probe`, for a first request or one that failed. Callers at about the same time share one."""
    last = pool.shared(connection, "probe", _LastProbe)
    with last.lock:
        if last.outcome is None or time.monotonic() >= last.fresh_until:
            try:
                last.outcome = probe(connection).address
            except CannotConnect as error:
                last.outcome = error.cause
            last.fresh_until = time.monotonic() + RESULT_SECONDS
        if isinstance(last.outcome, FailureCause):
            raise CannotConnect(connection.name, last.outcome)
        return last.outcome


def _first_working(
    connection: Connection, addresses: Iterable[Address], attempts: _Attempts, timeout: float
) -> Address | None:
    """Raises at once what is not a fault of one address, such as refused credentials."""
    tried: dict[Future[dict[int, Address]], Address] = {}
    for address in dict.fromkeys(addresses):
        if address not in attempts:
            attempts[address] = _attempt(connection, address, timeout)
        tried[attempts[address]] = address
        if first_answered(tried, _NEXT_ADDRESS_SECONDS):
            break
    if not (first := first_answered(tried, timeout)):
        return None
    first.result()
    return tried[first]


def _attempt(
    connection: Connection, address: Address, timeout: float
) -> Future[dict[int, Address]]:
    future: Future[dict[int, Address]] = Future()

    def run() -> None:
        try:
            with lease_socket(connection, address) as socket:
                socket.open(timeout)
                brokers = socket.list_brokers(timeout)
            future.set_result(brokers)
        except Exception as error:  # It is raised again in the thread that waits.
            future.set_exception(error)

    threading.Thread(target=run, name="kafka-probe", daemon=True).start()
    return future


def _failure(address: Address, attempts: _Attempts, timeout: float) -> FailureCause | None:
    try:
        attempts[address].result(0)
    except CannotConnect as error:
        return error.cause
    except TimeoutError:
        return causes.no_answer(str(address), timeout)
    return None


def _seed_failure(seeds: list[Address], attempts: _Attempts, timeout: float) -> FailureCause:
    failures = [_failure(seed, attempts, timeout) for seed in seeds]
    answers = [cause for cause in failures if cause and cause.title != causes.NO_ANSWER]
    # A bootstrap broker that was reached says more about the settings than one that is down.
    answers.sort(key=lambda cause: cause.title in causes.NOT_REACHED)
    return next(iter(answers), causes.no_answer(", ".join(map(str, seeds)), timeout))

"""Sends single protocol requests to chosen brokers, through kafka-python's connections.

Its admin methods ask one broker after another and give up at the first error. Here brokers are
asked side by side, and each failure is a value.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaError, KafkaException

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import Need, answers, explain, known, write_answer
from clusters.kafka.brokers import describe_cluster
from clusters.kafka.clients import REQUEST_TIMEOUT, protocol_client

K = TypeVar("K", bound=Hashable)

_RECONNECT_SECONDS = 2.0
_PAUSE_SECONDS = 0.02


class Ask(NamedTuple):
    # None for any broker.
    broker: int | None
    request: Any


class Unsupported(ClusterError):
    """The broker is too old for the request, or has it switched off."""


def protocol() -> ModuleType:
    """The request classes, loaded on first use because kafka-python is slow to import."""
    return import_module("clusters.kafka.protocol")


def newest_version(connection: Connection, request_class: type) -> int:
    """The newest version of a request that the cluster takes, or -1."""
    versions = protocol_client(connection)._manager.broker_version_data.api_versions
    return int(versions.get(request_class.API_KEY, (-1, -1))[1])  # type: ignore[attr-defined]


def ask(
    connection: Connection, asks: Mapping[K, Ask], need: Callable[[K], Need]
) -> dict[K, Any | ClusterError]:
    """The response to each read."""
    futures = dict(zip(asks, _send(connection, asks.values(), resend=True), strict=True))
    outcomes = answers(connection, futures, need)
    return {key: _checked(connection, reply, need(key)) for key, reply in outcomes.items()}


def ask_every_broker(
    connection: Connection, request: Callable[[], Any]
) -> dict[int, Any | ClusterError]:
    brokers = describe_cluster(connection).brokers
    asks = {broker.id: Ask(broker.id, request()) for broker in brokers}
    return ask(connection, asks, lambda broker: Need("DESCRIBE", "broker", str(broker)))


def tell(connection: Connection, write: Ask, need: Need) -> Any:
    """The response to a write, which is sent at most once."""
    [future] = _send(connection, [write], resend=False)
    return known(_checked(connection, write_answer(connection, future, need), need))


def refusal(connection: Connection, row: Any, need: Need) -> ClusterError | None:
    """What the error code in one row of a response means."""
    if not row.error_code:
        return None
    if row.error_code == KafkaError.UNSUPPORTED_VERSION:
        return _unsupported(connection, need)
    return explain(connection, KafkaError(row.error_code), need)


def by_topic(addresses: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for topic, number in sorted(addresses):
        numbers[topic].append(number)
    return dict(numbers)


def _unsupported(connection: Connection, need: Need) -> Unsupported:
    return Unsupported(
        f"Kafka cluster {connection.name!r} does not support this request about {need.subject}."
    )


def _checked(connection: Connection, reply: Any, need: Need) -> Any:
    if reply is None:
        return _unsupported(connection, need)
    if getattr(reply, "error_code", 0):
        return refusal(connection, reply, need)
    return reply


def _send(connection: Connection, asks: Iterable[Ask], *, resend: bool) -> list[Future[Any]]:
    manager = protocol_client(connection)._manager
    futures: list[Future[Any]] = []
    queues = defaultdict(list)
    for broker, request in asks:
        futures.append(Future())
        queues[broker].append((request, futures[-1]))
    for broker, queue in queues.items():
        manager.call_soon(_send_in_turn, manager, broker, queue, resend)
    return futures


async def _send_in_turn(
    manager: Any, broker: int | None, queue: Sequence[tuple[Any, Future[Any]]], resend: bool
) -> None:
    """Runs on kafka-python's own event loop."""
    from kafka import errors

    # These are raised before anything is sent.
    unsent = (errors.NodeNotReadyError, errors.UnknownBrokerIdError)
    again = (*unsent, errors.KafkaConnectionError) if resend else unsent
    started = time.monotonic()
    for request, future in queue:
        while not future.done():
            try:
                future.set_result(await manager.send(request, node_id=broker))
            except errors.IncompatibleBrokerVersion:
                future.set_result(None)
            except errors.KafkaError as error:
                busy = isinstance(error, errors.NodeNotReadyError)
                patience = REQUEST_TIMEOUT / 2 if busy else _RECONNECT_SECONDS
                if isinstance(error, again) and time.monotonic() < started + patience:
                    if not busy:
                        manager.cluster.request_update()
                    await manager._net.sleep(_PAUSE_SECONDS)
                else:
                    code = getattr(error, "errno", None) or KafkaError._TRANSPORT
                    future.set_exception(KafkaException(KafkaError(code)))

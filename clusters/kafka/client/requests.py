"""Single protocol requests to chosen brokers, side by side, with each failure a value.

Neither library's admin client survives a dead broker. kafka-python's gives up at the first error.
librdkafka's sends most requests to one broker, and stays with it for minutes after it has died.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.client import transport
from clusters.kafka.client.delivery import Node, Retry
from clusters.kafka.client.responses import (
    RequiredPermission,
    answers,
    explain,
    unwrap,
    write_answer,
)

K = TypeVar("K", bound=Hashable)

_LONGEST_REASON = 1000


class BrokerRequest(NamedTuple):
    # None for any broker that answers.
    broker: Node | None
    request: Any


class Unsupported(ClusterError):
    """The broker is too old for the request, or has it switched off."""


def protocol() -> ModuleType:
    """The request classes, loaded on first use because kafka-python is slow to import."""
    return import_module("clusters.kafka.client.protocol")


def newest_version(connection: Connection, request_class: Any) -> int:
    """The newest version of a request that the cluster takes, or -1."""
    return transport.api_versions(connection).get(request_class.API_KEY, (-1, -1))[1]


def send_reads(
    connection: Connection, asks: Mapping[K, BrokerRequest], need: Callable[[K], RequiredPermission]
) -> dict[K, Any | ClusterError]:
    """The response to each read."""
    queues = defaultdict(list)
    for key, (broker, _) in asks.items():
        queues[broker].append(key)
    futures: dict[K, Future[Any]] = {}
    for broker, keys in queues.items():
        requests = [asks[key].request for key in keys]
        if broker is None:
            sent = [transport.send_to_any(connection, request) for request in requests]
        else:
            sent = [*transport.send(connection, broker, requests, Retry.UNTIL_ANSWERED)]
        futures.update(zip(keys, sent, strict=True))
    outcomes = answers(connection, futures, need)
    return {key: _checked(connection, outcomes[key], need(key)) for key in asks}


def send_read(
    connection: Connection, request: Any, need: RequiredPermission, broker: Node | None = None
) -> Any:
    return unwrap(
        send_reads(connection, {need: BrokerRequest(broker, request)}, lambda _: need)[need]
    )


def send_to_every_broker(
    connection: Connection, request: Callable[[], Any]
) -> dict[int, Any | ClusterError]:
    brokers = sorted(broker.node_id for broker in metadata(connection, []).brokers)
    asks = {broker: BrokerRequest(broker, request()) for broker in brokers}
    return send_reads(
        connection, asks, lambda broker: RequiredPermission("DESCRIBE", "broker", str(broker))
    )


def send_write(connection: Connection, write: BrokerRequest, need: RequiredPermission) -> Any:
    """The response to a write, which is sent at most once."""
    broker = controller_route(connection) if write.broker is None else write.broker
    [reply] = transport.send(connection, broker, [write.request], Retry.UNTIL_SENT)
    return unwrap(_checked(connection, write_answer(connection, reply, need), need))


def metadata(connection: Connection, topics: list[str] | None, *, permissions: bool = False) -> Any:
    """The live brokers and the named topics. None names them all."""
    request_class = protocol().MetadataRequest
    request = request_class(
        topics=topics and [request_class.MetadataRequestTopic(name=name) for name in topics],
        allow_auto_topic_creation=False,
        include_topic_authorized_operations=permissions,
        # Before version 4, asking about a topic could create it.
        min_version=4,
    )
    reply = send_read(connection, request, RequiredPermission("DESCRIBE"))
    transport.learn_brokers(connection, reply)
    return reply


def controller_route(connection: Connection) -> Node:
    """A broker that has answered just now, to pass a request on to the controller.

    A connection serves one request at a time, so reads must not queue behind a missing controller.
    """
    metadata(connection, [])
    return transport.second_connection(
        connection, transport.candidates(connection)[0], "controller"
    )


def error_in(
    connection: Connection, row: Any, need: RequiredPermission, *, write: bool = False
) -> ClusterError | None:
    """What the error code in one row of a response means."""
    if not row.error_code:
        return None
    if row.error_code == KafkaError.UNSUPPORTED_VERSION:
        return _unsupported(connection, need)
    # The broker may quote a name of any length and content.
    reason = (getattr(row, "error_message", None) or "")[:_LONGEST_REASON].replace("\0", "\\0")
    error = KafkaError(row.error_code, reason) if reason else KafkaError(row.error_code)
    return explain(connection, error, need, write=write)


def by_topic(addresses: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for topic, number in sorted(addresses):
        numbers[topic].append(number)
    return dict(numbers)


def _unsupported(connection: Connection, need: RequiredPermission) -> Unsupported:
    return Unsupported(
        f"Kafka cluster {connection.name!r} does not support this request about {need.subject}."
    )


def _checked(connection: Connection, reply: Any, need: RequiredPermission) -> Any:
    if reply is None:
        return _unsupported(connection, need)
    if getattr(reply, "error_code", 0):
        return error_in(connection, reply, need)
    return reply

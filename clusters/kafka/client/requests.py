"""Single protocol requests to chosen brokers, side by side, with each failure a value.

Neither library's admin client survives a dead broker. kafka-python's gives up at the first error.
librdkafka's sends most requests to one broker, and stays with it for minutes after it has died.
"""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError, unwrap
from clusters.kafka.client.addresses import addresses_in, known_brokers
from clusters.kafka.client.request_queue import RequestQueue, queue_for
from clusters.kafka.client.responses import (
    LeaderChange,
    RequiredPermission,
    answers,
    explain,
    not_sent,
    unsupported,
    write_answer,
)
from clusters.kafka.client.routing import bootstrapped, send_to_any

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

_LONGEST_REASON = 1000

# A broker's id, or one of its queues.
Destination = int | RequestQueue


class BrokerRequest(NamedTuple):
    # None for any broker that answers.
    broker: Destination | None
    request: Any


def protocol() -> ModuleType:
    """The request classes, loaded on first use because kafka-python is slow to import."""
    return import_module("clusters.kafka.client.protocol")


def newest_version(connection: Connection, request_class: Any) -> int:
    """The newest version of a request that the cluster takes, or -1."""
    return bootstrapped(connection).api_versions.get(request_class.API_KEY, (-1, -1))[1]


def send_reads(
    connection: Connection,
    requests: Mapping[K, BrokerRequest],
    need: Callable[[K], RequiredPermission],
) -> dict[K, Any | ClusterError]:
    """The response to each read."""
    queues = _queues(connection, {broker for broker, _ in requests.values() if broker is not None})
    futures: dict[K, Future[Any]] = {}
    for key, (broker, request) in requests.items():
        if broker is None:
            futures[key] = send_to_any(connection, request)
        elif broker in queues:
            futures[key] = queues[broker].send(request)
        else:
            futures[key] = Future()
            futures[key].set_exception(ConnectionError("the cluster does not list the broker"))
    outcomes = answers(connection, futures, need)
    return {key: _checked(connection, outcomes[key], need(key)) for key in requests}


def send_read(
    connection: Connection,
    request: Any,
    need: RequiredPermission,
    broker: Destination | None = None,
) -> Any:
    return unwrap(
        send_reads(connection, {need: BrokerRequest(broker, request)}, lambda _: need)[need]
    )


def send_to_every_broker(
    connection: Connection, request: Callable[[], Any]
) -> dict[int, Any | ClusterError]:
    brokers = sorted(broker.node_id for broker in metadata(connection, []).brokers)
    requests = {broker: BrokerRequest(broker, request()) for broker in brokers}
    return send_reads(
        connection, requests, lambda broker: RequiredPermission("DESCRIBE", "broker", str(broker))
    )


def send_write(
    connection: Connection, write: BrokerRequest, need: RequiredPermission, purpose: str = ""
) -> Any:
    """The response to a write, which is sent at most once. `purpose` is that of `queue_for`."""
    broker = controller_queue(connection) if write.broker is None else write.broker
    if not (queue := _queues(connection, {broker}, purpose).get(broker)):
        raise not_sent(connection, need)
    response = write_answer(connection, queue.send(write.request, write=True), need)
    return unwrap(_checked(connection, response, need))


def retry_leader_changes(
    attempt: Callable[[list[K]], dict[K, T]], keys: list[K], backoff_seconds: Sequence[float]
) -> dict[K, T]:
    """Each key's outcome. One that is a `LeaderChange` is attempted again after each backoff."""
    outcomes = attempt(keys) if keys else {}
    for seconds in backoff_seconds:
        if not (keys := [key for key in outcomes if isinstance(outcomes[key], LeaderChange)]):
            break
        time.sleep(seconds)
        outcomes |= attempt(keys)
    return outcomes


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
    if reply.brokers:
        known_brokers(connection).addresses = addresses_in(reply)
    return reply


def controller_queue(connection: Connection) -> RequestQueue:
    """A broker that has answered just now, to pass a request on to the controller.

    A connection serves one request at a time, so reads must not queue behind a missing controller.
    """
    metadata(connection, [])
    return queue_for(connection, bootstrapped(connection).candidates()[0], "controller")


def error_in(
    connection: Connection, row: Any, need: RequiredPermission, *, write: bool = False
) -> ClusterError | None:
    """What the error code in one row of a response means."""
    if not row.error_code:
        return None
    if row.error_code == KafkaError.UNSUPPORTED_VERSION:
        return unsupported(connection, need)
    # The broker may quote a name of any length and content.
    reason = (getattr(row, "error_message", None) or "")[:_LONGEST_REASON].replace("\0", "\\0")
    error = KafkaError(row.error_code, reason) if reason else KafkaError(row.error_code)
    return explain(connection, error, need, write=write)


def _queues(
    connection: Connection, brokers: set[Destination], purpose: str = ""
) -> dict[Destination, RequestQueue]:
    """Leaves out a broker that the cluster does not list."""
    known = bootstrapped(connection)
    ids = {broker for broker in brokers if isinstance(broker, int)}
    if not ids <= known.addresses.keys():
        metadata(connection, [])
    return {queue: queue for queue in brokers if isinstance(queue, RequestQueue)} | {
        broker: queue_for(connection, address, purpose)
        for broker, address in known.addresses.items()
        if broker in ids
    }


def _checked(connection: Connection, reply: Any, need: RequiredPermission) -> Any:
    if getattr(reply, "error_code", 0):
        return error_in(connection, reply, need)
    return reply

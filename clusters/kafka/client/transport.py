"""Carries requests to brokers on kafka-python's connections and its event loop."""

import random
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from clusters.connection import Connection
from clusters.kafka.client.clients import REQUEST_TIMEOUT, protocol_client
from clusters.kafka.client.delivery import Node as Node
from clusters.kafka.client.delivery import Reply, Retry, Route, wait_out_quotas
from clusters.kafka.client.pool import pool
from clusters.kafka.client.probe import ensure_reachable
from clusters.kafka.client.throttling import Throttled, throttle_of

# The wait before one more broker is asked. It grows, to spare a cluster that is merely slow.
_HEAD_STARTS = (0.5, 0.5, 1.0, 1.0, 2.0)


@dataclass
class _Favourite:
    node: Node | None = None


def send(connection: Connection, node: Node, requests: Sequence[Any], retry: Retry) -> list[Reply]:
    manager, throttle = _manager(connection), throttle_of(connection, node)
    route = pool.shared(connection, ("route", node), lambda: Route(connection, node, throttle))
    replies = [Reply(throttle) for _ in requests]
    manager.call_soon(route.send, manager, zip(requests, replies, strict=True), retry)
    return replies


def send_to_any(connection: Connection, request: Any) -> Future[Any]:
    """Ask one broker after another until one answers a read. The future is already done.

    A broker keeps this job for as long as it answers, so that successive reads do not go back in
    time on one whose metadata trails.
    """
    deadline = time.monotonic() + REQUEST_TIMEOUT
    asked: dict[Future[Any], Node] = {}
    for node, head_start in zip(candidates(connection), _HEAD_STARTS, strict=False):
        asked[send(connection, node, [request], Retry.NEVER)[0]] = node
        if first := _first_response(asked, time.monotonic() + head_start):
            break
    else:
        ensure_reachable(connection)
        # The cluster is there, so a broker that has failed may only just have come back.
        for node in [node for future, node in asked.items() if future.done()]:
            asked[send(connection, node, [request], Retry.UNTIL_ANSWERED)[0]] = node
        first = _first_response(asked, deadline)
    if first:
        _favourite(connection).node = asked[first]
        return first
    silence: Future[Any] = Future()
    silence.set_exception(KafkaException(KafkaError(KafkaError._TIMED_OUT)))
    return silence


def candidates(connection: Connection) -> list[Node]:
    """Whom to ask, beginning with the broker that answered last."""
    cluster = _manager(connection).cluster
    brokers, seeds = (
        random.sample([node.node_id for node in nodes], len(nodes))
        for nodes in (cluster.brokers(), cluster.bootstrap_brokers())
    )
    favourite = _favourite(connection).node
    first = [favourite] if favourite in (*brokers, *seeds) else []
    # Leave a turn to the bootstrap address, in case every broker has moved.
    ordered: list[Any] = [*first, *brokers[: len(_HEAD_STARTS) - 2], *seeds]
    return list(dict.fromkeys(ordered))


def second_connection(connection: Connection, node: Node, purpose: str) -> Node:
    """Another name for a broker, under which kafka-python keeps a separate connection to it."""
    cluster = _manager(connection).cluster
    if not (broker := cluster.broker_metadata(node)):
        return node
    name = f"{node} for {purpose}"
    address = SimpleNamespace(error_code=0, node_id=name, host=broker.host, port=broker.port)
    return str(cluster.add_coordinator(address, "GROUP", purpose))


def learn_brokers(connection: Connection, metadata: Any) -> None:
    """Left to itself, kafka-python might ask a dead broker where a returning one is."""
    manager = _manager(connection)
    told, held = (
        {(broker.node_id, broker.host, broker.port) for broker in brokers}
        for brokers in (metadata.brokers, manager.cluster.brokers())
    )
    if told != held:
        manager.run(manager.cluster.update_metadata, metadata)


def broker_addresses(connection: Connection) -> dict[int, tuple[str, int]]:
    """As of the latest metadata."""
    brokers = _manager(connection).cluster.brokers()
    return {broker.node_id: (broker.host, broker.port) for broker in brokers}


def api_versions(connection: Connection) -> dict[int, tuple[int, int]]:
    return dict(_manager(connection).broker_version_data.api_versions)


def _manager(connection: Connection) -> Any:
    return protocol_client(connection)._manager


def _favourite(connection: Connection) -> _Favourite:
    return pool.shared(connection, "favourite broker", _Favourite)


def _first_response(asked: dict[Future[Any], Node], deadline: float) -> Future[Any] | None:
    waiting = set(asked)
    while waiting:
        done, waiting = wait(waiting, deadline - time.monotonic(), FIRST_COMPLETED)
        if not done and not wait_out_quotas(waiting):
            break
        if answered := [one for one in done if isinstance(one.exception(), Throttled | None)]:
            return answered[0]
    return None

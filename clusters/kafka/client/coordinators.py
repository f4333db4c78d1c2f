"""Asks each coordinator once about all of its groups or transactional ids."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound
from clusters.kafka.client.requests import (
    BrokerRequest,
    error_in,
    newest_version,
    protocol,
    send_reads,
)
from clusters.kafka.client.responses import LeaderChange, RequiredPermission, missing, unwrap

GROUP, TRANSACTION = "group", "transactional id"
_KEY_TYPES = {GROUP: 0, TRANSACTION: 1}
_LONGEST_NAME_BYTES = 32767
_NAMES_PER_REQUEST = 1000
# A coordinator that has just been elected first loads its share of the offsets topic.
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 1.6)


@dataclass(frozen=True)
class CoordinatorRequest:
    request: Callable[[Sequence[str]], Any]
    # The response's rows by name. Each has an error code of its own.
    rows: Callable[[Any], Mapping[str, Any]]
    kind: str = GROUP
    # False for an old request that takes one name, and whose response is that name's row.
    batched: bool = True


class Row(NamedTuple):
    coordinator: int
    fields: Any


def send_to_coordinators(
    connection: Connection, names: Iterable[str], question: CoordinatorRequest
) -> dict[str, Row | ClusterError]:
    def attempt(pending: Sequence[str]) -> dict[str, Row | ClusterError]:
        found = _find(connection, pending, question.kind)
        routes = {name: at for name, at in found.items() if isinstance(at, int)}
        failed = {name: at for name, at in found.items() if isinstance(at, ClusterError)}
        rows = _ask_routed(connection, routes, question)
        return failed | {
            name: row if isinstance(row, ClusterError) else Row(routes[name], row)
            for name, row in rows.items()
        }

    wanted = sorted(set(names))
    # An oversized name would make the broker drop the request, and the other names with it.
    legal = [name for name in wanted if len(name.encode()) <= _LONGEST_NAME_BYTES]
    outcomes = attempt(legal) if legal else {}
    for pause in _PAUSES:
        moving = [name for name, outcome in outcomes.items() if isinstance(outcome, LeaderChange)]
        if not moving:
            break
        time.sleep(pause)
        outcomes |= attempt(moving)
    too_long = NotFound(f"No {question.kind} has a name of over {_LONGEST_NAME_BYTES} bytes.")
    return {name: outcomes.get(name, too_long) for name in wanted}


def group_coordinator(connection: Connection, group: str) -> int:
    return unwrap(_find(connection, [group], GROUP)[group])


def group_rows(response: Any) -> dict[str, Any]:
    return {row.group_id: row for row in response.groups}


def _find(connection: Connection, names: Sequence[str], kind: str) -> dict[str, int | ClusterError]:
    request_class = protocol().FindCoordinatorRequest
    version = newest_version(connection, request_class)
    question = CoordinatorRequest(
        request=lambda keys: request_class(
            key=keys[0], coordinator_keys=keys, key_type=_KEY_TYPES[kind], max_version=version
        ),
        rows=lambda response: {row.key: row for row in response.coordinators},
        kind=kind,
        batched=version >= 4,
    )
    rows = _ask_routed(connection, dict.fromkeys(names), question)
    return {
        name: row if isinstance(row, ClusterError) else row.node_id for name, row in rows.items()
    }


def _ask_routed(
    connection: Connection, routes: Mapping[str, int | None], question: CoordinatorRequest
) -> dict[str, Any | ClusterError]:
    def need(name: str) -> RequiredPermission:
        return RequiredPermission("DESCRIBE", question.kind, name)

    def batch_need(batch: tuple[str, ...]) -> RequiredPermission:
        if len(batch) == 1:
            return need(batch[0])
        return RequiredPermission("DESCRIBE", f"{question.kind}s of broker {routes[batch[0]]}")

    hosted = defaultdict(list)
    for name, broker in routes.items():
        hosted[broker].append(name)
    size = _NAMES_PER_REQUEST if question.batched else 1
    asks = {
        tuple(batch): BrokerRequest(broker, question.request(batch))
        for broker, names in hosted.items()
        for batch in (names[at : at + size] for at in range(0, len(names), size))
    }
    outcomes: dict[str, Any | ClusterError] = {}
    for batch, response in send_reads(connection, asks, batch_need).items():
        if isinstance(response, ClusterError) or not question.batched:
            outcomes |= dict.fromkeys(batch, response)
            continue
        rows = question.rows(response)
        for name in batch:
            if name not in rows:
                outcomes[name] = missing(connection, need(name))
            else:
                outcomes[name] = error_in(connection, rows[name], need(name)) or rows[name]
    return outcomes

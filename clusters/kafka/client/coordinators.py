"""Asks each coordinator once about all of its groups or transactional ids."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound, unwrap
from clusters.kafka.client.requests import (
    BrokerRequest,
    error_in,
    newest_version,
    protocol,
    retry_leader_changes,
    send_reads,
)
from clusters.kafka.client.responses import RequiredPermission, missing

GROUP, TRANSACTION = "group", "transactional id"
_KEY_TYPES = {GROUP: 0, TRANSACTION: 1}
_LONGEST_NAME_BYTES = 32767
_NAMES_PER_REQUEST = 1000
# A coordinator that has just been elected first loads its share of the offsets topic.
_BACKOFF_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 1.6)


@dataclass(frozen=True)
class CoordinatorRequest:
    request: Callable[[Sequence[str]], Any]
    # The response's rows by name. Each has an error code of its own.
    rows: Callable[[Any], Mapping[str, Any]]
    kind: str = GROUP
    # False for an old request that takes one name, and whose response is that name's row.
    batched: bool = True


class CoordinatorRow(NamedTuple):
    coordinator: int
    fields: Any


def send_to_coordinators(
    connection: Connection, names: Iterable[str], spec: CoordinatorRequest
) -> dict[str, CoordinatorRow | ClusterError]:
    def attempt(pending: Sequence[str]) -> dict[str, CoordinatorRow | ClusterError]:
        found = _find(connection, pending, spec.kind)
        brokers = {name: at for name, at in found.items() if isinstance(at, int)}
        failed = {name: at for name, at in found.items() if isinstance(at, ClusterError)}
        rows = _send_batches(connection, brokers, spec)
        return failed | {
            name: row if isinstance(row, ClusterError) else CoordinatorRow(brokers[name], row)
            for name, row in rows.items()
        }

    wanted = sorted(set(names))
    # An oversized name would make the broker drop the request, and the other names with it.
    legal = [name for name in wanted if len(name.encode()) <= _LONGEST_NAME_BYTES]
    outcomes = retry_leader_changes(attempt, legal, _BACKOFF_SECONDS)
    too_long = NotFound(f"No {spec.kind} has a name of over {_LONGEST_NAME_BYTES} bytes.")
    return {name: outcomes.get(name, too_long) for name in wanted}


def group_coordinator(connection: Connection, group: str) -> int:
    return unwrap(_find(connection, [group], GROUP)[group])


def group_rows(response: Any) -> dict[str, Any]:
    return {row.group_id: row for row in response.groups}


def _find(connection: Connection, names: Sequence[str], kind: str) -> dict[str, int | ClusterError]:
    request_class = protocol().FindCoordinatorRequest
    version = newest_version(connection, request_class)
    batched = version >= 4
    spec = CoordinatorRequest(
        request=lambda keys: request_class(
            key=keys[0],
            coordinator_keys=keys,
            key_type=_KEY_TYPES[kind],
            # During a rolling upgrade an older broker would answer for the first name alone.
            min_version=4 if batched else 0,
            max_version=version,
        ),
        rows=lambda response: {row.key: row for row in response.coordinators},
        kind=kind,
        batched=batched,
    )
    rows = _send_batches(connection, dict.fromkeys(names), spec)
    return {
        name: row if isinstance(row, ClusterError) else row.node_id for name, row in rows.items()
    }


def _send_batches(
    connection: Connection, brokers: Mapping[str, int | None], spec: CoordinatorRequest
) -> dict[str, Any | ClusterError]:
    def need(name: str) -> RequiredPermission:
        return RequiredPermission("DESCRIBE", spec.kind, name)

    def batch_need(batch: tuple[str, ...]) -> RequiredPermission:
        if len(batch) == 1:
            return need(batch[0])
        return RequiredPermission("DESCRIBE", f"{spec.kind}s of broker {brokers[batch[0]]}")

    by_broker = defaultdict(list)
    for name, broker in brokers.items():
        by_broker[broker].append(name)
    size = _NAMES_PER_REQUEST if spec.batched else 1
    requests = {
        tuple(batch): BrokerRequest(broker, spec.request(batch))
        for broker, names in by_broker.items()
        for batch in (names[at : at + size] for at in range(0, len(names), size))
    }
    outcomes: dict[str, Any | ClusterError] = {}
    for batch, response in send_reads(connection, requests, batch_need).items():
        if isinstance(response, ClusterError) or not spec.batched:
            outcomes |= dict.fromkeys(batch, response)
            continue
        rows = spec.rows(response)
        for name in batch:
            if name not in rows:
                outcomes[name] = missing(connection, need(name))
            else:
                outcomes[name] = error_in(connection, rows[name], need(name)) or rows[name]
    return outcomes

"""Waits for Kafka's answers, and turns its error codes into errors that name their cause."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import (
    ClusterError,
    Denied,
    NotFound,
    OutcomeUnknown,
    Throttled,
    Unreachable,
)
from clusters.kafka.client.causes import SocketFailure, Unsupported
from clusters.kafka.client.probe import ensure_reachable
from clusters.kafka.client.request_queue import PendingRequest, first_answered, wait_out_quotas
from clusters.kafka.client.settings import REQUEST_TIMEOUT
from clusters.kafka.client.throttling import quota_text

K = TypeVar("K")
T = TypeVar("T")

# After this much silence, find out whether the cluster is there at all.
PROBE_AFTER_SECONDS = 1.0
# Once one broker has answered, how much longer the others may take.
SLOW_BROKER_SECONDS = REQUEST_TIMEOUT / 2
WRITE_SECONDS = REQUEST_TIMEOUT + 1
# As quoted in an error. A group's name can take 32 KB.
LONGEST_NAME = 260

_DENIED_KINDS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "topic",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "group",
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "cluster",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: "transactional id",
}
_MISSING = {
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.GROUP_ID_NOT_FOUND,
}
_NO_ANSWER = {KafkaError.REQUEST_TIMED_OUT, KafkaError.NETWORK_EXCEPTION, KafkaError._TRANSPORT}
_LEADER_CHANGE = {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
}


class LeaderChange(Unreachable):
    """A leader or coordinator is being elected or moved, which usually takes a moment."""


class AlreadyExists(ClusterError):
    """A topic of that name is there already."""


@dataclass(frozen=True)
class RequiredPermission:
    """The resource that a request is about, and the Kafka permission that it takes."""

    permission: str
    kind: str = "cluster"
    name: str = ""
    partition: int | None = None

    @property
    def resource(self) -> str:
        name = self.name if len(self.name) <= LONGEST_NAME else f"{self.name[:LONGEST_NAME]}…"
        return f"{self.kind} {name!r}" if name else f"the {self.kind}"

    @property
    def subject(self) -> str:
        if self.partition is None:
            return self.resource
        return f"partition {self.partition} of {self.resource}"


def answers(
    connection: Connection, futures: Mapping[K, Future[T]], need: Callable[[K], RequiredPermission]
) -> dict[K, T | ClusterError]:
    """The result or error of each read. Raises `Unreachable` if the whole cluster is."""
    _wait(connection, set(futures.values()))
    outcomes: dict[K, T | ClusterError] = {}
    for key, future in futures.items():
        try:
            outcomes[key] = future.result(timeout=0)
        except (OSError, SocketFailure):
            outcomes[key] = _no_answer(connection, need(key))
        except Unsupported:
            outcomes[key] = unsupported(connection, need(key))
        except ClusterError as error:
            outcomes[key] = error
    return outcomes


def write_answer(connection: Connection, write: PendingRequest, need: RequiredPermission) -> Any:
    """The result of a write. Silence once it is sent is `OutcomeUnknown`, and is never retried."""
    if not write.wait_until_sent():
        raise not_sent(connection, need, write.exception() if write.done() else None)
    try:
        return write.result(timeout=WRITE_SECONDS)
    except Exception as error:  # Even a response that cannot be read may be that of a success.
        raise outcome_unknown(connection, need) from error


def not_sent(
    connection: Connection, need: RequiredPermission, cause: BaseException | None = None
) -> BaseException:
    consequence = f"The change to {need.subject} was not sent."
    match cause:
        case Unsupported():
            return unsupported(connection, need)
        case Throttled():
            return Throttled(f"{cause} {consequence}")
        case None | OSError() | SocketFailure():
            cluster = f"Kafka cluster {connection.name!r}"
            return Unreachable(f"A broker of {cluster} is not ready. {consequence}")
        case ClusterError():
            return Unreachable(f"{cause} {consequence}")
    return cause


def unsupported(connection: Connection, need: RequiredPermission) -> Unsupported:
    return Unsupported(
        f"Kafka cluster {connection.name!r} does not support this request about {need.subject}."
    )


def explain(
    connection: Connection, error: KafkaError, need: RequiredPermission, *, write: bool = False
) -> ClusterError:
    code, cluster = error.code(), f"cluster {connection.name!r}"
    if code in _DENIED_KINDS:
        kind = _DENIED_KINDS[code]
        # A commit, say, is about a group and can still be refused for its topic.
        resource = need.resource if kind == need.kind else f"the {kind} used by {need.resource}"
        return Denied(
            f"Kafka {cluster} refused ({error.name()}): {connection.principal_text} "
            f"lacks {need.permission} on {resource}."
        )
    if code in _MISSING:
        return missing(connection, need)
    if code == KafkaError.TOPIC_ALREADY_EXISTS:
        return AlreadyExists(f"There is already a {need.resource} on {cluster}.")
    if code == KafkaError.SECURITY_DISABLED:
        return ClusterError(
            f"Kafka {cluster} has no authorizer (SECURITY_DISABLED), so it enforces no ACLs."
        )
    if code == KafkaError.THROTTLING_QUOTA_EXCEEDED:
        return Throttled(f"{quota_text(connection)} The change to {need.subject} was not made.")
    if code in _NO_ANSWER:
        return outcome_unknown(connection, need) if write else _no_answer(connection, need)
    if write and code == KafkaError.NOT_LEADER_FOR_PARTITION:
        # Also the answer of a leader that made the change and then stepped down.
        return outcome_unknown(connection, need, error)
    reason = f"{error.str().rstrip('.')} ({error.name()})"
    if code in _LEADER_CHANGE:
        return LeaderChange(f"Kafka {cluster} cannot serve {need.subject} just now: {reason}.")
    return ClusterError(f"Kafka {cluster} rejected the request about {need.subject}: {reason}.")


def missing(connection: Connection, need: RequiredPermission) -> NotFound:
    subject = need.subject[0].upper() + need.subject[1:]
    return NotFound(f"{subject} does not exist on cluster {connection.name!r}.")


def _no_answer(connection: Connection, need: RequiredPermission) -> Unreachable:
    cluster = f"Kafka cluster {connection.name!r}"
    if need.kind == "broker":
        return Unreachable(f"Broker {need.name} of {cluster} did not answer in time.")
    about = f" about {need.subject}" if need.name else ""
    return Unreachable(f"{cluster} did not answer in time{about}.")


def outcome_unknown(
    connection: Connection, need: RequiredPermission, error: KafkaError | None = None
) -> OutcomeUnknown:
    cause = f"answered {error.name()}" if error else "did not answer in time"
    return OutcomeUnknown(
        f"Outcome unknown: cluster {connection.name!r} {cause}, so the change to "
        f"{need.subject} may have happened or may yet happen. It was not retried. "
        "Read the current state before sending it again."
    )


def _wait(connection: Connection, futures: set[Future[Any]]) -> None:
    deadline = time.monotonic() + REQUEST_TIMEOUT
    if futures and not first_answered(futures, PROBE_AFTER_SECONDS):
        ensure_reachable(connection)
        first_answered(futures, deadline - time.monotonic())
    wait(futures, min(SLOW_BROKER_SECONDS, deadline - time.monotonic()))
    wait_out_quotas(futures)

"""What can go wrong with a request or a cluster, in words that are fit to show an agent."""

from collections.abc import Mapping
from typing import TypeVar

K = TypeVar("K")
T = TypeVar("T")


class Failure(Exception):
    """An expected failure. Its text goes to the agent, and `recorded` to the audit log."""

    @property
    def recorded(self) -> str:
        return str(self)


class RequestError(Failure):
    """A request that cannot be met."""


class PolicyError(RequestError):
    """The caller's token or an endpoint's policy forbids the request."""


class QuotingError(RequestError):
    """An error that quotes a script or message content, which the audit log must not keep."""

    def __init__(self, cause: str, quote: str) -> None:
        super().__init__(cause, quote)

    def __str__(self) -> str:
        return ": ".join(self.args)

    @property
    def recorded(self) -> str:
        return str(self.args[0])


class ClusterError(Failure):
    """Names the cause, and holds neither a secret nor message content."""


class Unreachable(ClusterError):
    """No answer came in time. Asking again may help."""


class Denied(ClusterError):
    """The server's principal lacks a Kafka permission."""


class NotFound(ClusterError):
    """The topic, partition, group, record or schema does not exist."""


class OutOfScope(NotFound):
    """The caller is told what a missing name would get, and the audit log that it was denied."""


class OutcomeUnknown(ClusterError):
    """A write was sent and no answer came, so it may or may not have happened."""


class Throttled(Unreachable):
    """A quota delays this server's requests until a time on the monotonic clock."""

    until = 0.0


def unwrap(outcome: T | ClusterError) -> T:
    """The value, for a caller that cannot do without it."""
    if isinstance(outcome, ClusterError):
        raise outcome
    return outcome


def unwrap_all(outcomes: Mapping[K, T | ClusterError]) -> dict[K, T]:
    return {key: unwrap(outcome) for key, outcome in outcomes.items()}

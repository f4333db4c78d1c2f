"""A check's result. Message content goes in `evidence` only, never in the text or `next`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, Literal, NamedTuple

Cause = Literal[
    "stuck_partition",
    "open_transaction",
    "no_consumers",
    "missing_topic",
    "too_slow",
    "hot_partition",
    "rebalancing",
    "retention_risk",
    "data_lost",
    "replication",
    "catching_up",
    "commit_convention",
    "commit_past_end",
    "incomplete",
    "leftover_commits",
    "needs_history",
    "no_commit",
    "rewind",
    "uneven_lag",
    "healthy",
]

# The most entries in a list of evidence. Its full length is given beside it.
LISTED = 20
# The evidence that quotes records.
_CONTENT_EVIDENCE = ("differences", "dominant_key")


class Severity(IntEnum):
    OK = 0
    INFO = 1
    WARNING = 2
    CRITICAL = 3


class ToolCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    cause: Cause
    title: str
    detail: str
    evidence: dict[str, Any] = field(default_factory=dict)
    # Best first; by default, describe the group. The first that the endpoint offers is shown.
    next_calls: tuple[ToolCall, ...] = ()

    @property
    def evidence_without_content(self) -> dict[str, Any]:
        return {key: value for key, value in self.evidence.items() if key not in _CONTENT_EVIDENCE}


def batch_call(tool: str, **item: Any) -> ToolCall:
    """For a write this is a preview, since it has no `confirm`."""
    return ToolCall(tool, {"items": [item]})


def evidence_list(name: str, entries: list[Any]) -> dict[str, Any]:
    return {name: entries[:LISTED], f"{name}_count": len(entries)}


def time_text(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

from collections.abc import Callable, Iterable
from typing import Literal

from clusters.lag.observations import GroupSummary

SortBy = Literal["lag", "velocity", "retention"]


def _lag(summary: GroupSummary) -> float:
    """An unknown lag ranks below every known one, but above none at all."""
    unknown = summary.total_lag is None or summary.backlog
    return summary.total_lag or (0.5 if unknown else 0)


MEASURES: dict[SortBy, Callable[[GroupSummary], float]] = {
    "lag": _lag,
    "velocity": lambda summary: summary.max_velocity or 0.0,
    "retention": lambda summary: summary.max_retention_percent or 0.0,
}


def ranked(summaries: Iterable[GroupSummary], sort_by: SortBy) -> list[GroupSummary]:
    """Worst first, then by backlog and name."""
    measure = MEASURES[sort_by]
    return sorted(
        summaries, key=lambda summary: (-measure(summary), -summary.backlog, summary.name)
    )

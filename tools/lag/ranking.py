from collections.abc import Callable, Iterable
from typing import Literal

from tools.lag.observations import Summary

SortBy = Literal["lag", "velocity", "retention"]

MEASURES: dict[SortBy, Callable[[Summary], float]] = {
    # An unknown lag ranks below every backlog, but above none at all.
    "lag": lambda summary: 0.5 if summary.total_lag is None else summary.total_lag,
    "velocity": lambda summary: summary.max_velocity or 0.0,
    "retention": lambda summary: summary.max_retention_percent or 0.0,
}


def ranked(summaries: Iterable[Summary], sort_by: SortBy) -> list[Summary]:
    """Worst first, then by name."""
    return sorted(summaries, key=lambda summary: (-MEASURES[sort_by](summary), summary.name))

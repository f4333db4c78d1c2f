from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from clusters.lag.observations import ObservedGroup
from clusters.lag.stats import Trend

SortBy = Literal["lag", "velocity", "retention"]


class GroupSummary(Struct, array_like=True):
    """What rankings need of a group."""

    name: str
    state: str
    total_lag: int | None
    trend: Trend
    max_velocity: float | None
    max_retention_percent: float | None
    staleness: int
    error: str
    velocity: float | None = None
    growing_topic: str = ""
    backlog: int = 0
    # All that the group reads. None in a summary that an earlier version stored.
    topics: list[str] | None = None
    hidden_topics: bool = False

    @classmethod
    def of(cls, group: ObservedGroup) -> "GroupSummary":
        velocities = [v for topic in group.topics if (v := topic.velocity) is not None]
        percents = [p for topic in group.topics if (p := topic.retention_percent) is not None]
        change, fastest = group.change, group.fastest_growing
        return cls(
            name=group.name,
            state=group.state,
            total_lag=group.lag,
            trend=change.trend,
            max_velocity=max(velocities, default=None),
            max_retention_percent=max(percents, default=0.0 if group.lag == 0 else None),
            staleness=group.staleness,
            error=next(iter(group.errors), ""),
            velocity=change.velocity,
            growing_topic=fastest.name if fastest else "",
            backlog=group.backlog,
            topics=group.topic_names,
            hidden_topics=group.hidden_topics,
        )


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

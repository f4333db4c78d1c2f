import math
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from clusters.lag.positions import hidden_topics_warnings
from clusters.lag.ranking import GroupSummary, SortBy, ranked
from clusters.lag.stats import MIN_SAMPLES, rounded
from clusters.results import CamelOutput
from clusters.wording import counted, quoted
from tools.arguments import Input
from tools.context import ToolContext
from tools.declaration import read_tool

DEFAULT_LIMIT = 10


def _lenient_limit(given: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(given, bool) and (limit := math.trunc(float(given))) > 0:
            return limit
    return DEFAULT_LIMIT


class RankingQuery(Input):
    sort_by: SortBy = Field(default="lag", alias="sortBy")
    limit: Annotated[int, Field(le=100_000), BeforeValidator(_lenient_limit)] = DEFAULT_LIMIT


class RankedGroup(CamelOutput):
    group: str
    state: str
    total_lag: int | None
    backlog: int = 0
    overall_trend: str
    total_velocity: float | None
    growing_topic: str = ""
    max_velocity: float | None
    max_retention_percent: float | None
    commit_staleness_seconds: int
    reads_other_topics: bool = False
    error: str = ""


class LaggingGroups(CamelOutput):
    sort_by: str
    limit: int
    groups: list[RankedGroup]
    group_count: int
    snapshot_age_ms: int
    stale: bool = False
    partial: bool = False
    warnings: list[str] = []


@read_tool
def find_lagging_groups(context: ToolContext, query: RankingQuery) -> LaggingGroups:
    """Rank all consumer groups by lag, by velocity (messages a second on the worst topic; positive
    is losing ground) or by retention (the percent of a log that is unread). Start here when you do
    not know which group is in trouble, then call diagnose on it.
    """
    ranking = context.here.cluster.lag.summaries()
    shown = ranked(ranking.summaries, query.sort_by)[: query.limit]
    warnings = list(ranking.warnings)
    if unread := [summary for summary in ranking.summaries if summary.error]:
        warnings.append(
            f"{counted(len(unread), 'group')} could not be read in full and may rank too low, "
            f"such as {unread[0].name!r}. {unread[0].error}"
        )
    partial = bool(warnings) and not ranking.stale
    warnings += hidden_topics_warnings([summary.name for summary in shown if summary.hidden_topics])
    if uncommitted := [summary for summary in ranking.summaries if summary.backlog]:
        most = max(uncommitted, key=lambda summary: summary.backlog)
        warnings.append(
            f"For {counted(len(uncommitted), 'group')}, the lag leaves out partitions with no "
            f"commit. The largest such backlog is {most.backlog:,}, of {quoted(most.name)}."
        )
    if any(summary.total_lag and summary.max_velocity is None for summary in shown):
        warnings.append(
            f"Velocity, trend and staleness need more history ({MIN_SAMPLES} readings)."
        )
    return LaggingGroups(
        sort_by=query.sort_by,
        limit=query.limit,
        groups=[_ranked_group(summary) for summary in shown],
        group_count=len(ranking.summaries),
        snapshot_age_ms=ranking.age_ms,
        stale=ranking.stale,
        partial=partial,
        warnings=warnings,
    )


def _ranked_group(summary: GroupSummary) -> RankedGroup:
    return RankedGroup(
        group=summary.name,
        state=summary.state,
        total_lag=summary.total_lag,
        backlog=summary.backlog,
        overall_trend=summary.trend,
        total_velocity=rounded(summary.velocity, 3),
        growing_topic=summary.growing_topic,
        max_velocity=rounded(summary.max_velocity, 3),
        max_retention_percent=rounded(summary.max_retention_percent, 2),
        commit_staleness_seconds=summary.staleness,
        reads_other_topics=summary.hidden_topics,
        error=summary.error,
    )

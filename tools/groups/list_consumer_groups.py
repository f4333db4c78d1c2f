from typing import Annotated

from pydantic import Field

from clusters.errors import ClusterError, RequestError
from clusters.kafka.groups import Group
from clusters.lag.group_offsets import GroupCommits
from clusters.lag.positions import hidden_topics_warnings
from clusters.results import Output
from clusters.scoped.lag import CollectorStatus
from clusters.wording import listed, quoted
from tools.arguments import Input, Integer, TopicName, amount
from tools.context import ToolContext
from tools.cutting import only_first
from tools.declaration import read_tool

TOPICS_SHOWN = 10
STATES = (
    *("Stable", "Empty", "PreparingRebalance", "CompletingRebalance"),
    *("Assigning", "Reconciling", "NotReady", "Dead", "Unknown"),
)


class GroupFilter(Input):
    topic: TopicName = ""
    """Only groups that subscribe to it or have commits on it."""
    states: list[str] = []
    """Such as Stable, Empty, PreparingRebalance."""
    limit: Integer = amount(200, ceiling=100_000)


class ListedGroup(Output):
    group: str
    state: str
    protocol_type: str
    members: int | None
    topics: Annotated[list[str], only_first(TOPICS_SHOWN)]
    total_lag: int | None = Field(default=None, alias="totalLag")
    backlog: int = 0
    overall_trend: str = Field(default="", alias="overallTrend")
    reads_other_topics: bool = False
    error: str = ""


class GroupList(Output):
    groups: list[ListedGroup]
    count: int
    group_count: int = Field(alias="groupCount")
    snapshot_age_ms: int | None = Field(default=None, alias="snapshotAgeMs")
    warnings: list[str] = []


@read_tool
def list_consumer_groups(context: ToolContext, wanted: GroupFilter) -> GroupList:
    """List consumer groups with their state, member count and topics. An Empty group has no
    members but can still have lag. totalLag and overallTrend come from the last lag snapshot, if
    there is one. Next: diagnose for one group, or find_lagging_groups to rank them.
    """
    cluster = context.here.cluster
    states = {_state_named(state) for state in wanted.states}
    if wanted.topic and cluster.scope.limited:
        # An empty list for a hidden topic would say that nobody reads it.
        cluster.topics.describe(wanted.topic)
    listing = cluster.groups.listing()
    # A broker before Kafka 2.6 lists no states.
    chosen = (g for g in listing.groups.values() if not states or not g.state or g.state in states)
    groups = cluster.groups.with_members(chosen)
    commits = cluster.groups.commits_of(g for g in groups.values() if isinstance(g, Group))

    found = []
    for name, group in groups.items():
        if isinstance(group, ClusterError):
            found.append(_undescribed(listing.groups[name], group))
        elif not states or group.state in states:
            entry = _listed(group, commits[name])
            if not wanted.topic or wanted.topic in entry.topics or entry.error:
                found.append(entry)

    warnings = [f"Some groups may be missing. {error}" for error in listing.errors]
    if len(found) > wanted.limit:
        warnings.append(
            f"Only the first {wanted.limit} of {len(found)} groups are shown. "
            "Raise limit, or filter by topic or states."
        )
    shown = found[: wanted.limit]
    warnings += hidden_topics_warnings([group.group for group in shown if group.reads_other_topics])
    if wide := [group.group for group in shown if len(group.topics) > TOPICS_SHOWN]:
        warnings.append(
            f"Only the first {TOPICS_SHOWN} topics are shown for {listed(wide)}. "
            "describe_consumer_group has the rest."
        )
    result = GroupList(groups=shown, count=len(found), group_count=len(found), warnings=warnings)
    _add_lag(result, cluster.lag.collector_status())
    return result


def _state_named(given: str) -> str:
    for state in STATES:
        if state.lower() == given.strip().replace("_", "").lower():
            return state
    raise RequestError(f"{quoted(given)} is not a group state. The states are {', '.join(STATES)}.")


def _listed(group: Group, commits: GroupCommits | ClusterError) -> ListedGroup:
    committed = commits.topics if isinstance(commits, GroupCommits) else set()
    return ListedGroup(
        group=group.name,
        state=group.state,
        protocol_type=group.protocol_type,
        members=group.member_count,
        topics=sorted(group.topics | committed),
        reads_other_topics=group.hidden_topics,
        error="" if isinstance(commits, GroupCommits) else f"topics may be incomplete. {commits}",
    )


def _undescribed(group: Group, error: ClusterError) -> ListedGroup:
    return ListedGroup(
        group=group.name,
        state=f"error: {error}",
        protocol_type=group.protocol_type,
        members=None,
        topics=[],
    )


def _add_lag(result: GroupList, collector: CollectorStatus) -> None:
    if not collector.fresh:
        return
    result.snapshot_age_ms = collector.age_ms
    summaries = {summary.name: summary for summary in collector.summaries}
    for entry in result.groups:
        if not (summary := summaries.get(entry.group)):
            continue
        entry.backlog = summary.backlog
        if summary.total_lag is not None:
            entry.total_lag, entry.overall_trend = summary.total_lag, summary.trend
            if summary.error:
                caveat = f"totalLag is partial or out of date. {summary.error}"
                entry.error = f"{entry.error} {caveat}".strip()

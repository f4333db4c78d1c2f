from dataclasses import replace
from typing import Annotated

from pydantic import Field

from clusters.errors import ClusterError, RequestError
from clusters.kafka.groups import Group, list_groups
from clusters.lag.group_offsets import GroupCommits, read_commits, with_members
from clusters.lag.store import LagStore
from clusters.results import Output
from clusters.wording import listed, quoted
from tools.arguments import Input, Integer, amount
from tools.context import ToolContext
from tools.cutting import only_first
from tools.declaration import read_tool

TOPICS_SHOWN = 10
STATES = (
    *("Stable", "Empty", "PreparingRebalance", "CompletingRebalance"),
    *("Assigning", "Reconciling", "NotReady", "Dead", "Unknown"),
)


class GroupFilter(Input):
    topic: str = ""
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
    connection = context.here.connection
    states = {_state_named(state) for state in wanted.states}
    listing = list_groups(connection)
    # A broker before Kafka 2.6 lists no states.
    chosen = {
        name: group
        for name, group in listing.groups.items()
        if not states or not group.state or group.state in states
    }
    groups = with_members(connection, replace(listing, groups=chosen))
    progress = read_commits(connection, (g for g in groups.values() if isinstance(g, Group)))

    found = []
    for name, group in groups.items():
        if isinstance(group, ClusterError):
            found.append(_undescribed(chosen[name], group))
        elif not states or group.state in states:
            entry = _listed(group, progress[name])
            if not wanted.topic or wanted.topic in entry.topics or entry.error:
                found.append(entry)

    warnings = [f"Some groups may be missing. {error}" for error in listing.errors]
    if len(found) > wanted.limit:
        warnings.append(
            f"Only the first {wanted.limit} of {len(found)} groups are shown. "
            "Raise limit, or filter by topic or states."
        )
    shown = found[: wanted.limit]
    if wide := [group.group for group in shown if len(group.topics) > TOPICS_SHOWN]:
        warnings.append(
            f"Only the first {TOPICS_SHOWN} topics are shown for {listed(wide)}. "
            "describe_consumer_group has the rest."
        )
    result = GroupList(groups=shown, count=len(found), group_count=len(found), warnings=warnings)
    _add_lag(result, LagStore(context.here.cluster.id))
    return result


def _state_named(given: str) -> str:
    for state in STATES:
        if state.lower() == given.strip().replace("_", "").lower():
            return state
    raise RequestError(f"{quoted(given)} is not a group state. The states are {', '.join(STATES)}.")


def _listed(group: Group, progress: GroupCommits | ClusterError) -> ListedGroup:
    committed = progress.topics if isinstance(progress, GroupCommits) else set()
    return ListedGroup(
        group=group.name,
        state=group.state,
        protocol_type=group.protocol_type,
        members=group.member_count,
        topics=sorted(group.topics | committed),
        error="" if isinstance(progress, GroupCommits) else f"topics may be incomplete. {progress}",
    )


def _undescribed(group: Group, error: ClusterError) -> ListedGroup:
    return ListedGroup(
        group=group.name,
        state=f"error: {error}",
        protocol_type=group.protocol_type,
        members=None,
        topics=[],
    )


def _add_lag(result: GroupList, store: LagStore) -> None:
    if not store.snapshot.fresh:
        return
    result.snapshot_age_ms = store.snapshot.age_ms
    summaries = {summary.name: summary for summary in store.summaries()}
    for entry in result.groups:
        if not (summary := summaries.get(entry.group)):
            continue
        entry.backlog = summary.backlog
        if summary.total_lag is not None:
            entry.total_lag, entry.overall_trend = summary.total_lag, summary.trend
            if summary.error:
                doubt = f"totalLag is partial or out of date. {summary.error}"
                entry.error = f"{entry.error} {doubt}".strip()

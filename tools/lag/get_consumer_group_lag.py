from pydantic import Field

from clusters.lag import stats
from clusters.lag.observations import ObservedGroup, ObservedPartition, ObservedTopic
from clusters.lag.positions import HIDDEN_TOPICS, NO_PARTITIONS, known_lags, lag_caveats, worst
from clusters.lag.stats import age_ms, stale_warning
from clusters.results import CamelOutput
from clusters.wording import listed
from tools.arguments import GroupId, Input, Integer, amount, require
from tools.context import ToolContext
from tools.declaration import read_tool


class LagRequest(Input):
    group: GroupId
    max_partitions: Integer = amount(200, ceiling=100_000)
    max_topics: Integer = amount(50, ceiling=100_000)


class PartitionFigures(CamelOutput):
    topic: str
    partition: int
    lag: int | None
    committed_offset: int | None
    log_end_offset: int | None
    log_start_offset: int | None
    # Only while a transaction is open.
    last_stable_offset: int | None = None
    commit_staleness_seconds: int | None = None
    backlog: int | None = None
    lost: int = 0
    readable: int | None = None
    past_end: int = 0
    rewound_from: int | None = None
    only_markers: bool = False
    orphaned: bool = False
    leftover: bool = False
    error: str = ""


class Velocity(CamelOutput):
    topic: str
    messages_per_sec: float


class TopicTrend(CamelOutput):
    topic: str
    direction: str
    velocity: float


class StateChange(CamelOutput):
    before: str = Field(alias="from")
    after: str = Field(alias="to")
    timestamp_ms: int
    age_ms: int


class TimeLag(CamelOutput):
    topic: str
    lag_ms: int
    lag_messages: int
    method: str = ""


class TimeToClose(CamelOutput):
    topic: str
    estimated_seconds: int


class RetentionRisk(CamelOutput):
    topic: str
    percent: float


class GroupFigures(CamelOutput):
    group: str
    state: str
    total_lag: int | None
    max_lag: int | None
    min_lag: int | None
    backlog: int = 0
    overall_trend: str
    total_velocity: float | None
    growing_topic: str = ""
    commit_staleness_seconds: int
    partitions: list[PartitionFigures]
    velocity: list[Velocity]
    trends: list[TopicTrend]
    recent_transitions: list[StateChange]
    lag_ms: list[TimeLag]
    time_to_close: list[TimeToClose]
    retention_risk: list[RetentionRisk]
    snapshot_age_ms: int
    stale: bool = False
    partial: bool = False
    warnings: list[str] = []


@read_tool
def get_consumer_group_lag(context: ToolContext, request: LagRequest) -> GroupFigures:
    """A group's lag figures from the last snapshot: per partition, and per topic its velocity,
    trend, time behind, time to catch up and percent of the log unread. null means unknown. For the
    cause of the lag, call diagnose.
    """
    group = context.here.cluster.lag.group(require("group", request.group))
    now, partitions = group.observed_at, group.partitions
    lags = known_lags(partitions)
    behind = sorted(group.topics, key=lambda topic: -(topic.lag or 0))
    topics = sorted(behind[: request.max_topics], key=lambda topic: topic.name)
    velocities = {t.name: velocity for t in topics if (velocity := t.velocity) is not None}
    leftovers = {topic.name for topic in group.topics if topic.leftover}
    return GroupFigures(
        group=group.name,
        state=group.state,
        total_lag=group.lag,
        max_lag=max(lags, default=group.lag),
        min_lag=min(lags, default=group.lag),
        backlog=group.backlog,
        overall_trend=group.trend,
        total_velocity=stats.rounded(group.change.velocity, 3),
        growing_topic=fastest.name if (fastest := group.fastest_growing) else "",
        commit_staleness_seconds=group.staleness,
        partitions=[
            _partition(partition, partition.topic in leftovers, now)
            for partition in worst(partitions, request.max_partitions)
        ],
        velocity=[
            Velocity(topic=name, messages_per_sec=round(velocity, 3))
            for name, velocity in velocities.items()
        ],
        trends=[
            TopicTrend(topic=t.name, direction=t.change.trend, velocity=round(velocity, 3))
            for t in topics
            if (velocity := velocities.get(t.name)) is not None
        ],
        recent_transitions=[
            StateChange(
                before=before, after=after, timestamp_ms=round(at * 1000), age_ms=age_ms(at)
            )
            for at, before, after in group.transitions
        ],
        lag_ms=[lag for topic in topics if (lag := _time_lag(topic, now))],
        time_to_close=[
            TimeToClose(topic=topic.name, estimated_seconds=seconds)
            for topic in topics
            if (seconds := topic.time_to_close) is not None
        ],
        retention_risk=[
            RetentionRisk(topic=topic.name, percent=round(percent, 2))
            for topic in topics
            if (percent := topic.retention_percent) is not None
        ],
        snapshot_age_ms=age_ms(now),
        stale=group.stale,
        partial=bool(group.errors) or group.hidden_topics,
        warnings=_warnings(group, request),
    )


def _partition(partition: ObservedPartition, leftover: bool, now: float) -> PartitionFigures:
    held = partition.last_stable != partition.end
    return PartitionFigures(
        topic=partition.topic,
        partition=partition.partition,
        lag=partition.lag,
        committed_offset=partition.committed,
        log_end_offset=partition.end,
        log_start_offset=partition.start,
        last_stable_offset=partition.last_stable if held else None,
        commit_staleness_seconds=int(partition.waited(now)) if partition.behind else None,
        backlog=partition.backlog,
        lost=partition.lost,
        readable=len(partition.unread) if partition.lost else None,
        past_end=partition.past_end,
        rewound_from=rewind.before if (rewind := partition.recent_rewind(now)) else None,
        only_markers=partition.only_markers,
        orphaned=partition.orphaned,
        leftover=leftover,
        error=partition.error,
    )


def _time_lag(topic: ObservedTopic, now: float) -> TimeLag | None:
    if not (found := topic.time_lag(now)):
        return None
    seconds, partition = found
    return TimeLag(
        topic=topic.name,
        lag_ms=round(seconds * 1000),
        lag_messages=sum(known_lags(p for p in topic.partitions if p.time_lag(now) is not None)),
        method=partition.written.method if partition.written and partition.behind else "",
    )


def _warnings(group: ObservedGroup, request: LagRequest) -> list[str]:
    partitions = group.partitions
    warnings = lag_caveats(partitions)
    if group.stale:
        warnings.insert(0, stale_warning(age_ms(group.observed_at), group.error))
    elif group.error:
        warnings.insert(0, f"The group's lag could not be read. {group.error}")
    if not group.consumes:
        warnings.append(f"A {group.protocol_type!r} group reads no topics, so it has no lag.")
    elif group.hidden_topics:
        warnings.append(HIDDEN_TOPICS)
    elif not partitions and not group.error:
        warnings.append(NO_PARTITIONS)
    if lost := sum(partition.lost for partition in partitions):
        warnings.append(f"{lost} offsets were deleted before the group read them.")
    if any(partition.past_end for partition in partitions):
        warnings.append("A commit lies past its partition's end, so that lag of 0 is not health.")
    lagging = [topic for topic in group.topics if topic.lag]
    if compacted := [t.name for t in lagging if t.retention and t.retention.compacted]:
        warnings.append(f"Lag is an upper bound on compacted topics: {listed(compacted)}.")
    if any(topic.lag is not None and topic.velocity is None for topic in group.topics):
        warnings.append(
            "velocity, trends, timeToClose and commitStalenessSeconds need more history: "
            f"at least {stats.MIN_SAMPLES} readings, by the collector or by calls like this one."
        )
    if len(partitions) > request.max_partitions:
        warnings.append(
            f"Only the {request.max_partitions} worst of {len(partitions)} partitions are shown; "
            "the totals cover them all. Raise max_partitions for the rest."
        )
    if len(group.topics) > request.max_topics:
        warnings.append(
            f"The figures per topic cover the {request.max_topics} most behind of "
            f"{len(group.topics)} topics. Raise max_topics for the rest."
        )
    return warnings

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import Field

from clusters.errors import ClusterError, Failure, RequestError, unwrap
from clusters.kafka.groups import Group
from clusters.kafka.topics import Topic
from clusters.lag.catch_up import (
    CatchUp,
    ConsumeRate,
    arrival_rate,
    consume_rate,
    estimate_catch_up,
)
from clusters.lag.group_offsets import (
    GroupOffsets,
    log_position,
)
from clusters.lag.positions import (
    hidden_topics_warnings,
    lag_caveats,
    total_backlog,
    total_lag,
    worst,
)
from clusters.lag.produce_rate import ProduceRate
from clusters.results import Output
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import counted
from tools.arguments import GroupId, Input, Integer, TopicName, require
from tools.batch import attempt, bulk_tool
from tools.context import ToolContext
from tools.cutting import cut_notice

DEFAULT_SAMPLE_SECONDS = 5
MAX_GROUPS = 50
# Shared among an item's groups.
MAX_PARTITION_ROWS = 200


class LagQuery(Input):
    topic: TopicName
    group: GroupId = ""
    """Omitted: every group on the topic."""
    sample_seconds: Integer = Field(default=DEFAULT_SAMPLE_SECONDS, le=120)
    skip_consume_rate: bool = False


class PartitionLag(Output):
    partition: int
    committed_offset: int
    end_offset: int
    lag: int | None
    backlog: int | None = None
    error: str = ""


class GroupOnTopic(CatchUp):
    group: str
    state: str
    members: int | None
    lag: int | None
    backlog: int = 0
    partitions: list[PartitionLag]


class TopicLag(Output):
    topic: str
    total_lag: int | None
    produce_rate: ProduceRate
    groups: list[GroupOnTopic]
    warnings: list[str] = []


@dataclass
class _LagReading:
    item: LagQuery
    produced: ProduceRate
    group_offsets: list[GroupOffsets]
    warnings: list[str]
    # It has searched every group, so finding none means that there is no lag.
    complete: bool = False
    rates: dict[str, ConsumeRate] = field(default_factory=dict)
    # Over the same sample, so that the difference is the change in lag.
    arrivals: dict[str, float] = field(default_factory=dict)

    @property
    def wait(self) -> int:
        if self.item.skip_consume_rate or not self.group_offsets:
            return 0
        return self.item.sample_seconds or DEFAULT_SAMPLE_SECONDS


@bulk_tool(max_items=100)
def consumer_lag(context: ToolContext, items: list[LagQuery]) -> list[TopicLag | Failure]:
    """Measure a topic's lag now: its produce rate, and each group's lag, consume rate, status and
    time to catch up. Waits sample_seconds, once for all items, unless skip_consume_rate is set.
    If a group is stalled or growing, diagnose names the cause.
    """
    cluster = context.here.cluster
    readings, read_at = _first_readings(cluster, items)
    sampled = [r for r in readings if isinstance(r, _LagReading) and r.wait]
    for seconds in sorted({reading.wait for reading in sampled}):
        if context.cancelled.wait(read_at + seconds - time.monotonic()):
            raise RequestError("The call was cancelled while it sampled the consume rate.")
        _sample(cluster, [reading for reading in sampled if reading.wait == seconds], read_at)
    return [r if isinstance(r, Failure) else _topic_lag(cluster, r) for r in readings]


def _first_readings(
    cluster: ScopedCluster, items: Sequence[LagQuery]
) -> tuple[list[_LagReading | Failure], float]:
    topics = cluster.topics.describe_many(item.topic for item in items)
    existing = [topic for topic in topics.values() if isinstance(topic, Topic)]
    produced = cluster.lag.produce_rates(existing)
    groups: dict[str, Group | ClusterError] = {}
    unlisted: list[ClusterError] = []
    if any(not item.group and item.topic in produced for item in items):
        listing = cluster.groups.listing()
        groups, unlisted = cluster.groups.with_members(listing.groups.values()), listing.errors
    listed = list(groups)
    groups |= cluster.groups.describe_many({item.group for item in items if item.group})
    read_at = time.monotonic()
    group_offsets = cluster.groups.offsets(groups, produced)

    def on_topic(offsets: GroupOffsets, topic: str) -> GroupOffsets:
        return GroupOffsets(offsets.group, [at for at in offsets.positions if at.topic == topic])

    def reading(item: LagQuery) -> _LagReading:
        described = unwrap(topics[require("topic", item.topic)])
        topic = described.name
        if item.sample_seconds < 0:
            raise RequestError("sample_seconds must not be negative.")
        rate = unwrap(produced[topic])
        if item.group:
            offsets = on_topic(unwrap(group_offsets[item.group]), topic)
            positions = offsets.positions or [
                log_position(at, log, described)
                for at, log in cluster.topics.offset_ranges(described.addresses).items()
            ]
            return _LagReading(item, rate, [GroupOffsets(offsets.group, positions)], [])
        everyone = [group_offsets[name] for name in listed]
        found = [on_topic(s, topic) for s in everyone if isinstance(s, GroupOffsets)]
        errors = [s for s in everyone if isinstance(s, ClusterError)]
        warnings = [f"Some groups may be missing. {error}" for error in [*unlisted, *errors][:3]]
        return _LagReading(item, rate, [s for s in found if s.positions], warnings, not warnings)

    return [attempt(reading, item) for item in items], read_at


def _sample(cluster: ScopedCluster, readings: Sequence[_LagReading], read_at: float) -> None:
    groups = {s.group.name: s.group for reading in readings for s in reading.group_offsets}
    elapsed = time.monotonic() - read_at
    commits = cluster.groups.commits_of(groups.values())
    addresses = (at.address for r in readings for s in r.group_offsets for at in s.positions)
    ends = cluster.topics.end_offsets(addresses)
    history = cluster.lag.recent(groups)
    for reading in readings:
        for offsets in reading.group_offsets:
            name = offsets.group.name
            after = commits[name]
            if isinstance(after, ClusterError):
                reading.warnings.append(f"The consume rate of {name!r} is unknown. {after}")
                continue
            past = history.get(name)
            pattern = past.commit_pattern(reading.item.topic, time.time()) if past else None
            reading.rates[name] = consume_rate(offsets.positions, after.commits, elapsed, pattern)
            if (arrivals := arrival_rate(offsets.positions, ends, elapsed)) is not None:
                reading.arrivals[name] = arrivals


def _topic_lag(cluster: ScopedCluster, reading: _LagReading) -> TopicLag:
    item, group_offsets, warnings = reading.item, reading.group_offsets, reading.warnings
    only_markers = cluster.lag.marker_check(item.topic)
    shown = _most_behind(group_offsets)
    warnings += cut_notice(
        "groups (those most behind)",
        len(group_offsets),
        len(shown),
        "total_lag covers them all; list_consumer_groups with topic names the rest.",
    )
    warnings += hidden_topics_warnings([one.group.name for one in shown if one.group.hidden_topics])
    rows = sum(len(offsets.positions) for offsets in shown)
    if rows > MAX_PARTITION_ROWS:
        rows = MAX_PARTITION_ROWS // len(shown)
        warnings.append(
            f"Only each group's {counted(rows, 'worst partition')} can be shown. "
            "The totals cover them all; describe_consumer_group has the rest."
        )

    def group_on_topic(offsets: GroupOffsets) -> GroupOnTopic:
        group, positions = offsets.group, offsets.positions
        last_minute = reading.produced.last_minute.per_second
        catch_up = estimate_catch_up(
            positions,
            active=group.active,
            only_markers=only_markers(positions),
            consuming=reading.rates.get(group.name),
            produced_per_second=reading.arrivals.get(group.name, last_minute),
            now=datetime.now(UTC),
        )
        if catch_up.status in ("stalled", "not_measured") and group.has_left(item.topic):
            leftover = "No member subscribes to this topic: its commits are left over, not stuck."
            catch_up.note = f"{leftover} {catch_up.note}".strip()
        if catch_up.status == "draining" and last_minute > reading.rates[group.name].per_second:
            burst = (
                "Over the last minute more was produced than this rate clears: it may be a lull."
            )
            catch_up.note = f"{burst} {catch_up.note}".strip()
        return GroupOnTopic(
            group=group.name,
            state=group.state,
            members=group.member_count,
            lag=total_lag(positions),
            backlog=total_backlog(positions),
            partitions=[
                PartitionLag(
                    partition=at.partition, backlog=at.backlog, error=at.error, **at.offset_fields
                )
                for at in worst(positions, rows)
            ],
            **dict(catch_up),
        )

    everywhere = [position for offsets in group_offsets for position in offsets.positions]
    warnings += lag_caveats(everywhere)
    return TopicLag(
        topic=item.topic,
        total_lag=total_lag(everywhere) if everywhere or reading.complete else None,
        produce_rate=reading.produced,
        groups=[group_on_topic(offsets) for offsets in shown],
        warnings=warnings,
    )


def _most_behind(group_offsets: Sequence[GroupOffsets]) -> list[GroupOffsets]:
    ranked = sorted(group_offsets, key=lambda offsets: -(total_lag(offsets.positions) or 0))
    return sorted(ranked[:MAX_GROUPS], key=lambda offsets: offsets.group.name)

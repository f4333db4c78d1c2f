"""Merges a new reading of a group into its previous observation. It does no I/O."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from zlib import crc32

from msgspec import structs

from clusters.errors import ClusterError, NotFound
from clusters.kafka.groups import Group
from clusters.kafka.topics import Topic
from clusters.lag.group_offsets import GroupOffsets
from clusters.lag.observations import (
    REBALANCING,
    ObservedGroup,
    ObservedPartition,
    ObservedTopic,
    Rewind,
    StateTransition,
    WriteTime,
)
from clusters.lag.positions import LagPosition, known_lags
from clusters.lag.stats import interpolate

WINDOW = 20
END_SAMPLES = 60
TRANSITIONS = 10
COMMIT_GAPS = 8
STATES = ("stable", "empty", "not_ready", *REBALANCING)
# Readings closer than this would turn jitter into velocity.
_SHORTEST_STEP = 0.5
_LONGEST_STEP = 15 * 60
# Between readings this close, a change is dated well enough by the later one.
_EXACT_STEP = 60


def merge_reading(
    before: ObservedGroup | None,
    offsets: GroupOffsets,
    topics: Mapping[str, Topic | ClusterError],
    now: float,
    interval: float,
) -> ObservedGroup:
    group = offsets.group
    # A rate across a long gap between readings would be meaningless.
    resumed = before is not None and now - before.observed_at > max(_LONGEST_STEP, 3 * interval)
    state = _state_name(group.state)
    current = ObservedGroup(
        name=group.name,
        observed_at=now,
        first_seen=now,
        state=state,
        state_since=now,
        protocol_type=group.protocol_type,
        consumes=group.consumes,
        shared=group.type == "share",
        members=group.member_count,
        member_digest=crc32("\0".join(sorted(m.id for m in group.members or ())).encode()),
        missing_topics=sorted(name for name in group.topics if isinstance(topics[name], NotFound)),
    )
    earlier = {topic.name: topic for topic in before.topics} if before else {}
    for name, positions in groupby(offsets.positions, key=lambda position: position.topic):
        past = earlier.get(name)
        topic = _merge_topic(past, list(positions), topics[name], now)
        _extend_window(topic, None if resumed or not _comparable(past, topic, now) else past, now)
        topic.leftover = _is_leftover(group, topic, past, now)
        current.topics.append(topic)
    if before and not (before.error and before.state == "unknown"):
        _carry_over(current, before, interval, resumed=resumed)
    return current


def empty_observation(name: str, now: float) -> ObservedGroup:
    return ObservedGroup(
        name=name, observed_at=now, first_seen=now, state="unknown", state_since=now
    )


def with_error(before: ObservedGroup, error: ClusterError | str) -> ObservedGroup:
    """A group that could not be read keeps its last observation, with the reason."""
    return structs.replace(before, error=str(error))


def _state_name(kafka_state: str) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kafka_state).lower()
    return name if name in STATES else "unknown"


def _carry_over(
    current: ObservedGroup, before: ObservedGroup, interval: float, *, resumed: bool
) -> None:
    now = current.observed_at
    current.first_seen = before.first_seen
    current.transitions, current.member_changes = before.transitions, before.member_changes
    if current.state == before.state:
        # Two readings far apart most likely saw two different rebalances.
        if not (resumed and current.state in REBALANCING):
            current.state_since = before.state_since
            current.state_since_exact = before.state_since_exact
    else:
        current.state_since_exact = now - before.observed_at <= max(_EXACT_STEP, 3 * interval)
        change = StateTransition(now, before.state, current.state)
        current.transitions = [*before.transitions, change][-TRANSITIONS:]
        current.change_streak = before.change_streak + 1
    if current.state == before.state == "stable" and current.member_digest != before.member_digest:
        current.member_changes = [*before.member_changes, now][-TRANSITIONS:]
    if current.state == before.state == "empty":
        current.memberless_commits = before.memberless_commits
        if any(_advanced_at(partition, now) for partition in current.partitions):
            current.memberless_commits = [*before.memberless_commits, now][-TRANSITIONS:]


def _advanced_at(partition: ObservedPartition, now: float) -> bool:
    return partition.moved_at == now and not (partition.rewind and partition.rewind.at == now)


def _is_leftover(
    group: Group, topic: ObservedTopic, earlier: ObservedTopic | None, now: float
) -> bool:
    if group.state != "Stable":
        # Kafka withholds subscriptions during a classic rebalance.
        return group.active and earlier is not None and earlier.leftover
    moved_now = any(_advanced_at(partition, now) for partition in topic.partitions)
    return group.has_left(topic.name) and not moved_now


def _merge_topic(
    before: ObservedTopic | None,
    positions: Sequence[LagPosition],
    found: Topic | ClusterError,
    now: float,
) -> ObservedTopic:
    described = found if isinstance(found, Topic) else None
    topic_id = described.id if described else before.id if before else ""
    if before and _recreated(before, topic_id, positions):
        before = None
    earlier = {partition.partition: partition for partition in before.partitions} if before else {}
    partitions = [_merge_partition(earlier.get(at.partition), at, now) for at in positions]
    for partition in partitions:
        if described and partition.partition < len(described.partitions):
            replicas = described.partitions[partition.partition]
            partition.offline = replicas.offline
            if len(replicas.in_sync) < len(replicas.replicas) or partition.offline:
                in_sync = () if partition.offline else replicas.in_sync
                partition.missing_replicas = tuple(sorted({*replicas.replicas} - {*in_sync}))
    topic = ObservedTopic(name=positions[0].topic, id=topic_id, since=now, partitions=partitions)
    if before:
        topic.since, topic.retention = before.since, before.retention
        topic.commit_gaps = before.commit_gaps
        moved = [
            earlier[partition.partition] for partition in partitions if partition.moved_at == now
        ]
        # The wait for a first commit is start-up time, not a commit interval.
        waits = (partition.waited(now) for partition in moved if partition.committed is not None)
        if gap := max(waits, default=0.0):
            topic.commit_gaps = [*before.commit_gaps, gap][-COMMIT_GAPS:]
    return topic


def _recreated(before: ObservedTopic, topic_id: str, positions: Sequence[LagPosition]) -> bool:
    if before.id and topic_id != before.id:
        return True
    # Brokers before Kafka 2.8 have no topic ids, and a log can also be truncated.
    ends = {partition.partition: partition.end or 0 for partition in before.partitions}
    return any(at.end is not None and at.end < ends.get(at.partition, 0) for at in positions)


def _merge_partition(
    before: ObservedPartition | None, at: LagPosition, now: float
) -> ObservedPartition:
    partition = ObservedPartition(**structs.asdict(at))
    waiting = bool(at.unread or at.lag)
    partition.waiting_since = now if waiting else None
    if before:
        partition.moved_at, partition.rewind = before.moved_at, before.rewind
        old, new = before.committed, at.committed
        if new != old:
            partition.moved_at = now
            if old is not None and new is not None and new < old:
                partition.rewind = Rewind(now, old, new)
        elif (waiting or at.error) and before.waiting_since is not None and not before.only_markers:
            partition.waiting_since = before.waiting_since
        if new is not None and new == old:
            partition.markers_until = before.end if before.only_markers else before.markers_until
        if waiting and before.unread.start == at.unread.start:
            partition.next_record = before.next_record
            partition.written = None if before.only_markers else before.written
    if at.end is not None:
        end_samples = [*(before.end_samples if before else ()), (at.end, now)]
        partition.end_samples = _samples_since(end_samples, at.unread.start if waiting else at.end)
        partition.written = partition.written or _interpolated_write_time(partition)
    return partition


def _samples_since(end_samples: list[tuple[int, float]], offset: int) -> list[tuple[int, float]]:
    passed = sum(end <= offset for end, _ in end_samples)
    return end_samples[max(0, passed - 1) :][-END_SAMPLES:]


def _interpolated_write_time(partition: ObservedPartition) -> WriteTime | None:
    offset, end_samples = partition.unread.start, partition.end_samples
    if len(end_samples) < 2 or not end_samples[0][0] <= offset < end_samples[1][0]:
        return None
    return WriteTime(interpolate(offset + 1, end_samples[0], end_samples[1]), "end_offset_samples")


def _comparable(before: ObservedTopic | None, topic: ObservedTopic, now: float) -> bool:
    """A rewind, or a partition entering or leaving the sum, is a jump and not a velocity."""

    def shape(of: ObservedTopic) -> list[tuple[int, ...]]:
        return [
            (p.partition, p.committed is None, p.end is None, p.lag is None) for p in of.partitions
        ]

    rewound = any(p.rewind and p.rewind.at == now for p in topic.partitions)
    if before is None or before.since != topic.since:
        return False
    return not rewound and shape(before) == shape(topic)


def _extend_window(topic: ObservedTopic, before: ObservedTopic | None, now: float) -> None:
    times = before.times if before else []
    # A reading that came too soon after the one before it is only kept while it is the newest.
    too_close = len(times) > 1 and times[-1] - times[-2] < _SHORTEST_STEP
    kept = slice(-WINDOW, -1) if too_close else slice(1 - WINDOW, None)
    topic.times = [*times[kept], now]
    if lags := known_lags(topic.partitions):
        topic.lags = [*(before.lags[kept] if before else ()), sum(lags)]
    for index, partition in enumerate(topic.partitions):
        earlier = before.partitions[index] if before else None
        if partition.end is not None:
            partition.ends = [*(earlier.ends[kept] if earlier else ()), partition.end]
            if partition.committed is not None:
                commits = earlier.commits[kept] if earlier else ()
                partition.commits = [*commits, partition.committed]

"""Reads groups from Kafka, then the next record and retention wherever they are behind."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.configs import Configs, topic_configs
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.reading import first_records
from clusters.kafka.offsets import (
    EPOCH,
    TimedOffset,
    highest_timestamps,
    last_stable_offsets,
    offsets_at,
)
from clusters.kafka.records import Record
from clusters.lag.group_offsets import Groups, read_offsets
from clusters.lag.merge_readings import empty_observation, merge_reading, with_error
from clusters.lag.observations import (
    NextRecord,
    ObservedGroup,
    ObservedPartition,
    ObservedTopic,
    Retention,
    WriteTime,
)
from clusters.lag.stats import interpolate


@dataclass(frozen=True)
class ReadLimits:
    """How much may be spent on reading next records, and how old a cached answer may be."""

    records: int
    seconds: float
    cache_seconds: float


# What a cycle has no time for is left to the next, since a record that stays next is read once.
COLLECTOR_LIMITS = ReadLimits(records=50, seconds=0.5, cache_seconds=600)
ON_DEMAND_LIMITS = ReadLimits(records=200, seconds=5, cache_seconds=0)
# Past this, the age of a next record is estimated.
NEXT_RECORD_BYTES = 16 * 2**20

_Span = tuple[str, int, range]


def observe(
    connection: Connection,
    groups: Groups,
    previous: Mapping[str, ObservedGroup],
    limits: ReadLimits,
    interval: float,
) -> dict[str, ObservedGroup]:
    former = {name: {topic.name for topic in group.topics} for name, group in previous.items()}
    offsets_by_group, described = read_offsets(connection, groups, former=former)
    now = time.time()
    observed = {
        name: with_error(previous.get(name) or empty_observation(name, now), offsets)
        if isinstance(offsets, ClusterError)
        else merge_reading(previous.get(name), offsets, described, now, interval)
        for name, offsets in offsets_by_group.items()
    }
    topics = [topic for group in observed.values() if not group.error for topic in group.topics]
    waiting = [partition for topic in topics for partition in topic.partitions if partition.unread]
    _add_last_stable(connection, waiting)
    _add_next_records(connection, waiting, limits, now)
    _add_estimates(connection, [p for p in waiting if p.behind and not p.written])
    _add_retention(connection, topics, now - limits.cache_seconds, now)
    return observed


def _add_last_stable(connection: Connection, partitions: Sequence[ObservedPartition]) -> None:
    stables = last_stable_offsets(connection, (partition.address for partition in partitions))
    for partition in partitions:
        if isinstance(stable := stables[partition.address], int):
            partition.last_stable = min(stable, partition.unread.stop)
        found = partition.next_record
        if found and found.offset is None and found.searched_to != partition.last_stable:
            partition.next_record = found if found.error else None


def _add_next_records(
    connection: Connection, partitions: Sequence[ObservedPartition], limits: ReadLimits, now: float
) -> None:
    def wanted(partition: ObservedPartition) -> bool:
        found = partition.next_record
        unknown = found is None or (bool(found.error) and not limits.cache_seconds)
        # A group that is past the last stable offset reads uncommitted records, unlike this fetch.
        stable = partition.last_stable
        return unknown and stable is not None and stable >= partition.unread.start

    # Those that have waited longest may be stuck, and the smallest lags may be only markers.
    ranked = sorted(filter(wanted, partitions), key=lambda p: (-p.waited(now), len(p.unread)))
    by_span: dict[_Span, list[ObservedPartition]] = defaultdict(list)
    for partition in ranked:
        readable = range(partition.unread.start, partition.last_stable or 0)
        by_span[partition.topic, partition.partition, readable].append(partition)

    deadline, budget = time.monotonic() + limits.seconds, ByteBudget(NEXT_RECORD_BYTES)
    for topic, spans in _fetches(islice(by_span, limits.records)):
        if time.monotonic() > deadline or budget.spent:
            return
        try:
            found = first_records(connection, topic, spans, 1, budget, committed=True)
        except ClusterError as error:
            found = dict.fromkeys(spans, error)
        for number, records in found.items():
            for partition in by_span[topic, number, spans[number]]:
                _note_next_record(partition, records)


def _fetches(spans_wanted: Iterable[_Span]) -> list[tuple[str, dict[int, range]]]:
    """One fetch reads one span in each partition of a topic."""
    seen: Counter[tuple[str, int]] = Counter()
    fetches: dict[tuple[str, int], dict[int, range]] = defaultdict(dict)
    for topic, number, span in spans_wanted:
        seen[topic, number] += 1
        fetches[topic, seen[topic, number]][number] = span
    return [(topic, spans) for (topic, _), spans in fetches.items()]


def _note_next_record(partition: ObservedPartition, records: list[Record] | ClusterError) -> None:
    searched_to = partition.last_stable or 0
    if isinstance(records, OverBudget):
        return
    if isinstance(records, ClusterError):
        partition.next_record = NextRecord(searched_to, error=str(records))
        return
    partition.next_record = NextRecord(searched_to, records[0].offset if records else None)
    if records and records[0].timestamp is not None and records[0].timestamp > 0:
        partition.written = WriteTime(records[0].timestamp / 1000, "next_record")


def _add_estimates(connection: Connection, partitions: Sequence[ObservedPartition]) -> None:
    addresses = {partition.address for partition in partitions}
    firsts = offsets_at(connection, addresses, EPOCH)
    newest = highest_timestamps(connection, addresses)
    for partition in partitions:
        first, last = firsts[partition.address], newest[partition.address]
        if isinstance(first, TimedOffset) and isinstance(last, TimedOffset) and not partition.lost:
            partition.written = estimate_write_time(partition.unread.start, first, last)


def estimate_write_time(offset: int, first: TimedOffset, newest: TimedOffset) -> WriteTime | None:
    """When an offset was written, had the traffic between these two records been even."""
    if not 0 < first.timestamp_ms <= newest.timestamp_ms:
        return None
    if offset >= newest.offset:
        return WriteTime(newest.timestamp_ms / 1000, "record_timestamps")
    if offset <= first.offset:
        return WriteTime(first.timestamp_ms / 1000, "record_timestamps")
    low, high = (first.offset, first.timestamp_ms), (newest.offset, newest.timestamp_ms)
    return WriteTime(interpolate(offset, low, high) / 1000, "record_timestamps")


def _add_retention(
    connection: Connection, topics: Sequence[ObservedTopic], stale_before: float, now: float
) -> None:
    due = [
        topic
        for topic in topics
        if topic.lag and (topic.retention is None or topic.retention.read_at < stale_before)
    ]
    configs = topic_configs(connection, (topic.name for topic in due))
    policies = {name: _retention(found, now) for name, found in configs.items()}
    for topic in due:
        topic.retention = policies[topic.name]


def _retention(configs: Configs | ClusterError, now: float) -> Retention:
    if isinstance(configs, ClusterError):
        return Retention(now, error=str(configs))
    values = {key: config.value for key, config in configs.items()}
    policy = values.get("cleanup.policy", "delete")

    def limit(key: str) -> int | None:
        value = values.get(key, "")
        return int(value) if value.isdigit() and "delete" in policy else None

    return Retention(now, limit("retention.ms"), limit("retention.bytes"), "compact" in policy)

"""Turns a search's bounds into the window that it reads, fixed when it starts."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from clusters.connection import Connection
from clusters.errors import Denied, RequestError, unwrap_all
from clusters.kafka.configs import topic_config
from clusters.kafka.offsets import OffsetRange, last_stable_offsets, topic_offsets_at, topic_ranges
from clusters.kafka.topics import TopicPartition, describe_topic
from clusters.scan.cursor import SearchHistory
from clusters.scan.offsets import Offsets, Span
from clusters.scan.window import ScanWindow, choose_window


@dataclass(frozen=True)
class Bounds:
    topic: str
    partitions: list[int]
    from_offset: int | None
    to_offset: int | None
    since: datetime | None
    until: datetime | None
    committed: bool


@dataclass(frozen=True)
class ScanPlan:
    """Jobs store it, by these field names."""

    topic_id: str
    window: ScanWindow
    warnings: list[str]
    history: SearchHistory = field(default_factory=SearchHistory)


def make_plan(
    connection: Connection, bounds: Bounds, resume: Callable[[str], ScanWindow] | None
) -> ScanPlan:
    since, until, first, last = bounds.since, bounds.until, bounds.from_offset, bounds.to_offset
    topic = describe_topic(connection, bounds.topic)
    chosen = [topic.partition(number) for number in sorted(set(bounds.partitions))]
    numbers = [partition.number for partition in chosen or topic.partitions]
    ranges = topic_ranges(connection, topic.name, numbers)
    warnings = []
    if len(numbers) < len(topic.partitions):
        warnings.append(
            f"This covers {len(numbers)} of {len(topic.partitions)} partitions. It proves nothing "
            "about the others, where a producer may have put any key."
        )
    if resume:
        window = resume(topic.id)
        if window.everything - Offsets.of(Span(n, 0, log.end) for n, log in ranges.items()):
            raise RequestError("cursor reaches past the end of the topic: its log was truncated.")
        return ScanPlan(topic.id, window, warnings)

    logs = Offsets.of(Span(number, log.start, log.end) for number, log in ranges.items())
    firsts = topic_offsets_at(connection, topic.name, numbers, since) if since else None
    window = choose_window(
        logs,
        from_offset=first,
        to_offset=last,
        firsts=firsts,
        cuts=topic_offsets_at(connection, topic.name, numbers, until) if until else None,
        in_time_order=bool(until) and _stamped_by_broker(connection, topic.name),
    )
    if (since and until and since >= until) or (last is not None and (first or 0) >= last):
        window = ScanWindow()
        warnings.append("The window is empty, because its end bound is not after its start.")
    elif not window:
        cause = "no record is within its bounds" if logs else "the log holds no record"
        warnings.append(f"The window is empty, because {cause}.")
    warnings += _removed_before(ranges, first, firsts)
    if bounds.committed:
        stable = window.within(_stable_offsets(connection, topic.name, numbers))
        if hidden := window.everything.size - stable.everything.size:
            warnings.append(
                f"{hidden} offsets are in or behind an open transaction, where read_committed "
                "cannot see them. See open_transactions."
            )
        window = stable
    return ScanPlan(topic.id, window, warnings)


def _removed_before(
    ranges: Mapping[int, OffsetRange],
    from_offset: int | None,
    firsts: Mapping[int, int | None] | None,
) -> Iterator[str]:
    if from_offset is not None and any(log.start > from_offset for log in ranges.values()):
        yield "Some offsets from from_offset on had already been removed from the log."
    elif firsts and any(0 < log.start == firsts.get(n) for n, log in ranges.items()):
        yield (
            "from_timestamp is before the oldest record that some partitions still hold, so "
            "retention or a deletion may have removed part of the window."
        )


def _stable_offsets(connection: Connection, topic: str, numbers: list[int]) -> Offsets:
    found = last_stable_offsets(connection, [TopicPartition(topic, number) for number in numbers])
    return Offsets.of(Span(address.partition, 0, end) for address, end in unwrap_all(found).items())


def _stamped_by_broker(connection: Connection, topic: str) -> bool:
    # A search needs no DESCRIBE_CONFIGS: without it, assume that producers set the times.
    with suppress(Denied, KeyError):
        return topic_config(connection, topic)["message.timestamp.type"].value == "LogAppendTime"
    return False

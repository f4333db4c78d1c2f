"""Small exact reads: a range, the first or last records, and what a transaction hides.

Spans are `range`s of offsets, which must end at or before the high watermark.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal, Protocol

from confluent_kafka import Message

from clusters.connection import Connection
from clusters.errors import ClusterError, Unreachable
from clusters.kafka.answers import known
from clusters.kafka.clients import REQUEST_TIMEOUT
from clusters.kafka.offsets import last_stable_offsets
from clusters.kafka.records import Record, record_of
from clusters.kafka.scanning import RangeReader
from clusters.kafka.topics import TopicPartition

MAX_BYTES = 256 * 2**20
# Decoding takes many times a record's size.
MAX_RECORD_BYTES = 64 * 2**20
# Reading past this many records costs about as much as starting a new fetch.
_NEARBY = 2000

Transaction = Literal["aborted", "open"]
States = dict[tuple[int, int], Transaction]
Found = dict[int, list[Record] | ClusterError]


class Addressed(Protocol):
    @property
    def partition(self) -> int: ...

    @property
    def offset(self) -> int: ...


def read_range(
    connection: Connection, topic: str, partition: int, span: range
) -> tuple[list[Record], States]:
    """Every record of a span, and their `transaction_states`."""

    def read(span: range, *, committed: bool) -> list[Record]:
        found = first_records(connection, topic, {partition: span}, len(span), committed=committed)
        return known(found[partition])

    stable = _stable_offsets(connection, topic, [partition])
    visible = read(range(span.start, min(span.stop, stable[partition])), committed=True)
    # Usually every offset holds a committed record, and one read has told all.
    records = visible if len(visible) == len(span) else read(span, committed=False)
    return records, _if_hidden(_addresses(records) - _addresses(visible), stable)


def first_records(
    connection: Connection,
    topic: str,
    spans: Mapping[int, range],
    count: int | Mapping[int, int],
    *,
    committed: bool = False,
) -> Found:
    """Up to `count` records from the start of each span. A silent broker fails only its own."""
    fetched = _fetch(connection, topic, spans, _each(spans, count), committed=committed)
    return {
        number: found if isinstance(found, ClusterError) else _records(topic, found)
        for number, found in fetched.items()
    }


def _records(topic: str, messages: list[Message]) -> list[Record] | ClusterError:
    records = list(map(record_of, messages))
    for record in records:
        if record.size > MAX_RECORD_BYTES:
            return ClusterError(
                f"The record at offset {record.offset} of partition {record.partition} of topic "
                f"{topic!r} takes {record.size:,} bytes, over the limit of "
                f"{MAX_RECORD_BYTES >> 20} MiB."
            )
    return records


def _fetch(
    connection: Connection,
    topic: str,
    spans: Mapping[int, range],
    counts: Mapping[int, int],
    *,
    committed: bool,
) -> dict[int, list[Message] | ClusterError]:
    spans = {number: span if counts[number] else range(0) for number, span in spans.items()}
    kept: dict[int, list[Message]] = {number: [] for number in spans}
    size, deadline = 0, monotonic() + REQUEST_TIMEOUT
    with RangeReader(connection, topic, spans, committed=committed) as reader:
        while not reader.done and monotonic() < deadline:
            run = reader.read(_NEARBY, 0.1)
            if not run:
                continue
            number: Any = run[0].partition()
            run = run[: counts[number] - len(kept[number])]
            kept[number] += run
            if len(kept[number]) == counts[number]:
                reader.abandon(number)
            size += sum(map(len, run))
            if size > MAX_BYTES:
                raise ClusterError(
                    f"Those records take more than {MAX_BYTES >> 20} MiB. Ask for fewer."
                )
    return {
        number: found
        if len(found) == counts[number] or reader.positions[number] >= spans[number].stop
        else Unreachable(
            f"Kafka cluster {connection.name!r} did not send the records of partition {number} "
            f"of topic {topic!r} in time."
        )
        for number, found in kept.items()
    }


@dataclass
class _Tail:
    """The search for a partition's last records, which gaps can put any distance back."""

    unread: range
    wanted: int
    width: int
    # The unread span is known to hold enough, so it is halved instead of widened.
    crowded: bool = False
    records: list[Record] = field(default_factory=list)

    @property
    def window(self) -> range:
        if self.crowded:
            return self.unread[-max(len(self.unread) // 2, self.wanted) :]
        return self.unread[-self.width :]

    @property
    def limit(self) -> int:
        return self.wanted + _NEARBY

    def take(self, found: list[Record]) -> None:
        if len(found) == self.limit:
            self.unread = range(found[-self.wanted].offset, self.unread.stop)
            self.crowded = True
            return
        self.unread = range(self.unread.start, self.window.start)
        self.records[:0] = found[-self.wanted :]
        self.wanted -= min(self.wanted, len(found))
        # Twice what the density so far suggests, since records can be large.
        self.width = 2 * self.wanted * self.width // len(found) + 1 if found else self.width * 8


def last_records(
    connection: Connection, topic: str, spans: Mapping[int, range], count: int | Mapping[int, int]
) -> Found:
    """Up to `count` records from the end of each span, ascending."""
    # One more offset than records, since a transactional partition ends in a marker.
    tails = {n: _Tail(spans[n], wanted, wanted + 1) for n, wanted in _each(spans, count).items()}
    results: Found = {number: tail.records for number, tail in tails.items()}
    while tails := {n: tail for n, tail in tails.items() if tail.wanted and tail.unread}:
        windows = {number: tail.window for number, tail in tails.items()}
        limits = {number: tail.limit for number, tail in tails.items()}
        for number, found in first_records(connection, topic, windows, limits).items():
            if isinstance(found, ClusterError):
                results[number] = found
                del tails[number]
            else:
                tails[number].take(found)
    return results


def transaction_states(connection: Connection, topic: str, records: Iterable[Addressed]) -> States:
    """The records that `read_committed` consumers do not see, by partition and offset."""
    unseen: dict[int, set[int]] = defaultdict(set)
    for record in records:
        unseen[record.partition].add(record.offset)
    if not unseen:
        return {}
    stable = _stable_offsets(connection, topic, unseen)
    pending = {number: _spans_over(sorted(unseen[number]), stable[number]) for number in unseen}
    while batch := {number: spans.pop() for number, spans in pending.items() if spans}:
        fetched = _fetch(connection, topic, batch, _each(batch, _NEARBY), committed=True)
        for number, found in fetched.items():
            unseen[number].difference_update(map(Message.offset, known(found)))
    return _if_hidden(((number, at) for number in unseen for at in unseen[number]), stable)


def _spans_over(offsets: list[int], stop: int) -> list[range]:
    """Short spans that hold those of some sorted offsets that are below `stop`."""
    spans, start, end = [], 0, bisect_left(offsets, stop)
    while start < end:
        after = bisect_left(offsets, offsets[start] + _NEARBY, start, end)
        spans.append(range(offsets[start], offsets[after - 1] + 1))
        start = after
    return spans


def _addresses(records: Iterable[Addressed]) -> set[tuple[int, int]]:
    return {(record.partition, record.offset) for record in records}


def _if_hidden(addresses: Iterable[tuple[int, int]], stable: Mapping[int, int]) -> States:
    """All from the last stable offset on are in an open transaction, or waiting behind one."""
    return {
        (partition, offset): "open" if offset >= stable[partition] else "aborted"
        for partition, offset in addresses
    }


def _stable_offsets(connection: Connection, topic: str, numbers: Iterable[int]) -> dict[int, int]:
    found = last_stable_offsets(connection, [TopicPartition(topic, number) for number in numbers])
    return {address.partition: known(offset) for address, offset in found.items()}


def _each(spans: Mapping[int, range], count: int | Mapping[int, int]) -> Mapping[int, int]:
    return dict.fromkeys(spans, count) if isinstance(count, int) else count

"""The last records of partitions. Spans must end by the high watermark."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.reading import Found, first_records, per_partition
from clusters.kafka.records import Record

# Reading past this many records, or bytes, costs about as much as starting a new fetch.
_NEARBY, _NEARBY_BYTES = 2000, 2**20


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

    def has_too_many(self, found: list[Record]) -> bool:
        surplus = sum(record.size for record in found[self.wanted :])
        return len(found) == self.limit or surplus > _NEARBY_BYTES

    def take(self, found: list[Record]) -> None:
        if self.has_too_many(found) and found[-1].offset < self.window[-1]:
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
    tails = {
        n: _Tail(spans[n], wanted, wanted + 1) for n, wanted in per_partition(spans, count).items()
    }
    results: Found = {number: tail.records for number, tail in tails.items()}

    def enough(number: int, found: list[Record]) -> bool:
        return tails[number].has_too_many(found)

    while tails := {n: tail for n, tail in tails.items() if tail.wanted and tail.unread}:
        windows = {number: tail.window for number, tail in tails.items()}
        limits = {number: tail.limit for number, tail in tails.items()}
        for number, found in first_records(
            connection, topic, windows, limits, enough=enough
        ).items():
            if isinstance(found, ClusterError):
                results[number] = found
                del tails[number]
            else:
                tails[number].take(found)
    return results


def newest_records(
    connection: Connection, topic: str, spans: Mapping[int, range], size: int
) -> Found:
    """`size` records in all, from the partitions' tails. Only reading shows which are short."""
    capacity = {number: len(span) for number, span in spans.items()}
    found: Found = {}
    asked = dict.fromkeys(spans, 0)
    while more := {n: share for n, share in shares(size, capacity).items() if share > asked[n]}:
        asked |= more
        for number, records in last_records(connection, topic, spans, more).items():
            found[number] = records
            count = 0 if isinstance(records, ClusterError) else len(records)
            if count < more[number]:
                capacity[number] = count
    return dict(sorted(found.items()))


def shares(size: int, capacity: Mapping[int, int]) -> dict[int, int]:
    """Evenly, with the remainder to the lowest partitions and none above its capacity."""
    given = dict.fromkeys(sorted(capacity), 0)
    while roomy := [number for number in given if given[number] < capacity[number]][:size]:
        for number in roomy:
            given[number] += 1
        size -= len(roomy)
    return given

"""The last records of partitions. Spans must end by the high watermark."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.reading import Found, first_records, per_partition
from clusters.kafka.records import Record

# Reading past this many records, or bytes, costs about as much as starting a new fetch.
_SKIP_RECORDS, _SKIP_BYTES = 2000, 2**20
# A fetch goes forwards, so large records are read in windows of about this size, newest first.
_WINDOW_BYTES = 4 * 2**20


@dataclass
class _Tail:
    """The search for a partition's last records, which gaps can put any distance back."""

    unread: range
    wanted: int
    width: int
    # The unread span is known to hold enough, so it is halved instead of widened.
    halving: bool = False
    records: list[Record] = field(default_factory=list)

    @property
    def window(self) -> range:
        if self.halving:
            return self.unread[-max(len(self.unread) // 2, self.wanted) :]
        return self.unread[-self.width :]

    @property
    def limit(self) -> int:
        return self.wanted + _SKIP_RECORDS

    def has_too_many(self, found: list[Record]) -> bool:
        surplus = sum(record.size for record in found[self.wanted :])
        return len(found) == self.limit or surplus > _SKIP_BYTES

    def take(self, found: list[Record]) -> None:
        if self.has_too_many(found) and found[-1].offset < self.window[-1]:
            self.unread = range(found[-self.wanted].offset, self.unread.stop)
            self.halving = True
            return
        self.unread = range(self.unread.start, self.window.start)
        self.records[:0] = found[-self.wanted :]
        self.wanted -= min(self.wanted, len(found))
        # Twice what the density so far suggests, since records can be large.
        self.width = 2 * self.wanted * self.width // len(found) + 1 if found else self._wider

    @property
    def _wider(self) -> int:
        """Slowly at first: one empty offset is a marker, and large records may precede it."""
        return self.width * min(self.width + 1, 8)


def last_records(
    connection: Connection,
    topic: str,
    spans: Mapping[int, range],
    count: int | Mapping[int, int],
    budget: ByteBudget | None = None,
) -> Found:
    """Up to `count` records from the end of each span, ascending.

    If the budget is spent first, a partition has fewer of its last records, or `OverBudget`.
    """
    budget = budget or ByteBudget()
    # One more offset than records, since a transactional partition ends in a marker.
    tails = {
        n: _Tail(spans[n], wanted, wanted + 1) for n, wanted in per_partition(spans, count).items()
    }
    results: Found = {number: tail.records for number, tail in tails.items()}
    largest = 1

    def enough(number: int, found: list[Record]) -> bool:
        nonlocal largest
        largest = max(largest, found[-1].size)
        return tails[number].has_too_many(found)

    # The first round guesses that records are small, and is given up early if they are not.
    allowed = budget.part(_WINDOW_BYTES)
    while tails := {n: tail for n, tail in tails.items() if tail.wanted and tail.unread}:
        windows = {number: tail.window for number, tail in tails.items()}
        limits = {number: tail.limit for number, tail in tails.items()}
        read = first_records(connection, topic, windows, limits, allowed, enough=enough)
        for number, found in read.items():
            tail = tails[number]
            if isinstance(found, list):
                tail.take(found)
            elif not isinstance(found, OverBudget):
                results[number] = found
                del tails[number]
            elif budget.spent:
                results[number] = tail.records or found
                del tails[number]
            if found:
                tail.width = min(tail.width, _WINDOW_BYTES // largest or 1)
        allowed = budget
    return results


def newest_records(
    connection: Connection,
    topic: str,
    spans: Mapping[int, range],
    size: int,
    budget: ByteBudget | None = None,
) -> Found:
    """`size` records in all, from the partitions' tails. Only reading shows which are short.

    A partition that gives neither a record nor an error is left out.
    """
    budget = budget or ByteBudget()
    capacity = {number: len(span) for number, span in spans.items()}
    taken: dict[int, list[Record]] = {number: [] for number in spans}
    failures: dict[int, ClusterError] = {}
    while more := {
        number: missing
        for number, share in shares(size, capacity).items()
        if (missing := share - len(taken[number])) > 0
    }:
        earlier = {
            n: range(spans[n].start, taken[n][0].offset) if taken[n] else spans[n] for n in more
        }
        for number, found in last_records(connection, topic, earlier, more, budget).items():
            if isinstance(found, ClusterError):
                failures[number], found = found, []
            taken[number][:0] = found
            if len(found) < more[number]:
                capacity[number] = len(taken[number])
        if budget.spent:
            break
    return {n: taken[n] or failures[n] for n in sorted(spans) if taken[n] or n in failures}


def shares(size: int, capacity: Mapping[int, int]) -> dict[int, int]:
    """Evenly, with the remainder to the lowest partitions and none above its capacity."""
    given = dict.fromkeys(sorted(capacity), 0)
    while unfilled := [number for number in given if given[number] < capacity[number]][:size]:
        for number in unfilled:
            given[number] += 1
        size -= len(unfilled)
    return given

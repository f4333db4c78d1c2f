"""Decides what a search reads next, and when it stops.

A search goes in rounds, each of which advances every partition from the end that the direction
names. A round depends only on what earlier rounds found, never on how its reading was shared out,
so the number of readers cannot change a result.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from clusters.scan.offsets import Offsets, Span
from clusters.scan.result import MatchSelection, RecordPosition, ScanResult
from clusters.scan.window import ScanWindow

FIRST_ROUND = 1000
LARGEST_ROUND = 4_000_000
GROWTH = 3
# Added to an estimate of how far to read, since reading too little costs another round.
MARGIN = 1.25
NOTHING = Offsets()


class Stop(StrEnum):
    RANGE_EXHAUSTED = "range_exhausted"
    MAX_MATCHES = "max_matches"
    MAX_SCANNED = "max_scanned"
    TIMEOUT = "timeout"
    REGISTRY_UNAVAILABLE = "registry_unavailable"
    RECORDS_REMOVED = "records_removed"


class Slice(NamedTuple):
    span: Span
    # Set if the span has more offsets than the scan limit has records to spare. If it proves to
    # hold more records than this, it is left unread.
    max_records: int | None = None


class Round(NamedTuple):
    slices: list[Slice]
    backwards: bool


@dataclass(frozen=True)
class ScanOutcome:
    result: ScanResult
    stop: Stop
    # What a later search must read to find every match that this one did not deliver.
    left: ScanWindow
    # The scan limit came before a match that outranks the kept ones could be ruled out.
    may_miss_matches: bool = False
    # What the last round had yet to read when time ran out.
    timed_out: Offsets = NOTHING
    # Why Kafka did not serve that, if it said.
    delay: str = ""
    # The scan ended with the script stopped in the middle of a record.
    interrupted: bool = False


def search(
    window: ScanWindow,
    selection: MatchSelection,
    max_scanned: int,
    read: Callable[[Round], ScanResult],
    earlier: ScanResult | None = None,
) -> ScanOutcome:
    """Read rounds until a limit is met. `read` returns early if time runs out."""
    found = earlier or ScanResult()
    found.trim(selection, NOTHING)
    main = _RoundPlanner(selection, backwards=selection.newest_first)
    # Late records are most likely just past the end time, whichever way the search goes.
    late = _RoundPlanner(selection, backwards=False)
    while True:
        todo = window.main - found.covered
        full = selection.stop_when_full and len(found.kept) >= selection.keep
        if full:
            kept = [match.position for match in found.kept]
            rounds, todo = main, main.could_rank_higher(todo, kept)
        else:
            rounds, todo = (main, todo) if todo else (late, window.late - found.covered)
        budget = max_scanned - found.scanned_count
        if found.needs_retry or not todo or budget <= 0:
            limit = Stop.MAX_MATCHES if full else Stop.MAX_SCANNED
            return _outcome(window, selection, found, limit, may_miss_matches=full and bool(todo))

        planned = rounds.next_round(todo, budget)
        latest = read(planned)
        found.add(latest, selection)
        found.trim(selection, NOTHING)
        spans = (span for span, _ in planned.slices if span.partition not in latest.over_limit)
        if timed_out := Offsets.of(spans) - latest.covered:
            return _outcome(window, selection, found, Stop.TIMEOUT, timed_out=timed_out)
        rounds.update(latest)
        rounds.limit_round_size(latest, found)


def _outcome(
    window: ScanWindow,
    selection: MatchSelection,
    found: ScanResult,
    limit: Stop,
    *,
    may_miss_matches: bool = False,
    timed_out: Offsets = NOTHING,
) -> ScanOutcome:
    again = found.needs_retry
    if selection.stop_when_full:
        delivered = Offsets.of(match.position.span for match in found.kept)
        again = (again | found.dropped) - delivered
    left = window.within((window.everything - found.covered) | (again - found.removed))
    if found.needs_retry:
        stop = Stop.REGISTRY_UNAVAILABLE
    elif left:
        stop = limit
    else:
        stop = Stop.RECORDS_REMOVED if found.removed else Stop.RANGE_EXHAUSTED
    return ScanOutcome(found, stop, left, may_miss_matches, timed_out)


@dataclass
class _Density:
    """How many offsets a partition takes to yield a record: more than one after compaction."""

    offsets: int = 1
    # A longer slice passed its record limit, so an empty one must not lengthen the next.
    overshot: bool = False

    def update(self, offsets: int, records: int, *, over_limit: bool) -> None:
        if over_limit:
            self.offsets, self.overshot = max(1, self.offsets // 4), True
        elif records:
            self.offsets, self.overshot = max(1, offsets // (2 * records)), False
        elif not self.overshot:
            self.offsets *= 16


class _RoundPlanner:
    def __init__(self, selection: MatchSelection, *, backwards: bool) -> None:
        self._selection, self._backwards = selection, backwards
        self._size = (
            max(FIRST_ROUND, 2 * selection.keep) if selection.stop_when_full else LARGEST_ROUND
        )
        self._densities: dict[int, _Density] = defaultdict(_Density)
        self._last_read: dict[int, RecordPosition] = {}

    def could_rank_higher(self, todo: Offsets, kept: list[RecordPosition]) -> Offsets:
        """The partitions whose unread records could still outrank a kept match."""
        worst_kept = max(map(self._selection.rank, kept))
        todo -= self._selection.from_first(Offsets((kept[-1].span,)))
        return Offsets.of(span for span in todo if self._last_rank(span.partition) < worst_kept)

    def next_round(self, todo: Offsets, budget: int) -> Round:
        partitions = todo.by_partition()
        share = -(-self._size // len(partitions))
        allowance = budget if todo.size <= budget else -(-budget // len(partitions))
        slices: list[Slice] = []
        for partition in sorted(partitions, key=self._last_rank):
            if not (records := min(allowance, budget)):
                break
            offsets = min(share, records) * self._densities[partition].offsets
            spans = list(self._leading(partitions[partition], offsets))
            offsets = sum(span.size for span in spans)
            slices += [Slice(spans[0], records)] if offsets > records else map(Slice, spans)
            budget -= min(offsets, records)
        self._size = min(self._size * GROWTH, LARGEST_ROUND)
        return Round(slices, self._backwards)

    def update(self, latest: ScanResult) -> None:
        self._last_read |= latest.last_read
        covered = latest.covered.by_partition()
        for partition in covered.keys() | latest.over_limit:
            self._densities[partition].update(
                sum(span.size for span in covered.get(partition, [])),
                latest.scanned.get(partition, 0),
                over_limit=partition in latest.over_limit,
            )

    def limit_round_size(self, latest: ScanResult, found: ScanResult) -> None:
        """While matches keep coming, read only as far as the rest are likely to be."""
        missing = self._selection.keep - len(found.kept)
        if self._selection.stop_when_full and missing > 0 and latest.match_count:
            likely = MARGIN * (missing + 1) * latest.scanned_count / latest.match_count
            self._size = min(self._size, max(FIRST_ROUND, int(likely)))

    def _last_rank(self, partition: int) -> tuple[int, ...]:
        """The rank of the last record read, which ranks before all others while there is none."""
        last_read = self._last_read.get(partition)
        return self._selection.rank(last_read) if last_read else ()

    def _leading(self, spans: list[Span], offsets: int) -> Iterator[Span]:
        for span in reversed(spans) if self._backwards else spans:
            if offsets <= 0:
                return
            yield span.split(offsets, backwards=self._backwards)[0]
            offsets -= span.size

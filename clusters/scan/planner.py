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

from clusters.scan.findings import Findings, Goal, Stamp
from clusters.scan.offsets import Offsets, Span
from clusters.scan.window import Window

FIRST_ROUND = 1000
LARGEST_ROUND = 4_000_000
GROWTH = 3
# Of a guess at how far to read. Falling short costs a round.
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
    most: int | None = None


class Round(NamedTuple):
    slices: list[Slice]
    backwards: bool


@dataclass(frozen=True)
class Outcome:
    findings: Findings
    stop: Stop
    # What a later search must read to find every match that this one did not deliver.
    left: Window
    # The scan limit came before a match that outranks the kept ones could be ruled out.
    contested: bool = False
    # What the last round had yet to read when time ran out.
    overdue: Offsets = NOTHING
    # Why Kafka did not serve that, if it said.
    delay: str = ""


def search(
    window: Window,
    goal: Goal,
    max_scanned: int,
    read: Callable[[Round], Findings],
    earlier: Findings | None = None,
) -> Outcome:
    """Read rounds until a limit is met. `read` returns early if time runs out."""
    found = earlier or Findings()
    found.trim(goal, NOTHING)
    main = _Sweep(goal, backwards=goal.newest_first)
    # Late records are most likely just past the cut, whichever way the search goes.
    late = _Sweep(goal, backwards=False)
    while True:
        todo = window.main - found.settled
        full = goal.stop_when_full and len(found.kept) >= goal.keep
        if full:
            sweep, todo = main, main.contenders(todo, [match.stamp for match in found.kept])
        else:
            sweep, todo = (main, todo) if todo else (late, window.late - found.settled)
        budget = max_scanned - found.scanned_count
        if found.unsure or not todo or budget <= 0:
            limit = Stop.MAX_MATCHES if full else Stop.MAX_SCANNED
            return _outcome(window, goal, found, limit, contested=full and bool(todo))

        planned = sweep.next_round(todo, budget)
        latest = read(planned)
        found.add(latest, goal)
        found.trim(goal, NOTHING)
        spans = (span for span, _ in planned.slices if span.partition not in latest.crowded)
        if overdue := Offsets.of(spans) - latest.settled:
            return _outcome(window, goal, found, Stop.TIMEOUT, overdue=overdue)
        sweep.learn(latest)
        sweep.ease_off(latest, found)


def _outcome(
    window: Window,
    goal: Goal,
    found: Findings,
    limit: Stop,
    *,
    contested: bool = False,
    overdue: Offsets = NOTHING,
) -> Outcome:
    again = found.unsure
    if goal.stop_when_full:
        delivered = Offsets.of(match.stamp.span for match in found.kept)
        again = (again | found.passed_over) - delivered
    left = window.within((window.everything - found.settled) | (again - found.removed))
    if found.unsure:
        stop = Stop.REGISTRY_UNAVAILABLE
    elif left:
        stop = limit
    else:
        stop = Stop.RECORDS_REMOVED if found.removed else Stop.RANGE_EXHAUSTED
    return Outcome(found, stop, left, contested, overdue)


@dataclass
class _Stride:
    """How many offsets a partition takes to yield a record: more than one after compaction."""

    offsets: int = 1
    # A longer stride overshot, so records are near, and an empty slice is no reason to hurry.
    overshot: bool = False

    def learn(self, offsets: int, records: int, *, crowded: bool) -> None:
        if crowded:
            self.offsets, self.overshot = max(1, self.offsets // 4), True
        elif records:
            self.offsets, self.overshot = max(1, offsets // (2 * records)), False
        elif not self.overshot:
            self.offsets *= 16


class _Sweep:
    def __init__(self, goal: Goal, *, backwards: bool) -> None:
        self._goal, self._backwards = goal, backwards
        self._size = max(FIRST_ROUND, 2 * goal.keep) if goal.stop_when_full else LARGEST_ROUND
        self._strides: dict[int, _Stride] = defaultdict(_Stride)
        self._reached: dict[int, Stamp] = {}

    def contenders(self, todo: Offsets, kept: list[Stamp]) -> Offsets:
        """The partitions whose unread records could still outrank a kept match."""
        bar = max(map(self._goal.rank, kept))
        todo -= self._goal.onwards(Offsets((kept[-1].span,)))
        return Offsets.of(span for span in todo if self._progress(span.partition) < bar)

    def next_round(self, todo: Offsets, budget: int) -> Round:
        partitions = todo.by_partition()
        share = -(-self._size // len(partitions))
        allowance = budget if todo.size <= budget else -(-budget // len(partitions))
        slices: list[Slice] = []
        for partition in sorted(partitions, key=self._progress):
            if not (records := min(allowance, budget)):
                break
            offsets = min(share, records) * self._strides[partition].offsets
            spans = list(self._leading(partitions[partition], offsets))
            offsets = sum(span.size for span in spans)
            slices += [Slice(spans[0], records)] if offsets > records else map(Slice, spans)
            budget -= min(offsets, records)
        self._size = min(self._size * GROWTH, LARGEST_ROUND)
        return Round(slices, self._backwards)

    def learn(self, latest: Findings) -> None:
        self._reached |= latest.reached
        settled = latest.settled.by_partition()
        for partition in settled.keys() | latest.crowded:
            self._strides[partition].learn(
                sum(span.size for span in settled.get(partition, [])),
                latest.scanned.get(partition, 0),
                crowded=partition in latest.crowded,
            )

    def ease_off(self, latest: Findings, found: Findings) -> None:
        """While matches keep coming, read only as far as the rest are likely to be."""
        missing = self._goal.keep - len(found.kept)
        if self._goal.stop_when_full and missing > 0 and latest.match_count:
            likely = MARGIN * (missing + 1) * latest.scanned_count / latest.match_count
            self._size = min(self._size, max(FIRST_ROUND, int(likely)))

    def _progress(self, partition: int) -> tuple[int, ...]:
        """The rank of the last record read, which ranks before all others while there is none."""
        reached = self._reached.get(partition)
        return self._goal.rank(reached) if reached else ()

    def _leading(self, spans: list[Span], offsets: int) -> Iterator[Span]:
        for span in reversed(spans) if self._backwards else spans:
            if offsets <= 0:
                return
            yield span.split(offsets, backwards=self._backwards)[0]
            offsets -= span.size

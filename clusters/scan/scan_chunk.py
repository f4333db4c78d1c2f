"""The hot loop: reads one portion of a round and judges it. This runs in a scan process."""

import time
from collections.abc import Callable

from clusters.kafka.fetch.range_reader import RangeReader
from clusters.kafka.records import RecordRun
from clusters.scan.filtering import Judge
from clusters.scan.findings import Findings
from clusters.scan.offsets import Offsets, Span
from clusters.scan.planner import Slice
from clusters.scan.query import Block, Query, Report

# Large enough to repay a call into V8, and small enough to stay near the CPU's cache.
BATCH = 4000
FETCH_WAIT = 0.05
# A portion that turns out slow hands back the rest, so that others get their turn.
TURN_SECONDS = 2.0
SILENCE_SECONDS = 15.0
# Lets an ordinary script finish its batch, so that only a slow one counts as interrupted.
SCRIPT_GRACE_SECONDS = 0.3

_judges: list[Judge] = []


def read_portion(
    query: Query, slices: list[Slice], deadline: float, send: Callable[[Block], None]
) -> Report:
    judge, began, cpu_began = _judge_for(query), time.monotonic(), time.process_time()
    portion = _Portion(query, slices)
    until = min(deadline, began + SILENCE_SECONDS)
    while not (portion.reader.done or portion.cuts) and time.monotonic() < until:
        if runs := portion.next_runs():
            until = min(until, began + TURN_SECONDS)
            for judged in judge.judge(runs, deadline + SCRIPT_GRACE_SECONDS, send):
                portion.add(*judged)
            # So that the next batch reuses this one's memory.
            del runs
    if portion.cuts:
        _judges.pop().close()
    # Waiting counts for less than working, or a busy machine would get wastefully small portions.
    seconds = max(time.process_time() - cpu_began, (time.monotonic() - began) / 3)
    delays = {partition: str(cause) for partition, cause in portion.reader.delays.items()}
    return Report(portion.findings(), seconds, judge.interrupted, delays)


class _Portion:
    """Keeps partitions apart until the end, since a crowded one counts for nothing."""

    def __init__(self, query: Query, slices: list[Slice]) -> None:
        self._goal = query.goal
        self._ranges = {span.partition: range(span.start, span.end) for span, _ in slices}
        self._spare = {span.partition: most for span, most in slices if most is not None}
        self._found = {partition: Findings() for partition in self._ranges}
        self.reader = RangeReader(
            query.connection, query.topic, self._ranges, committed=query.committed
        )
        # Where the deadline stopped the script, by partition.
        self.cuts: dict[int, int] = {}

    def next_runs(self) -> list[RecordRun]:
        runs = self.reader.read(BATCH, FETCH_WAIT)
        for failure in self.reader.failures.values():
            raise failure
        for run in runs:
            if (partition := run.partition) in self._spare:
                self._spare[partition] -= len(run.records)
                if self._spare[partition] < 0:
                    self.reader.abandon(partition)
                    self._found.pop(partition, None)
        return [run for run in runs if run.partition in self._found]

    def add(self, partition: int, found: Findings, cut: int | None) -> None:
        if partition not in self.cuts:
            self._found[partition].add(found, self._goal)
        if cut is not None:
            self.cuts.setdefault(partition, cut)

    def findings(self) -> Findings:
        total = Findings(crowded=self._ranges.keys() - self._found.keys())
        for found in self._found.values():
            total.add(found, self._goal)
        ends = self.reader.positions | self.cuts
        covered = Offsets.of(Span(at, self._ranges[at].start, ends[at]) for at in self._found)
        gone = Offsets.of(
            Span(partition, removed.start, removed.stop)
            for partition, ranges in self.reader.removed.items()
            for removed in ranges
        )
        total.read, total.removed = covered - gone, covered & gone
        return total


def _judge_for(query: Query) -> Judge:
    if _judges and _judges[0].query.call != query.call:
        _judges.pop().close()
    if not _judges:
        _judges.append(Judge(query))
    return _judges[0]

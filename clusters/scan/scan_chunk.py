"""The hot loop: reads and filters one chunk of a round. This runs in a scan process."""

import time
from collections.abc import Callable

from clusters.kafka.fetch.range_reader import RangeReader
from clusters.kafka.records import RecordRun
from clusters.scan.filtering import RecordFilter
from clusters.scan.offsets import Offsets, Span
from clusters.scan.planner import Slice
from clusters.scan.query import ChunkResult, ExportBlock, ScanQuery, ScanSource
from clusters.scan.result import ScanResult

# Large enough to amortize a call into V8, and small enough to stay near the CPU's cache.
BATCH = 4000
FETCH_WAIT = 0.05
# A slow chunk leaves its rest unread, so that other scans get the process.
TURN_SECONDS = 2.0
NO_RECORDS_SECONDS = 15.0
# Lets an ordinary script finish its batch, so that only a slow one counts as interrupted.
SCRIPT_GRACE_SECONDS = 0.3

_filters: list[RecordFilter] = []


def scan_chunk(
    send: Callable[[ExportBlock], None],
    source: ScanSource,
    query: ScanQuery,
    slices: list[Slice],
    deadline: float,
) -> ChunkResult:
    record_filter = _filter_for(source, query)
    began, cpu_began = time.monotonic(), time.process_time()
    chunk = _Chunk(source, query, slices)
    until = min(deadline, began + NO_RECORDS_SECONDS)
    while not (chunk.reader.done or chunk.stopped_at) and time.monotonic() < until:
        if runs := chunk.next_runs():
            until = min(until, began + TURN_SECONDS)
            for evaluated in record_filter.evaluate(runs, deadline + SCRIPT_GRACE_SECONDS, send):
                chunk.add(*evaluated)
            # So that the next batch reuses this one's memory.
            del runs
    if chunk.stopped_at:
        _filters.pop().close()
    # Waiting counts for less than working, or a busy machine would get wastefully small chunks.
    seconds = max(time.process_time() - cpu_began, (time.monotonic() - began) / 3)
    delays = {partition: str(cause) for partition, cause in chunk.reader.delays.items()}
    return ChunkResult(chunk.result(), seconds, record_filter.interrupted, delays)


class _Chunk:
    """Keeps partitions apart until the end, since one that passes its record limit is dropped."""

    def __init__(self, source: ScanSource, query: ScanQuery, slices: list[Slice]) -> None:
        self._selection = query.selection
        self._ranges = {span.partition: range(span.start, span.end) for span, _ in slices}
        self._spare = {span.partition: limit for span, limit in slices if limit is not None}
        self._found = {partition: ScanResult() for partition in self._ranges}
        self.reader = RangeReader(
            source.connection, query.topic, self._ranges, committed=query.committed
        )
        # Where the deadline stopped the script, by partition.
        self.stopped_at: dict[int, int] = {}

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

    def add(self, partition: int, found: ScanResult, stopped_at: int | None) -> None:
        if partition not in self.stopped_at:
            self._found[partition].add(found, self._selection)
        if stopped_at is not None:
            self.stopped_at.setdefault(partition, stopped_at)

    def result(self) -> ScanResult:
        total = ScanResult(over_limit=self._ranges.keys() - self._found.keys())
        for found in self._found.values():
            total.add(found, self._selection)
        ends = self.reader.positions | self.stopped_at
        covered = Offsets.of(Span(at, self._ranges[at].start, ends[at]) for at in self._found)
        gone = Offsets.of(
            Span(partition, removed.start, removed.stop)
            for partition, ranges in self.reader.removed.items()
            for removed in ranges
        )
        total.read, total.removed = covered - gone, covered & gone
        return total


def _filter_for(source: ScanSource, query: ScanQuery) -> RecordFilter:
    if _filters and _filters[0].query.call != query.call:
        _filters.pop().close()
    if not _filters:
        _filters.append(RecordFilter(source, query))
    return _filters[0]

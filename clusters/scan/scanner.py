"""Reads a search's rounds with scan processes, and gathers what they find."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from clusters.scan import tasks
from clusters.scan.export_buffer import ExportBuffer
from clusters.scan.offsets import Offsets
from clusters.scan.planner import Round, ScanOutcome, search
from clusters.scan.pool import CORES
from clusters.scan.process_group import ProcessGroup, ProcessTask, process_group
from clusters.scan.query import ChunkResult, ScanQuery, ScanSource
from clusters.scan.result import ScanResult
from clusters.scan.slice_queue import SliceQueue
from clusters.scan.window import ScanWindow

FIRST_CHUNK = 10_000
# Long enough to amortize the start of a read, and short enough to share the processes.
CHUNK_SECONDS = 0.5
SHORTEST_CHUNK_SECONDS = 0.05
# A scan that covers no offset for this long has timed out, whatever its deadline.
NO_PROGRESS_SECONDS = 60


class ScanOptions(NamedTuple):
    user: str
    # A `time.monotonic()`.
    deadline: float
    # Gets the number of offsets covered so far, several times a second. It may raise to cancel.
    on_progress: Callable[[int], None]
    max_scanned: int
    # The most processes at once; 0 is one for each core.
    parallelism: int


@dataclass
class Scanner:
    source: ScanSource
    query: ScanQuery
    options: ScanOptions
    export_buffer: ExportBuffer | None

    _interrupted: bool = False
    _delays: dict[int, str | None] = field(default_factory=dict)
    _covered: int = 0
    _offsets_per_second: float = 0
    _last_progress: float = field(default_factory=time.monotonic)

    def run(self, window: ScanWindow, earlier: ScanResult | None) -> ScanOutcome:
        options = self.options
        with process_group(options.user, lambda: options.on_progress(self._covered)) as processes:
            if not window:
                processes.run(ProcessTask(tasks.check, (self.query.scripts,), self._until))
            read = partial(self._read, processes)
            outcome = search(window, self.query.selection, options.max_scanned, read, earlier)
        delays = (self._delays.get(span.partition) for span in outcome.timed_out)
        return replace(outcome, delay=next(filter(None, delays), ""), interrupted=self._interrupted)

    @property
    def _until(self) -> float:
        return min(self.options.deadline, self._last_progress + NO_PROGRESS_SECONDS)

    @property
    def _max_processes(self) -> int:
        # A script gets more than one process only once it has shown that it ends.
        return min(self.options.parallelism or CORES, CORES) if self._offsets_per_second else 1

    def _read(self, processes: ProcessGroup, planned: Round) -> ScanResult:
        queue = SliceQueue(planned.slices, backwards=planned.backwards)
        found, selection = ScanResult(), self.query.selection
        wanted = Offsets.of(span for span, _ in planned.slices)
        while True:
            while queue and len(processes) < self._max_processes and not found.needs_retry:
                in_time = time.monotonic() < self._until
                if not (in_time and processes.start(lambda: self._next_task(queue), self._until)):
                    break
            if not processes:
                break
            for task in processes.finished():
                found.add(self._collect(task, queue), selection)
                if found.kept:
                    found.trim(selection, wanted - found.covered)
        self._interrupted = self._interrupted and bool(queue)
        found.script_errors += self._interrupted
        return found

    def _next_task(self, queue: SliceQueue) -> ProcessTask:
        size: float = FIRST_CHUNK
        if rate := self._offsets_per_second:
            # Chunks shrink towards the end of a round, so that the processes finish together.
            fair = max(queue.size / self._max_processes, rate * SHORTEST_CHUNK_SECONDS)
            size = min(rate * CHUNK_SECONDS, fair)
        arguments = (self.source, self.query, queue.take(int(size) + 1), self._until)
        task = ProcessTask(tasks.scan, arguments, self._until)
        if self.export_buffer:
            task.keep = self.export_buffer.write
        return task

    def _collect(self, task: ProcessTask, queue: SliceQueue) -> ScanResult:
        found, seconds, self._interrupted, delays = task.result or ChunkResult(
            ScanResult(), 0, False, {}
        )
        *_, chunk, _ = task.arguments
        self._delays |= {span.partition: delays.get(span.partition) for span, _ in chunk}
        wanted = (piece for piece in chunk if piece.span.partition not in found.over_limit)
        queue.put_back(wanted, found.covered, found.scanned)
        if self.export_buffer and task.result:
            self.export_buffer.accept(
                block for block in task.parts if block.partition not in found.over_limit
            )
        if covered := found.covered.size:
            self._covered += covered
            self._offsets_per_second = covered / seconds
            self._last_progress = time.monotonic()
        return found

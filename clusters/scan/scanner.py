"""Reads a search's rounds with scan processes, and gathers what they find."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from clusters.scan import tasks
from clusters.scan.backlog import Backlog
from clusters.scan.export_buffer import ExportBuffer
from clusters.scan.findings import Findings
from clusters.scan.offsets import Offsets
from clusters.scan.planner import Outcome, Round, search
from clusters.scan.pool import CORES
from clusters.scan.process_group import ProcessGroup, Task, acquire
from clusters.scan.query import Query, Report
from clusters.scan.window import Window

FIRST_PORTION = 10_000
# Long enough to repay the start of a read, and short enough to share the processes out.
PORTION_SECONDS = 0.5
SHORTEST_PORTION_SECONDS = 0.05
# A scan that covers no offset for this long has timed out, whatever its deadline.
PATIENCE_SECONDS = 60.0


@dataclass
class Scanner:
    user: str
    query: Query
    # A `time.monotonic()`.
    deadline: float
    # Gets the number of offsets covered so far, several times a second. It may raise to cancel.
    on_progress: Callable[[int], None]
    # The most processes at once; 0 is one for each core.
    parallelism: int = 0
    spool: ExportBuffer | None = None

    # Whether the last thing to happen was the deadline stopping the script.
    interrupted: bool = field(default=False, init=False)
    _delays: dict[int, str | None] = field(default_factory=dict, init=False)
    _covered: int = field(default=0, init=False)
    _offsets_per_second: float = field(default=0, init=False)
    _last_progress: float = field(default_factory=time.monotonic, init=False)

    def run(self, window: Window, max_scanned: int, earlier: Findings | None = None) -> Outcome:
        with acquire(self.user, lambda: self.on_progress(self._covered)) as crew:
            if not window:
                crew.run(Task(tasks.check, (self.query.scripts,), self._until))
            goal = self.query.goal
            outcome = search(window, goal, max_scanned, lambda r: self._read(crew, r), earlier)
        delays = (self._delays.get(span.partition) for span in outcome.overdue)
        return replace(outcome, delay=next(filter(None, delays), ""))

    @property
    def _until(self) -> float:
        return min(self.deadline, self._last_progress + PATIENCE_SECONDS)

    @property
    def _width(self) -> int:
        # A script gets more than one process only once it has shown that it ends.
        return min(self.parallelism or CORES, CORES) if self._offsets_per_second else 1

    def _read(self, crew: ProcessGroup, planned: Round) -> Findings:
        backlog = Backlog(planned.slices, backwards=planned.backwards)
        found, goal = Findings(), self.query.goal
        wanted = Offsets.of(span for span, _ in planned.slices)
        while True:
            while backlog and len(crew) < self._width and not found.unsure:
                in_time = time.monotonic() < self._until
                if not (in_time and crew.start(lambda: self._next_task(backlog), self._until)):
                    break
            if not crew:
                break
            for task in crew.finished():
                found.add(self._conclude(task, backlog), goal)
                if found.kept:
                    found.trim(goal, wanted - found.settled)
        self.interrupted = self.interrupted and bool(backlog)
        found.script_errors += self.interrupted
        return found

    def _next_task(self, backlog: Backlog) -> Task:
        size: float = FIRST_PORTION
        if rate := self._offsets_per_second:
            # Portions shrink towards the end of a round, so that the processes finish together.
            fair = max(backlog.size / self._width, rate * SHORTEST_PORTION_SECONDS)
            size = min(rate * PORTION_SECONDS, fair)
        task = Task(tasks.scan, (self.query, backlog.take(int(size) + 1), self._until), self._until)
        if self.spool:
            task.keep = self.spool.write
        return task

    def _conclude(self, task: Task, backlog: Backlog) -> Findings:
        found, seconds, self.interrupted, delays = task.result or Report(Findings(), 0, False, {})
        _, portion, _ = task.arguments
        self._delays |= {span.partition: delays.get(span.partition) for span, _ in portion}
        wanted = (piece for piece in portion if piece.span.partition not in found.crowded)
        backlog.put_back(wanted, found.settled, found.scanned)
        if self.spool and task.result:
            self.spool.accept(block for block in task.parts if block.partition not in found.crowded)
        if covered := found.settled.size:
            self._covered += covered
            self._offsets_per_second = covered / seconds
            self._last_progress = time.monotonic()
        return found

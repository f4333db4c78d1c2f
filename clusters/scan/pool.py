"""The scan processes of this server process, each acquired for one short task at a time."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe

import psutil

from clusters.child_processes import spawn
from clusters.errors import RequestError

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MEMORY_CAP_MB = 1024
# If no process has come free for this long, they are held by slow scripts or slow brokers
# rather than short of CPU, and one more will help.
HELD_SECONDS = 0.3
REFUSE_AFTER_SECONDS = 2.0
SURPLUS_IDLE_SECONDS = 60.0
REPLACE_ABOVE_BYTES = 512 * 2**20


class ScanUnavailable(RequestError):
    """Too many scans are running, or their processes keep being killed. A retry may help."""


class ScanProcess:
    def __init__(self, niceness: int) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            descriptor = theirs.fileno()
            self._child = spawn(
                "clusters.scan.process", str(descriptor), str(niceness), pass_fds=[descriptor]
            )
        # When it was last acquired or released.
        self.since = time.monotonic()

    @property
    def alive(self) -> bool:
        return self._child.poll() is None

    @property
    def over_memory_limit(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self._child.pid).memory_info().rss > REPLACE_ABOVE_BYTES
        return True

    def kill(self) -> int:
        """Returns the exit status, which is the process's own if it had died already."""
        with self._child, self.pipe:
            self._child.kill()
        return self._child.returncode


class ProcessPool:
    def __init__(self) -> None:
        self.niceness = 5
        self.max_scans = 100
        self.max_processes = max(16, 2 * CORES)
        self._start_empty()
        os.register_at_fork(after_in_child=self._start_empty)

    def _start_empty(self) -> None:
        self._changed = threading.Condition()
        # The most recently used is last, and goes first: its caches are warm.
        self._idle: deque[ScanProcess] = deque()
        # The user of each acquired process, and of each waiting request.
        self._in_use: dict[ScanProcess, str] = {}
        self._waiting: dict[object, str] = {}
        self._scans = 0
        self._last_change = time.monotonic()

    def warm_up(self) -> None:
        """Start processes now, without waiting for them, so that the first search need not."""
        with self._changed:
            while self._count < min(CORES, 2):
                self._idle.append(ScanProcess(self.niceness))

    @contextmanager
    def admit(self) -> Iterator[None]:
        with self._changed:
            if self._scans >= self.max_scans:
                raise ScanUnavailable(
                    f"The server is running {self.max_scans} scans, which is its limit "
                    "(KAFKA_MCP_MAX_SCANS). Try again shortly."
                )
            self._scans += 1
        try:
            yield
        finally:
            with self._changed:
                self._scans -= 1

    def acquire(self, user: str, deadline: float) -> ScanProcess | None:
        """A process for a scan that has none: first come, first served, up to a user's share."""
        with self._changed:
            self._waiting[place := object()] = user
            arrived = time.monotonic()
            try:
                while (now := time.monotonic()) < deadline:
                    held = now - (self._at_user_limit_since(user) or self._last_change)
                    turn = self._first_waiting() is place
                    if turn and (process := self._take(user, grow=held > HELD_SECONDS)):
                        return process
                    if min(held, now - arrived) > REFUSE_AFTER_SECONDS:
                        raise ScanUnavailable(
                            "Slow searches hold every scan process that you may use "
                            f"({self.max_processes // 2} a user, {self.max_processes} in all). "
                            "Try again shortly."
                        )
                    self._changed.wait(HELD_SECONDS / 3)
                return None
            finally:
                del self._waiting[place]
                self._changed.notify_all()

    def acquire_if_free(self, user: str) -> ScanProcess | None:
        """One more process for a scan, if a core is free and nobody is waiting."""
        with self._changed:
            return (
                None
                if self._waiting or len(self._in_use) >= CORES
                else self._take(user, grow=False)
            )

    def release(self, process: ScanProcess) -> None:
        if process.over_memory_limit:
            self.discard(process)
            return
        with self._changed:
            self._idle.append(process)
            self._mark_free(process)
            surplus = len(self._idle) > CORES + 1
            if surplus and process.since - self._idle[0].since > SURPLUS_IDLE_SECONDS:
                self._idle.popleft().kill()

    def discard(self, process: ScanProcess) -> int:
        status = process.kill()
        with self._changed:
            self._mark_free(process)
        return status

    @property
    def _count(self) -> int:
        return len(self._in_use) + len(self._idle)

    def _at_user_limit_since(self, user: str) -> float | None:
        """Since when a user has held half of all processes, which is as many as one may."""
        theirs = [process.since for process, holder in self._in_use.items() if holder == user]
        return max(theirs) if len(theirs) >= self.max_processes // 2 else None

    def _first_waiting(self) -> object:
        return next(
            (at for at, user in self._waiting.items() if not self._at_user_limit_since(user)), None
        )

    def _mark_free(self, process: ScanProcess) -> None:
        del self._in_use[process]
        process.since = self._last_change = time.monotonic()
        self._changed.notify_all()

    def _take(self, user: str, *, grow: bool) -> ScanProcess | None:
        while self._idle and not self._idle[-1].alive:
            self._idle.pop().kill()
        # Keep one in reserve, so that a small search never waits behind a long one.
        wanted = min(2 - len(self._idle), CORES + 1 - self._count)
        if grow and not self._idle and self._count < self.max_processes:
            wanted = max(wanted, 1)
        self._idle.extendleft(ScanProcess(self.niceness) for _ in range(wanted))
        if not self._idle:
            return None
        process = self._idle.pop()
        self._in_use[process] = user
        process.since = self._last_change = time.monotonic()
        return process


pool = ProcessPool()

"""The scan processes that one call is using, their replies, and retries when one dies."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from typing import Any

from clusters.errors import Failure, RequestError
from clusters.scan.pool import MEMORY_CAP_MB, ScanProcess, ScanUnavailable, pool

TICK_SECONDS = 0.1
# How long past its deadline a process may take to send its result, before it is killed.
GRACE_SECONDS = 1.0
MAX_KILLS = 3


@dataclass
class ProcessTask:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    deadline: float
    # Turns each partial reply into what is kept of it.
    keep: Callable[[Any], Any] = lambda part: part

    parts: list[Any] = field(default_factory=list)
    # None if the process had to be killed at the deadline.
    result: Any = None
    kills: int = 0


class ProcessGroup:
    def __init__(self, user: str, on_tick: Callable[[], None]) -> None:
        self._user, self._on_tick = user, on_tick
        self._running: dict[ScanProcess, ProcessTask] = {}

    def __len__(self) -> int:
        return len(self._running)

    def start(self, make_task: Callable[[], ProcessTask], deadline: float) -> bool:
        """Start a task if a process is free. Only the group's first task waits for one."""
        user = self._user
        process = pool.acquire_if_free(user) if self._running else pool.acquire(user, deadline)
        if process:
            self._send(process, make_task())
        return process is not None

    def finished(self) -> list[ProcessTask]:
        """The tasks that end within one tick."""
        self._on_tick()
        ready = wait([process.pipe for process in self._running], TICK_SECONDS)
        ended = []
        for process, task in list(self._running.items()):
            if process.pipe in ready:
                ended += self._receive(process, task)
            elif time.monotonic() > task.deadline + GRACE_SECONDS:
                self._discard(process)
                ended.append(task)
        return ended

    def run(self, task: ProcessTask) -> Any:
        """The result of one task, or None if its deadline came first."""
        self.start(lambda: task, task.deadline)
        while self._running:
            self.finished()
        return task.result

    def release(self) -> None:
        for process in list(self._running):
            self._discard(process)

    def _send(self, process: ScanProcess, task: ProcessTask) -> None:
        self._running[process] = task
        # A process that has died is noticed when its reply is due.
        with suppress(ConnectionError):
            process.pipe.send((task.function, task.arguments))

    def _receive(self, process: ScanProcess, task: ProcessTask) -> list[ProcessTask]:
        try:
            last, reply = process.pipe.recv()
        except (EOFError, OSError):
            return self._retry(task, self._discard(process))
        if not last:
            task.parts.append(task.keep(reply))
            return []
        del self._running[process]
        pool.release(process)
        if isinstance(reply, Failure):
            raise reply
        task.result = reply
        return [task]

    def _retry(self, task: ProcessTask, status: int) -> list[ProcessTask]:
        """Nothing of a task counts until its result has come, so it is safe to repeat."""
        if status > 0:
            raise RequestError("A scan process failed. The server's log has the cause.")
        if -status not in (signal.SIGKILL, signal.SIGTERM, 0):
            raise RequestError(
                f"The scan was stopped: its script or a record needed more than {MEMORY_CAP_MB} MB "
                f"of memory, or crashed the JavaScript engine ({signal.Signals(-status).name})."
            )
        task.kills += 1
        if task.kills > MAX_KILLS:
            raise ScanUnavailable(
                f"A scan process was killed {task.kills} times during this call. "
                "The server's machine may be short of memory."
            )
        task.parts.clear()
        if process := pool.acquire(self._user, task.deadline):
            self._send(process, task)
        return [] if process else [task]

    def _discard(self, process: ScanProcess) -> int:
        del self._running[process]
        return pool.discard(process)


@contextmanager
def process_group(user: str, on_tick: Callable[[], None]) -> Iterator[ProcessGroup]:
    """`on_tick` is called several times a second, and stops the group by raising."""
    with pool.admit():
        processes = ProcessGroup(user, on_tick)
        try:
            yield processes
        finally:
            processes.release()


def run_task(task: ProcessTask, cancelled: threading.Event, user: str) -> Any:
    with process_group(user, lambda: stop_if(cancelled)) as processes:
        return processes.run(task)


def stop_if(cancelled: threading.Event) -> None:
    if cancelled.is_set():
        raise RequestError("The call was cancelled.")

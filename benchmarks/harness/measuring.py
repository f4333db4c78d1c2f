"""Wall time, CPU time and peak memory of a process and its descendants."""

import os
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from tempfile import TemporaryFile
from threading import Event, Thread
from timeit import timeit
from typing import Any

import psutil

from benchmarks.harness.tables import duration

SECONDS_BETWEEN_SAMPLES = 0.05
# Listing descendants reads every process on the machine, so it is done less often.
SAMPLES_BETWEEN_LISTINGS = 10


@dataclass(frozen=True)
class Measured:
    result: Any
    seconds: float
    cpu_seconds: float
    # The sum of resident sizes, in which a library counts once for each process that loads it.
    peak_bytes: int

    @property
    def time(self) -> str:
        return duration(self.seconds)

    @property
    def cpu(self) -> str:
        return f"{self.cpu_seconds:.2f} s"

    @property
    def memory(self) -> str:
        return f"{self.peak_bytes / 1e6:,.0f} MB"


def measure(work: Callable[[], Any], pid: int) -> Measured:
    """Times the work, which the process `pid` and its descendants carry out."""
    root = psutil.Process(pid)
    tree = _tree(root)
    sizes = [_total(tree, _resident_bytes)]
    done = Event()

    def watch(tree: list[psutil.Process]) -> None:
        while not done.wait(SECONDS_BETWEEN_SAMPLES):
            if len(sizes) % SAMPLES_BETWEEN_LISTINGS == 1:
                tree = _tree(root)
            sizes.append(_total(tree, _resident_bytes))

    watcher = Thread(target=watch, args=(tree,))
    cpu_before = _total(tree, _cpu_seconds)
    watcher.start()
    started = time.perf_counter()
    try:
        result = work()
        seconds = time.perf_counter() - started
    finally:
        done.set()
        watcher.join()
    cpu_seconds = _total(_tree(root), _cpu_seconds) - cpu_before
    return Measured(result, seconds, cpu_seconds, int(max(sizes)))


def measure_command(command: Sequence[str]) -> Measured:
    """From its start to its exit. The result is what it printed."""
    started = time.perf_counter()
    with (
        TemporaryFile("w+") as complaints,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=complaints, text=True) as process,
    ):

        def finish() -> tuple[str, float]:
            assert process.stdout
            output = process.stdout.read()
            # Left unreaped, so that its CPU time can still be read.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            return output, time.perf_counter() - started

        measured = measure(finish, process.pid)
        cpu_seconds = _cpu_seconds(psutil.Process(process.pid))
        if process.wait():
            complaints.seek(0)
            raise RuntimeError(f"{command[0]} failed: {complaints.read()}")
    output, seconds = measured.result
    return Measured(output, seconds, cpu_seconds, measured.peak_bytes)


def in_turns(*works: Callable[[], Any], rounds: int = 15) -> list[float]:
    """The median seconds of each. Taking turns gives them the same share of any noise."""
    timings = [[timeit(work, number=1) for work in works] for _ in range(rounds)]
    return [median(seconds) for seconds in zip(*timings, strict=True)]


def _tree(root: psutil.Process) -> list[psutil.Process]:
    return [root, *root.children(recursive=True)]


def _total(tree: list[psutil.Process], read: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for process in tree:
        with suppress(psutil.NoSuchProcess):
            total += read(process)
    return total


def _resident_bytes(process: psutil.Process) -> float:
    return process.memory_info().rss


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system

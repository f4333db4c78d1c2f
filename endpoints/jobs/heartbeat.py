"""Keeps a lease alive while its range is read, and stops the reading when it must."""

import threading
from collections.abc import Callable
from typing import Self

SECONDS = 1.0

# Set when the worker is shutting down, so that its ranges are free for others at once.
stopping = threading.Event()


class WorkerStopping(Exception):
    pass


class Heartbeat(threading.Thread):
    """A thread of its own, since one write to a remote storage can outlast a lease."""

    def __init__(self, beat: Callable[[int], None]) -> None:
        super().__init__(name="job-heartbeat", daemon=True)
        self._beat = beat
        self._over = threading.Event()
        self._failure: Exception | None = None
        self.covered = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self.join()

    def run(self) -> None:
        try:
            while not self._over.wait(SECONDS):
                self._beat(self.covered)
        except Exception as failure:
            self._failure = failure

    def check(self, covered: float | None = None, _total: float | None = None) -> None:
        """Raises whatever a beat has raised."""
        self.covered = self.covered if covered is None else int(covered)
        if self._failure:
            raise self._failure
        if stopping.is_set():
            raise WorkerStopping

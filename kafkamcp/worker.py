"""The worker that a server runs for itself when there is no Redis."""

import logging
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings

from clusters.child_processes import spawn
from endpoints.jobs.dispatch import worker_needed

logger = logging.getLogger(__name__)

RESTART_PAUSE_SECONDS = 1
STOP_SECONDS = 2


@contextmanager
def embedded_worker(*, on_demand: bool = False) -> Iterator[None]:
    """With `on_demand`, it starts only once there is a job, and does nothing but jobs."""
    if settings.REDIS_URL:
        yield
        return
    keeper = _Keeper("--beat=jobs" if on_demand else "--beat")
    worker_needed.connect(keeper.start)
    if not on_demand:
        keeper.start()
    try:
        yield
    finally:
        worker_needed.disconnect(keeper.start)
        keeper.stop()


class _Keeper:
    """Runs the worker process, and replaces it if it dies."""

    def __init__(self, beat: str) -> None:
        self._beat = beat
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, **_: object) -> None:
        with self._lock:
            if self._child is None and not self._stopping.is_set():
                self._child = spawn("kafkamcp", "worker", self._beat, "--embedded")
                threading.Thread(target=self._watch, args=[self._child], daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            if (child := self._child) and child.stdin:
                child.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(STOP_SECONDS)
                child.kill()

    def _watch(self, child: subprocess.Popen[bytes]) -> None:
        status = child.wait()
        assert child.stdin
        child.stdin.close()
        if not self._stopping.wait(RESTART_PAUSE_SECONDS):
            logger.warning("worker died; starting another", extra={"fields": {"status": status}})
            self._child = None
            self.start()

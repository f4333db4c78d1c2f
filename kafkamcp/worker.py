"""The worker that a server runs for itself when there is no Redis."""

import logging
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings

from clusters.child_processes import spawn
from endpoints.jobs.dispatch import jobs_in_use

logger = logging.getLogger(__name__)

RESTART_PAUSE_SECONDS = 1
STOP_SECONDS = 2


@contextmanager
def embedded_worker(*, on_demand: bool = False) -> Iterator[None]:
    """With `on_demand`, it starts only once there is a job, and does nothing but jobs."""
    if settings.REDIS_URL:
        yield
        return
    supervisor = _Supervisor(on_demand=on_demand)
    supervisor.start()
    try:
        yield
    finally:
        supervisor.stop()


class _Supervisor(threading.Thread):
    """Runs the worker process, and replaces it if it dies."""

    def __init__(self, *, on_demand: bool) -> None:
        super().__init__(name="worker-supervisor", daemon=True)
        self._on_demand = on_demand
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None

    def run(self) -> None:
        if self._on_demand:
            jobs_in_use.wait()
        beat = "--beat=jobs" if self._on_demand else "--beat"
        while True:
            with self._lock:
                if self._stopping.is_set():
                    return
                self._child = child = spawn("kafkamcp", "worker", beat, "--embedded")
            with child:
                status = child.wait()
            if not self._stopping.wait(RESTART_PAUSE_SECONDS):
                logger.warning(
                    "worker died; starting another", extra={"fields": {"status": status}}
                )

    def stop(self) -> None:
        with self._lock:
            self._stopping.set()
            if (child := self._child) and child.stdin:
                child.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(STOP_SECONDS)
                child.kill()

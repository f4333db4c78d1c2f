"""How many ranges one worker reads at a time, and whose."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

# One range can fill a machine's cores, and a second covers the gaps between ranges.
MAX_FOR_SECOND_RANGE = 2
# A slow script can hold a range for hours, so a job that has none need not wait for those two.
MOST = 8


class Slots:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: list[UUID] = []

    @contextmanager
    def take(self, job_id: UUID) -> Iterator[bool]:
        """Gives False if the job must wait."""
        with self._lock:
            if taken := len(self._holders) < (
                MAX_FOR_SECOND_RANGE if job_id in self._holders else MOST
            ):
                self._holders.append(job_id)
        try:
            yield taken
        finally:
            if taken:
                with self._lock:
                    self._holders.remove(job_id)

"""Rate-limits the rows of refused requests, so that they cannot fill the audit table."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from audit import recorder
from audit.models import AuditRecord

BURST = 200
SECONDS_PER_ROW = 60


@dataclass
class _TokenBucket:
    rows: float
    counted_at: float
    suppressed: int = 0


class RateLimiter:
    """One bucket for each source, so anonymous requests cannot use up a known caller's rows."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._buckets: dict[Hashable, _TokenBucket] = {}

    def take_row(self, source: Hashable) -> int | None:
        """None if this refusal gets no row; otherwise how many before it got none."""
        with self._lock:
            now = self._clock()
            bucket = self._buckets.setdefault(source, _TokenBucket(BURST, now))
            earned = (now - bucket.counted_at) / SECONDS_PER_ROW
            bucket.rows, bucket.counted_at = min(BURST, bucket.rows + earned), now
            if bucket.rows < 1:
                bucket.suppressed += 1
                return None
            bucket.rows -= 1
            suppressed, bucket.suppressed = bucket.suppressed, 0
            return suppressed


_gate = RateLimiter()


def record_refusal(record: AuditRecord, source: Hashable, subjects: recorder.Subjects = ()) -> None:
    """Always a log line, and a row while `source` is within its limit for this kind of record."""
    suppressed = _gate.take_row((record.kind, source))
    if suppressed is None:
        recorder.log(record)
        return
    if suppressed:
        record.details["earlier_refusals_only_in_log"] = suppressed
    recorder.record_outcome(record, subjects)

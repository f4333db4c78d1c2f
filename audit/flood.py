"""Keeps a flood of refused requests from filling the audit table."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from audit import recorder
from audit.models import AuditRecord

BURST = 200
SECONDS_PER_ROW = 60


@dataclass
class _Allowance:
    rows: float
    counted_at: float
    held_back: int = 0


class FloodGate:
    """Each source has an allowance of its own, so strangers cannot drown out a known caller."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._allowances: dict[Hashable, _Allowance] = {}

    def let_through(self, source: Hashable) -> int | None:
        """None if this refusal gets no row; otherwise how many before it got none."""
        with self._lock:
            now = self._clock()
            allowance = self._allowances.setdefault(source, _Allowance(BURST, now))
            earned = (now - allowance.counted_at) / SECONDS_PER_ROW
            allowance.rows, allowance.counted_at = min(BURST, allowance.rows + earned), now
            if allowance.rows < 1:
                allowance.held_back += 1
                return None
            allowance.rows -= 1
            held_back, allowance.held_back = allowance.held_back, 0
            return held_back


_gate = FloodGate()


def record_refusal(record: AuditRecord, source: Hashable, subjects: recorder.Subjects = ()) -> None:
    """Always a log line, and a row while `source` has an allowance for this kind of record."""
    held_back = _gate.let_through((record.kind, source))
    if held_back is None:
        recorder.log(record)
        return
    if held_back:
        record.details["earlier_refusals_only_in_log"] = held_back
    recorder.record_outcome(record, subjects)

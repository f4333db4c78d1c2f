"""How many bytes some reads may take between them."""

import threading

from clusters.errors import ClusterError

MAX_READ_BYTES = 256 * 2**20


class OverBudget(ClusterError):
    """Reading stopped because its budget was spent. The records that are left are unknown."""


class ByteBudget:
    """Counts batches of records at their size once decompressed. Threads may share one.

    That size is known only afterwards, so the last batch can pass the limit. A read therefore
    gets at least one record from an unspent budget, however large the record is.
    """

    def __init__(self, limit: int = MAX_READ_BYTES, parent: "ByteBudget | None" = None) -> None:
        self._limit, self._parent, self._used = limit, parent, 0
        # Held from `check` to `spend`, so that only one batch at a time can pass the limit.
        self.lock: threading.RLock = parent.lock if parent else threading.RLock()

    def part(self, limit: int) -> "ByteBudget":
        """A smaller budget, whose spending also counts against this one."""
        return ByteBudget(limit, self)

    @property
    def spent(self) -> bool:
        return self._used >= self._limit or bool(self._parent and self._parent.spent)

    def check(self) -> None:
        if self._parent:
            self._parent.check()
        if self._used >= self._limit:
            raise OverBudget(
                f"Reading stopped at its limit of {self._limit / 2**20:.3g} MiB of records. "
                "Ask for fewer in one call."
            )

    def spend(self, size: int) -> None:
        with self.lock:
            self._used += size
            if self._parent:
                self._parent.spend(size)

"""Keeps what is worth reusing for a connection, in one process, while the connection is in use.

A `Connection` is a value, so an edited cluster is a new key: the next call in any process gets
new clients, and the old ones are closed once the requests that they carry have timed out.
"""

import atexit
import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar, cast

from clusters.connection import Connection

logger = logging.getLogger(__name__)

T = TypeVar("T")

IDLE_SECONDS = 300.0
RETIRE_SECONDS = 15.0
# Of each kind.
MAX_SPARE_CLIENTS = 8


@dataclass
class _Entry:
    expires: float = 0.0
    shared: dict[Hashable, Any] = field(default_factory=dict)
    making: dict[Hashable, threading.Lock] = field(
        default_factory=lambda: defaultdict(threading.Lock)
    )
    spare: dict[Hashable, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def clients(self) -> list[Any]:
        return [*self.shared.values(), *chain.from_iterable(self.spare.values())]


class Pool:
    def __init__(self) -> None:
        self._entries: dict[Connection, _Entry] = {}
        self._lock = threading.RLock()
        self._keeper: threading.Thread | None = None
        self._inherited: list[object] = []

    def shared(
        self,
        connection: Connection,
        kind: Hashable,
        make: Callable[[], T],
        is_stuck: Callable[[T], bool] = lambda _: False,
    ) -> T:
        """The one `kind` of thing that all threads use for this connection."""
        with self._lock:
            entry = self._entry(connection)
            making = entry.making[kind]
        # Nearly always, and a lock that every request takes makes threads queue under load.
        if (made := entry.shared.get(kind)) is not None and not is_stuck(made):
            return cast("T", made)
        with making:
            if kind in entry.shared and is_stuck(entry.shared[kind]):
                dispose([entry.shared.pop(kind)])
            if kind not in entry.shared:
                entry.shared[kind] = make()
            return cast("T", entry.shared[kind])

    @contextmanager
    def lease(self, connection: Connection, kind: Hashable, make: Callable[[], T]) -> Iterator[T]:
        """A client for one caller alone. It is closed, not reused, if the block raises."""
        with self._lock:
            entry = self._entry(connection)
            spare = entry.spare[kind]
            client = spare.pop() if spare else None
        client = client or make()
        try:
            yield client
        except BaseException:
            dispose([client])
            raise
        with self._lock:
            spare.append(client)
            kept = MAX_SPARE_CLIENTS if self._entries.get(connection) is entry else 0
            surplus = [spare.pop(0) for _ in range(len(spare) - kept)]
        dispose(surplus)

    def retire(self, connection: Connection) -> None:
        """Close this connection's clients soon, unless it is used again first."""
        with self._lock:
            if entry := self._entries.get(connection):
                entry.expires = min(entry.expires, time.monotonic() + RETIRE_SECONDS)

    def close(self) -> None:
        with self._lock:
            entries, self._entries = self._entries, {}
        _close([client for entry in entries.values() for client in entry.clients()])

    def forget(self) -> None:
        """After a fork. The clients' threads did not come along, so closing one would hang."""
        self._inherited.append(self._entries)
        self._entries, self._lock, self._keeper = {}, threading.RLock(), None

    def _entry(self, connection: Connection) -> _Entry:
        if connection not in self._entries:
            for other in self._entries:
                if other.name == connection.name:
                    self.retire(other)
            self._entries[connection] = _Entry()
        if not self._keeper:
            self._keeper = threading.Thread(target=self._keep, name="kafka-pool", daemon=True)
            self._keeper.start()
        entry = self._entries[connection]
        entry.expires = time.monotonic() + IDLE_SECONDS
        return entry

    def _keep(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                now = time.monotonic()
                over = [key for key, entry in self._entries.items() if entry.expires < now]
                expired = [client for key in over for client in self._entries.pop(key).clients()]
            dispose(expired)


def dispose(clients: list[Any]) -> None:
    """Close clients in the background: one that is stuck resolving a name takes seconds."""
    if clients:
        threading.Thread(target=_close, args=(clients,), name="kafka-close", daemon=False).start()


def _close(clients: list[Any]) -> None:
    while clients:
        client = clients.pop()
        try:
            if hasattr(client, "close"):
                client.close()
        except Exception:
            logger.debug("A Kafka client failed to close", exc_info=True)


pool = Pool()
os.register_at_fork(after_in_child=pool.forget)
atexit.register(pool.close)

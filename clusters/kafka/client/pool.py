"""Keeps what is worth reusing for a connection, in one process, while the connection is in use.

A `Connection` is a value, so an edited cluster is a new key: the next call in any process gets
new sockets, and the old ones are closed once the requests that they carry have timed out.
"""

import atexit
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

T = TypeVar("T")

IDLE_SECONDS = 300.0
RETIRE_SECONDS = 15.0
# Of each kind.
MAX_SPARE_CLIENTS = 8


@dataclass
class _Entry:
    expires: float = 0.0
    shared: dict[Hashable, Any] = field(default_factory=dict)
    spare: dict[Hashable, list[Any]] = field(default_factory=lambda: defaultdict(list))

    def clients(self) -> list[Any]:
        return [*self.shared.values(), *chain.from_iterable(self.spare.values())]


class ConnectionPool:
    def __init__(self) -> None:
        self._entries: dict[Connection, _Entry] = {}
        self._lock = threading.RLock()
        self._expiry_thread: threading.Thread | None = None
        self._inherited: list[object] = []

    def shared(self, connection: Connection, kind: Hashable, make: Callable[[], T]) -> T:
        """The one `kind` of thing that all threads use for this connection."""
        with self._lock:
            shared = self._entry(connection).shared
        if kind not in shared:
            # Threads that race may each make one, and all use the first.
            shared.setdefault(kind, make())
        return cast("T", shared[kind])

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
            _close([client])
            raise
        with self._lock:
            spare.append(client)
            kept = MAX_SPARE_CLIENTS if self._entries.get(connection) is entry else 0
            surplus = [spare.pop(0) for _ in range(len(spare) - kept)]
        _close(surplus)

    def close(self) -> None:
        with self._lock:
            entries, self._entries = self._entries, {}
        _close([client for entry in entries.values() for client in entry.clients()])

    def forget(self) -> None:
        """After a fork. The parent goes on using its sockets, and its threads are not here."""
        self._inherited.append(self._entries)
        self._entries, self._lock, self._expiry_thread = {}, threading.RLock(), None

    def _entry(self, connection: Connection) -> _Entry:
        if connection not in self._entries:
            for other, old in self._entries.items():
                if other.name == connection.name:
                    old.expires = min(old.expires, time.monotonic() + RETIRE_SECONDS)
            self._entries[connection] = _Entry()
        if not self._expiry_thread:
            self._expiry_thread = threading.Thread(
                target=self._close_expired, name="kafka-pool", daemon=True
            )
            self._expiry_thread.start()
        entry = self._entries[connection]
        entry.expires = time.monotonic() + IDLE_SECONDS
        return entry

    def _close_expired(self) -> None:
        while True:
            time.sleep(1)
            with self._lock:
                now = time.monotonic()
                over = [key for key, entry in self._entries.items() if entry.expires < now]
                expired = [client for key in over for client in self._entries.pop(key).clients()]
            _close(expired)


def _close(clients: list[Any]) -> None:
    for client in clients:
        if hasattr(client, "close"):
            client.close()


pool = ConnectionPool()
os.register_at_fork(after_in_child=pool.forget)
atexit.register(pool.close)

"""Returns a connection to the pool after each query or transaction.

Django keeps one until the request ends. A call may wait minutes for Kafka, and there are many more
calls than pooled connections. Session state, such as an advisory lock, lasts only while a cursor
is open.
"""

from typing import Any
from weakref import WeakSet

from django.db.backends.postgresql import base
from django.db.backends.utils import CursorWrapper


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.open_cursors: WeakSet[CursorWrapper] = WeakSet()
        self._connecting = False

    def connect(self) -> None:
        """Django sets a connection up with the same calls that otherwise release it."""
        self._connecting = True
        try:
            super().connect()
        finally:
            self._connecting = False

    def make_cursor(self, cursor: Any) -> Any:
        return _ReleasingCursor(super().make_cursor(cursor), self)

    def make_debug_cursor(self, cursor: Any) -> Any:
        return _ReleasingCursor(super().make_debug_cursor(cursor), self)

    def get_autocommit(self) -> bool:
        """Django would take a connection to answer, and no query might follow to return it."""
        return self.connection is None or super().get_autocommit()

    def set_autocommit(self, autocommit: bool, *arguments: Any, **options: Any) -> None:
        """The outermost `atomic` block ends by switching autocommit back on."""
        try:
            super().set_autocommit(autocommit, *arguments, **options)
        finally:
            self.release_if_idle()

    def release_if_idle(self) -> None:
        if self.pool and self.autocommit and not (self.open_cursors or self._connecting):
            self.close()


class _ReleasingCursor(CursorWrapper):
    def __init__(self, cursor: CursorWrapper, db: DatabaseWrapper) -> None:
        super().__init__(cursor, db)
        self._database = db
        db.open_cursors.add(self)

    def close(self) -> None:
        try:
            self.cursor.close()
        finally:
            self._database.open_cursors.discard(self)
            self._database.release_if_idle()

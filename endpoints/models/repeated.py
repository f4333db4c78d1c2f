"""For the queries that every request repeats. Their time goes to the ORM, not to the database."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import QuerySet

Row = TypeVar("Row")

REMEMBERED = 1024


def repeated(build: Callable[..., QuerySet[Any, Row]]) -> Callable[..., list[Row]]:
    """Every call asks the database, but SQL is built once, and objects only when rows change.

    So no answer is stale, however a row was edited. Threads share the objects.
    """

    @lru_cache(REMEMBERED)
    def query_for(*arguments: Hashable) -> _Query[Row]:
        return _Query(build(*arguments))

    return lambda *arguments: query_for(*arguments).run()


class _Query(Generic[Row]):
    def __init__(self, queryset: QuerySet[Any, Row]) -> None:
        self._queryset = queryset
        self._statement = queryset.query.sql_with_params()
        self._last: tuple[list[Any], list[Row]] = ([], [])

    def run(self) -> list[Row]:
        known_rows, objects = self._last
        if (rows := self._rows()) != known_rows:
            objects = list(self._queryset.all())
            # After an edit between the two reads, these objects would not be those rows.
            if rows == self._rows():
                self._last = rows, objects
        return objects

    def _rows(self) -> list[Any]:
        with connection.cursor() as cursor:
            cursor.execute(*self._statement)
            return list(cursor.fetchall())

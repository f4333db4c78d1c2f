"""The audit log as CSV or JSON Lines, a page at a time."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any

from asgiref.sync import sync_to_async

from audit.models import AuditRecord, AuditSubject
from audit.search import AuditSearch
from audit.spreadsheets import inert_cell

ROWS_AT_ONCE = 500
FIELDS = [field.name for field in AuditRecord._meta.concrete_fields]
Row = dict[str, Any]


def csv_chunks(search: AuditSearch) -> Iterator[str]:
    # The mark makes Excel read the file as UTF-8.
    yield "\ufeff" + _csv([[*FIELDS, "subjects"]])
    for rows in _pages(search):
        yield _csv(map(_cell, row.values()) for row in rows)


def jsonl_chunks(search: AuditSearch) -> Iterator[str]:
    for rows in _pages(search):
        yield "".join(f"{json.dumps(row)}\n" for row in rows)


FORMATS: dict[str, tuple[str, Callable[[AuditSearch], Iterator[str]]]] = {
    "csv": ("text/csv; charset=utf-8", csv_chunks),
    "jsonl": ("application/jsonl", jsonl_chunks),
}


async def streamed(chunks: Iterator[str]) -> AsyncIterator[str]:
    """Under ASGI, Django would read a plain iterator to its end before it sent anything."""
    next_chunk = sync_to_async(lambda: next(chunks, None))
    while (chunk := await next_chunk()) is not None:
        yield chunk


def _pages(search: AuditSearch) -> Iterator[list[Row]]:
    for ids in search.ids(ROWS_AT_ONCE):
        subjects: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        named = AuditSubject.objects.filter(record__in=ids)
        for record_id, kind, name in sorted(named.values_list("record_id", "kind", "name")):
            subjects[record_id][kind].append(name)
        rows = AuditRecord.objects.filter(pk__in=ids).order_by().values(*FIELDS)
        yield [
            row | {"time": row["time"].isoformat(), "subjects": subjects[row["id"]]}
            for row in sorted(rows, key=itemgetter("time", "id"), reverse=True)
        ]


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False) if value else ""
    return inert_cell(value) if isinstance(value, str) else value


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    # Where a spreadsheet splits at semicolons as well as commas, quotes keep a cell whole.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()

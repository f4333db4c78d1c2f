"""Writes audit records to the table and to the log."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import DatabaseError, OperationalError, connection, transaction

from audit.models import COMMON, AuditRecord, AuditSubject, Kind, Outcome, subject_bit

logger = logging.getLogger(__name__)

LONGEST_TEXT = 4000
Subjects = Iterable[tuple[str, str]]

_sqlite_write_lock = threading.Lock()
_FIELDS = [field for field in AuditRecord._meta.concrete_fields if field.name not in ("id", "time")]


def record_event(kind: Kind, action: str, subjects: Subjects = (), **fields: Any) -> AuditRecord:
    """Record something other than a tool call. Raises if it cannot be stored."""
    record = AuditRecord(kind=kind, action=action, **fields)
    _store(record, subjects)
    log(record)
    return record


def record_intent(record: AuditRecord, subjects: Subjects) -> None:
    """Record a write before it happens. Raises if it cannot be stored."""
    record.outcome = Outcome.STARTED
    with _synced_to_disk():
        _store(record, subjects)


def record_outcome(record: AuditRecord, subjects: Subjects = ()) -> None:
    """Record a call that has ended. If the table fails, the log line is what remains."""
    try:
        _store(record, subjects)
    except DatabaseError as error:
        logger.error(_message(record), extra={"fields": _line(record) | {"not_stored": str(error)}})
    else:
        log(record)


def log(record: AuditRecord) -> None:
    routine = record.kind == Kind.CALL and not record.writes and record.outcome != Outcome.DENIED
    level = logging.DEBUG if routine else logging.INFO
    if logger.isEnabledFor(level):
        logger.log(level, _message(record), extra={"fields": _line(record)})


def _store(record: AuditRecord, subjects: Subjects) -> None:
    for field in _FIELDS:
        value = getattr(record, field.attname)
        setattr(record, field.attname, storable(value, field.max_length or LONGEST_TEXT))
    with _queued_for_sqlite():
        _write(record, subjects)


def _write(record: AuditRecord, subjects: Subjects) -> None:
    names = {(kind, storable(name, 512)) for kind, name in subjects}
    if record.pk is not None:
        # A write's outcome can name more subjects than its intent did.
        names.update(record.subjects.values_list("kind", "name"))
    elif not names:
        record.save()
        return
    copied = {column: getattr(record, column) for column in COMMON}
    copied["subject_bits"] = sum({subject_bit(kind, name) for kind, name in names})
    is_update = record.pk is not None
    with transaction.atomic():
        record.save()
        if is_update:
            record.subjects.all().delete()
        AuditSubject.objects.bulk_create(
            AuditSubject(record=record, kind=kind, name=name, **copied) for kind, name in names
        )


def storable(value: Any, longest: int | None = LONGEST_TEXT) -> Any:
    """Callers choose much of this text. Neither its length nor a NUL may fail the insert."""
    if isinstance(value, str):
        return value[:longest].replace("\0", "\ufffd")
    if isinstance(value, dict):
        return {storable(key, longest): storable(entry, longest) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [storable(entry, longest) for entry in value]
    return value


def _message(record: AuditRecord) -> str:
    return "tool call" if record.kind == Kind.CALL else "event"


def _line(record: AuditRecord) -> dict[str, Any]:
    fields = {field.name: getattr(record, field.attname) for field in _FIELDS}
    if record.kind == Kind.CALL:
        del fields["kind"]
        fields = {"tool": fields.pop("action"), **fields}
    fields = fields.pop("details") | fields
    return {name: value for name, value in fields.items() if value not in ("", None)}


@contextmanager
def _queued_for_sqlite() -> Iterator[None]:
    """SQLite has no queue for its one writer: the others sleep and try again, some for seconds."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    if not _sqlite_write_lock.acquire(timeout=connection.settings_dict["OPTIONS"]["timeout"]):
        raise OperationalError("database is locked")
    try:
        yield
    finally:
        _sqlite_write_lock.release()


@contextmanager
def _synced_to_disk() -> Iterator[None]:
    """SQLite otherwise runs without a sync per commit, which a read can afford."""
    if connection.vendor != "sqlite":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA synchronous=FULL")
        try:
            yield
        finally:
            cursor.execute("PRAGMA synchronous=NORMAL")

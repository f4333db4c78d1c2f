"""Inserts rows with statements that are built once. `save` spends most of its time building one."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Field, Model


def insert(row: Model) -> None:
    """Sets its primary key."""
    database = connections[DEFAULT_DB_ALIAS]
    statement, values = _statement(type(row)), _values(row, database)
    with database.cursor() as cursor:
        if database.vendor == "postgresql":
            row.pk = cursor.execute(f"{statement} RETURNING id", values).fetchone()[0]
        else:
            row.pk = cursor.execute(statement, values).lastrowid
    row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def insert_all(rows: Sequence[Model]) -> None:
    database = connections[DEFAULT_DB_ALIAS]
    with database.cursor() as cursor:
        cursor.executemany(_statement(type(rows[0])), [_values(row, database) for row in rows])


def _values(row: Model, database: Any) -> list[Any]:
    fields = _fields(type(row))
    return [field.get_db_prep_save(field.pre_save(row, add=True), database) for field in fields]


@cache
def _fields(model: type[Model]) -> "list[Field[Any, Any]]":
    return [field for field in model._meta.concrete_fields if not field.primary_key]


@cache
def _statement(model: type[Model]) -> str:
    columns = [f'"{field.column}"' for field in _fields(model)]
    slots = ["%s"] * len(columns)
    return f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({', '.join(slots)})"

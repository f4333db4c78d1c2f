"""Base classes and field types for tools' arguments."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import from_json

from clusters.errors import RequestError


class Input(BaseModel):
    """Arguments. A docstring under a field becomes its description."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_client_habits(cls, given: Any) -> Any:
        """Clients send null for an omitted argument, and lists and objects as JSON text."""
        if not isinstance(given, Mapping):
            return given
        structured = _structured_by_name(cls)
        return {
            name: parse_json_text(value) if structured.get(name) else value
            for name, value in given.items()
            if value is not None or name not in structured
        }


def audited_arguments(model: type[Input], given: Mapping[str, Any]) -> dict[str, Any]:
    """The marked arguments by their audit fields. They need not be valid."""
    return {field: given.get(name) for name, field in _audit_fields(model).items()}


@cache
def _audit_fields(model: type[Input]) -> dict[str, str]:
    def marks(*annotations: Any) -> Iterator[Audited]:
        for each in annotations:
            yield from [each] if isinstance(each, Audited) else marks(*get_args(each))

    fields = model.model_fields.items()
    return {name: mark.field for name, f in fields for mark in marks(f.annotation, *f.metadata)}


def parse_json_text(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return from_json(value)
    return value


@cache
def _structured_by_name(model: type[BaseModel]) -> dict[str, bool]:
    fields = model.model_fields.items()
    return {field.alias or name: _is_structured(field.annotation) for name, field in fields}


def _is_structured(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    if kind in (Union, UnionType, Annotated):
        return any(_is_structured(option) for option in get_args(annotation))
    return isinstance(kind, type) and issubclass(kind, list | dict | BaseModel)


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _fits_64_bits(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise ValueError("does not fit in 64 bits")
    return number


# For partitions, offsets and ids, where 0 is a real value.
Integer = Annotated[int, BeforeValidator(_refuse_boolean), AfterValidator(_fits_64_bits)]


@dataclass(frozen=True)
class Audited:
    """Marks an argument as this field of the call's `audit.targets.Target`."""

    field: str


TopicName = Annotated[str, Audited("topic")]
DestinationTopic = Annotated[str, Audited("destination")]
ClusterName = Annotated[str, Audited("cluster")]
GroupId = Annotated[str, Audited("group")]
SubjectName = Annotated[str, Audited("schema_subject")]
PartitionNumber = Annotated[Integer, Audited("partition")]
Offset = Annotated[Integer, Audited("offset")]
SchemaId = Annotated[Integer, Audited("id")]
# Of a job or an approval.
RowId = Annotated[str, Audited("id")]

# Text until `parse_time` reads it, so that a bad time fails its own item and not the batch.
TimeText = Annotated[str, WithJsonSchema({"type": "string", "description": "RFC 3339, now or -1h"})]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
# No capital M, which means months in Grafana and Elasticsearch.
_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?)([smhdw])")
_RELATIVE_TIME = re.compile(rf"now|(?:now *)?- *(?:{_DURATION.pattern})+")


def amount(default: int, *, ceiling: int) -> Any:
    """A size, count or timeout, for which 0 or less selects the default.

    max_matches: Integer = amount(10, ceiling=1000)
    """
    field: Any = Field(default=default, le=ceiling)
    field.metadata.append(AfterValidator(lambda given: given if given > 0 else default))
    return field


def parse_time(argument: str, text: str, now: datetime | None = None) -> datetime:
    """A caller that reads a time more than once passes `now`, so that `-1h` stays one moment."""
    with suppress(ValueError, OverflowError):
        if _RELATIVE_TIME.fullmatch(text.strip()):
            ago = sum(float(count) * _SECONDS[unit] for count, unit in _DURATION.findall(text))
            return (now or datetime.now(UTC)) - timedelta(seconds=ago)
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            return moment.astimezone(UTC)
    raise RequestError(
        f"{argument} must be an RFC 3339 time with its zone, such as 2026-03-01T12:00:00Z, or "
        "now, -15m or now-1h30m, in the units s, m, h, d and w."
    )


def require(argument: str, name: str) -> str:
    """An empty name is the item's error, so the input schema cannot refuse it."""
    if not name.strip():
        raise RequestError(f"{argument} is required and must not be empty.")
    return name

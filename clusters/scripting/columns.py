"""Turns a batch of records into the values of a script's variables, one column for each."""

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec
from msgspec import Raw

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import Decoded
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.documents import parse_json
from clusters.codecs.field_selection import Fields
from clusters.codecs.projection.columns import Column, Maps, Packed, bounds_of, with_binaries
from clusters.codecs.projector import projector
from clusters.scripting.causes import (
    NO_REGISTRY,
    NO_TIME,
    REAL_TIMES,
    DecodeProblem,
    decoding_cause,
)

OPENS_SCALAR = re.compile(r'\s*(["\d-]|true|false|null)')


@dataclass
class Columns:
    size: int
    columns: dict[str, Column] = field(default_factory=dict)
    undecodable: dict[int, DecodeProblem] = field(default_factory=dict)

    def pack(self) -> tuple[str, bytearray]:
        """JSON, and the bytes in which it names a range for each `Packed`."""
        attached = bytearray()

        def attach(packed: Packed) -> tuple[int, int]:
            attached.extend(packed.bytes)
            return len(attached) - len(packed.bytes), len(attached)

        text = msgspec.json.encode({"size": self.size, "columns": self.columns}, enc_hook=attach)
        return text.decode(), attached

    def note(self, index: int, variable: str, part: Decoded) -> Decoded:
        cause = decoding_cause(variable, part)
        # An outage outranks any other cause, since it makes the record worth reading again.
        if cause and self.undecodable.get(index) != NO_REGISTRY:
            self.undecodable[index] = cause
        return part


class ColumnBuilder:
    """Decodes only the wanted fields where a projector can, and other records in full."""

    def __init__(self, decoder: TopicDecoder, wanted: dict[str, Fields]) -> None:
        self._decoder = decoder
        self._addresses = wanted.keys() & {"partition", "offset", "timestamp"}
        self._projectors = {
            variable: projector(decoder, variable, fields)
            for variable, fields in wanted.items()
            if variable not in self._addresses
        }

    def columns(self, batch: Batch) -> Columns:
        columns = Columns(
            len(batch), {name: getattr(batch, f"{name}s") for name in self._addresses}
        )
        if "timestamp" in self._addresses and len(batch):
            columns.undecodable = _without_time(batch.timestamps)
        for variable, project in self._projectors.items():
            projected = project(batch)
            if left := sorted(projected.left):
                projected.pieces.append((left, self.decode_fully(variable, batch, left, columns)))
            columns.columns[variable] = projected.column()
        return columns

    def rows(self, batch: Batch) -> list[dict[str, Any]]:
        """Whole documents of the parts that are read, masked, for the names in them."""
        rows, decoder = [], self._decoder
        for key, value, headers in zip(batch.keys, batch.values, batch.headers, strict=True):
            row: dict[str, Any] = {}
            if "value" in self._projectors:
                row["value"] = decoder.value(value, headers, key).document
            if (
                "key" in self._projectors
                and (shown := decoder.key(key, headers, value)).format != "json"
            ):
                row["key"] = shown.document
            if "headers" in self._projectors:
                row["headers"] = {each.name: None for each in decoder.headers(headers, key, value)}
            rows.append(row)
        return rows

    def decode_fully(
        self, variable: str, batch: Batch, places: list[int], columns: Columns
    ) -> Column:
        if variable == "headers":
            shown = [
                self._decoder.headers(batch.headers[at], batch.keys[at], batch.values[at])
                for at in places
            ]
            headers = list(chain.from_iterable(shown))
            values = with_binaries([header.value for header in headers])
            return Maps(bounds_of(shown), [header.name for header in headers], values)
        payloads, others, decode, as_variable = (
            (batch.values, batch.keys, self._decoder.value, _as_value)
            if variable == "value"
            else (batch.keys, batch.values, self._decoder.key, _as_key)
        )
        parts = [
            columns.note(at, variable, decode(payloads[at], batch.headers[at], others[at]))
            for at in places
        ]
        return with_binaries(list(map(as_variable, parts)))


def _without_time(timestamps: list[int]) -> dict[int, DecodeProblem]:
    if min(timestamps) in REAL_TIMES and max(timestamps) in REAL_TIMES:
        return {}
    return {at: NO_TIME for at, stamp in enumerate(timestamps) if stamp not in REAL_TIMES}


def _as_value(value: Decoded) -> Any:
    if value.structured:
        return Raw(value.json())
    if value.format == "text" and OPENS_SCALAR.match(value.document):
        try:
            parse_json(stored := value.document.encode())
        except ValueError:
            return value.document
        return Raw(stored)
    return value.document or None


def _as_key(key: Decoded) -> Any:
    if key.format == "json":
        return key.text()
    return Raw(key.json()) if key.structured else key.document

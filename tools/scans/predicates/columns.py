"""Turns a batch of records into the values of a script's variables, one column for each."""

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import msgspec
from msgspec import Raw

from clusters.codecs.decoded import Decoded
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.documents import parse_json
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.projector import projector
from clusters.codecs.projection.shapes import Column, Maps, Packed, bounds_of, with_binaries

OPENS_SCALAR = re.compile(r'\s*(["\d-]|true|false|null)')


@dataclass
class Columns:
    size: int
    columns: dict[str, Column] = field(default_factory=dict)
    undecodable: set[int] = field(default_factory=set)
    unavailable: set[int] = field(default_factory=set)

    def pack(self) -> tuple[str, bytearray]:
        """JSON, and the bytes in which it names a range for each `Packed`."""
        attached = bytearray()

        def attach(packed: Packed) -> tuple[int, int]:
            attached.extend(packed.bytes)
            return len(attached) - len(packed.bytes), len(attached)

        text = msgspec.json.encode({"size": self.size, "columns": self.columns}, enc_hook=attach)
        return text.decode(), attached

    def note(self, index: int, part: Decoded) -> Decoded:
        if part.error:
            (self.unavailable if part.registry_unreachable else self.undecodable).add(index)
        return part


class Packer:
    """Takes the shortcuts where they are sure of a record, and the plain path elsewhere."""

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
        for variable, project in self._projectors.items():
            projected = project(batch)
            if left := sorted(projected.left):
                projected.pieces.append((left, self.plainly(variable, batch, left, columns)))
            columns.columns[variable] = projected.column()
        return columns

    def plainly(self, variable: str, batch: Batch, places: list[int], columns: Columns) -> Column:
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
            columns.note(at, decode(payloads[at], batch.headers[at], others[at])) for at in places
        ]
        return with_binaries(list(map(as_variable, parts)))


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

"""Turns a batch of records into the values of a script's variables, one column for each."""

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec import Raw

from clusters.codecs.decoded import Decoded
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.documents import json_bytes, parse_json
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.projector import projector
from clusters.codecs.scalars import base64_text

OPENS_SCALAR = re.compile(r'\s*(["\d-]|true|false|null)')


@dataclass
class Columns:
    size: int
    columns: dict[str, list[Any]] = field(default_factory=dict)
    # JSON has no bytes, so they travel apart: variable, row, header name if any, and base64.
    binaries: list[tuple[str, int, str | None, str]] = field(default_factory=list)
    undecodable: set[int] = field(default_factory=set)
    unavailable: set[int] = field(default_factory=set)

    def pack(self) -> bytes:
        return json_bytes({"size": self.size, "columns": self.columns, "binaries": self.binaries})

    def put(self, variable: str, index: int, shown: Any) -> None:
        if isinstance(shown, bytes):
            self.binaries.append((variable, index, None, base64_text(shown)))
            shown = None
        self.columns[variable][index] = shown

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
            columns.columns[variable] = projected.rows
            for index in projected.left:
                columns.put(variable, index, self._plainly(variable, batch, index, columns))
        return columns

    def _plainly(self, variable: str, batch: Batch, index: int, columns: Columns) -> Any:
        headers = batch.headers[index]
        if variable == "value":
            return _as_value(columns.note(index, self._decoder.value(batch.values[index], headers)))
        if variable == "key":
            return _as_key(columns.note(index, self._decoder.key(batch.keys[index], headers)))
        shown = {name: value for name, value, _ in self._decoder.headers(headers)}
        for name, value in shown.items():
            if isinstance(value, bytes):
                columns.binaries.append((variable, index, name, base64_text(value)))
                shown[name] = None
        return shown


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

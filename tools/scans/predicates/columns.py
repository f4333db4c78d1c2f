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
from clusters.codecs.scalars import base64_text
from clusters.kafka.records import Headers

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

    def put(self, variable: str, index: int, part: Decoded, shown: Any) -> None:
        if part.error:
            self.undecodable.add(index)
        if part.registry_unreachable:
            self.unavailable.add(index)
        if isinstance(shown, bytes):
            self.binaries.append((variable, index, None, base64_text(shown)))
            shown = None
        self.columns[variable][index] = shown


class Packer:
    def __init__(self, decoder: TopicDecoder, wanted: dict[str, Fields]) -> None:
        self._decoder = decoder
        self._wanted = wanted

    def columns(self, batch: Batch) -> Columns:
        columns = Columns(len(batch))
        for variable in self._wanted:
            columns.columns[variable] = [None] * len(batch)
        if "value" in self._wanted:
            for index in range(len(batch)):
                value = self._decoder.value(batch.values[index], batch.headers[index])
                columns.put("value", index, value, _as_value(value))
        if "key" in self._wanted:
            for index in range(len(batch)):
                key = self._decoder.key(batch.keys[index], batch.headers[index])
                columns.put("key", index, key, _as_key(key))
        if "headers" in self._wanted:
            for index in range(len(batch)):
                self._put_headers(columns, index, batch.headers[index])
        for variable in self._wanted.keys() & {"partition", "offset", "timestamp"}:
            columns.columns[variable] = getattr(batch, f"{variable}s")
        return columns

    def _put_headers(self, columns: Columns, index: int, headers: Headers) -> None:
        shown = {name: value for name, value, _ in self._decoder.headers(headers)}
        for name, value in shown.items():
            if isinstance(value, bytes):
                columns.binaries.append(("headers", index, name, base64_text(value)))
                shown[name] = None
        columns.columns["headers"][index] = shown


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

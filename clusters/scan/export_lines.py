"""Matches as the bytes of an export. Gzip members, like lines, can simply be joined."""

import csv
import gzip
import io
from base64 import b64encode
from collections.abc import Iterable
from typing import Any

import msgspec

from audit.spreadsheets import inert_cell
from clusters.codecs.formats import FORMATS
from clusters.kafka.records import Record
from clusters.scan.query import ExportFormat

COLUMNS = (
    *("partition", "offset", "timestamp", "key", "value", "headers"),
    *("format", "key_format", "schema_id", "decode_error", "transaction"),
)

_json = msgspec.json.Encoder()


def header(export: ExportFormat) -> bytes:
    return _packed(export, _csv([COLUMNS]) if export.csv else b"")


def encode(export: ExportFormat, messages: list[dict[str, Any]]) -> bytes:
    data = _csv(map(_row, messages)) if export.csv else _json.encode_lines(messages)
    return _packed(export, data)


def add_stored_bytes(message: dict[str, Any], record: Record) -> None:
    """Keep what decoding loses, so that the record can be rebuilt byte for byte."""
    if not FORMATS[message.get("key_format", "text")].lossless:
        message["key_base64"] = b64encode(record.key or b"").decode()
    if not FORMATS[message["format"]].lossless:
        message["value_base64"] = b64encode(record.value or b"").decode()


def _row(message: dict[str, Any]) -> list[object]:
    if "headers" in message:
        headers = message.get("header_list", message["headers"])
        message = {**message, "headers": _json.encode(headers).decode()}
    cells = map(message.get, COLUMNS)
    return [inert_cell(cell) if isinstance(cell, str) else cell for cell in cells]


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()


def _packed(export: ExportFormat, data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=1, mtime=0) if export.gzip else data

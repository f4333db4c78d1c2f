"""What a sample of decoded records has in common. It sees only what masks left."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from clusters.codecs.decoded import Decoded, DecodedRecord
from clusters.codecs.documents import json_bytes
from clusters.codecs.masks import REDACTED
from clusters.masking import MAX_PATH_LENGTH
from tools.messages.rendering import cut_bytes
from tools.shapes import Output

EXAMPLE_BYTES = 60
KEY_EXAMPLE_BYTES = 512

_TYPES = {str: "string", bool: "boolean", type(None): "null"}


class ValueFormats(Output):
    json_count: int = Field(alias="json")
    text: int
    binary: int
    avro: int = 0
    protobuf: int = 0
    json_schema: int = 0
    json_nan: int = 0
    msgpack: int = 0
    int32: int = 0
    int64: int = 0
    uuid: int = 0
    null: int = 0
    undecodable: int = 0


class JsonField(Output):
    path: str
    types: list[str]
    present: int
    example: str | None = None


class KeyStats(Output):
    present: int
    absent: int
    # Null if a mask hides whether keys differ.
    unique: int | None
    all_unique: bool | None
    examples: list[str] = []


class SchemaCount(Output):
    format: str
    schema_id: int | None = None
    schema_guid: str = ""
    message_type: str = ""
    count: int


def value_formats(records: Sequence[DecodedRecord]) -> ValueFormats:
    counts = Counter("undecodable" if r.value.error else r.value.format for r in records)
    return ValueFormats.model_validate({"json": 0, "text": 0, "binary": 0, **counts})


def json_fields(records: Sequence[DecodedRecord]) -> list[JsonField]:
    counts: Counter[str] = Counter()
    types: dict[str, set[str]] = {}
    examples: dict[str, str] = {}
    for record in records:
        for path, leaf in _leaves(record.value):
            counts[path] += 1
            types.setdefault(path, set()).add(_TYPES.get(type(leaf), "number"))
            if path not in examples and leaf is not None:
                text = leaf if isinstance(leaf, str) else json_bytes(leaf).decode()
                examples[path] = cut_bytes(text, EXAMPLE_BYTES)
    return [
        JsonField(path=path, types=sorted(types[path]), present=count, example=examples.get(path))
        for path, count in sorted(counts.items())
    ]


def key_stats(records: Sequence[DecodedRecord]) -> KeyStats:
    keys = [record.key for record in records if record.key.format != "null"]
    texts = list(dict.fromkeys(key.text() for key in keys if not key.withheld))
    hidden = any(key.withheld for key in keys) or any(REDACTED in text for text in texts)
    return KeyStats(
        present=len(keys),
        absent=len(records) - len(keys),
        unique=None if hidden else len(texts),
        all_unique=None if hidden else 0 < len(texts) == len(keys),
        examples=[cut_bytes(text, KEY_EXAMPLE_BYTES) for text in texts[:3]],
    )


def key_in_value(records: Sequence[DecodedRecord]) -> list[str]:
    holders = [_paths_holding_key(record) for record in records if record.value.structured]
    return sorted(set.intersection(*holders)) if holders else []


def schema_counts(records: Sequence[DecodedRecord]) -> list[SchemaCount]:
    counts = Counter(
        (value.schema_id or 0, value.schema_guid, value.message_type, value.format)
        for value in (record.value for record in records)
        if value.format in ("avro", "protobuf", "json_schema")
    )
    return [
        SchemaCount(
            format=kind, schema_id=number or None, schema_guid=guid, message_type=name, count=count
        )
        for (number, guid, name, kind), count in sorted(counts.items())
    ]


def _paths_holding_key(record: DecodedRecord) -> set[str]:
    key = record.key
    if key.format in ("null", "binary") or key.document == REDACTED:
        return set()
    text = key.document if isinstance(key.document, str) else key.text()
    return {path for path, leaf in _leaves(record.value) if leaf == text}


def _leaves(value: Decoded) -> Iterator[tuple[str, Any]]:
    """In document order, without recursion, since a document may be nested very deeply."""
    pending = [("", value.document)] if isinstance(value.document, dict | list) else []
    while pending:
        path, node = pending.pop()
        if isinstance(node, dict):
            pending += [
                (cut_bytes(f"{path}.{name}", MAX_PATH_LENGTH), node[name])
                for name in reversed(node)
            ]
        elif isinstance(node, list):
            each = f"{path}[*]"[:MAX_PATH_LENGTH]
            pending += [(each, item) for item in reversed(node)]
        else:
            yield path.removeprefix("."), node

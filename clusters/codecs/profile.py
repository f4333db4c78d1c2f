"""What a sample of decoded records has in common. It sees only what masks left."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from clusters.codecs.decoded import Decoded, DecodedRecord
from clusters.codecs.documents import json_bytes
from clusters.codecs.formats import FORMATS
from clusters.codecs.leaves import leaves_of
from clusters.codecs.masks.repeats import REDACTED
from clusters.codecs.rendering import cut_bytes
from clusters.results import Output

EXAMPLE_BYTES = 60
KEY_EXAMPLE_BYTES = 512
# A map whose names are ids has a new path in every record.
MAX_PATHS = 20_000

_TYPES = {str: "string", bool: "boolean", type(None): "null"}
_ALWAYS_COUNTED = {"json": 0, "text": 0, "binary": 0}


class _CommonFormats(Output):
    json_count: int = Field(alias="json")
    text: int
    binary: int


_OTHER_COUNTS: dict[str, Any] = {
    name: (int, 0) for name in (*FORMATS, "undecodable") if name not in _ALWAYS_COUNTED
}
if TYPE_CHECKING:
    ValueFormats = _CommonFormats
else:
    ValueFormats = create_model("ValueFormats", __base__=_CommonFormats, **_OTHER_COUNTS)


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


@dataclass
class RecordCounts:
    """Counts over some of the records."""

    formats: Counter[str] = field(default_factory=Counter)
    schemas: Counter[tuple[int, str, str, str]] = field(default_factory=Counter)
    paths: Counter[str] = field(default_factory=Counter)

    def value_formats(self) -> ValueFormats:
        return ValueFormats.model_validate(_ALWAYS_COUNTED | self.formats)


class Profile:
    """Takes one record at a time and keeps no document, which can be many times its record's size.

    Its counts are of the sample. Records from elsewhere in the log are counted apart, and add
    the paths, types and schemas that the sample lacks.
    """

    def __init__(self) -> None:
        self.sample, self.elsewhere = RecordCounts(), RecordCounts()
        # Whether some values or paths were passed over, since there were too many.
        self.partial = False
        self._types: dict[str, set[str]] = {}
        self._examples: dict[str, str] = {}
        self._keys: list[str] = []
        self._keyless, self._keys_withheld = 0, 0
        self._holding_key: set[str] | None = None

    def add(self, record: DecodedRecord) -> None:
        self._add_value(record, self.sample)
        if record.key.format == "null":
            self._keyless += 1
        elif record.key.withheld:
            self._keys_withheld += 1
        else:
            self._keys.append(record.key.text())

    def add_from_elsewhere(self, record: DecodedRecord) -> None:
        self._add_value(record, self.elsewhere)

    def json_fields(self) -> list[JsonField]:
        return [
            JsonField(
                path=path,
                types=sorted(types),
                present=self.sample.paths[path],
                example=self._examples.get(path),
            )
            for path, types in sorted(self._types.items())
        ]

    def key_stats(self) -> KeyStats:
        texts = list(dict.fromkeys(self._keys))
        hidden = self._keys_withheld or any(REDACTED in text for text in texts)
        return KeyStats(
            present=len(self._keys) + self._keys_withheld,
            absent=self._keyless,
            unique=None if hidden else len(texts),
            all_unique=None if hidden else 0 < len(texts) == len(self._keys),
            examples=[cut_bytes(text, KEY_EXAMPLE_BYTES) for text in texts[:3]],
        )

    def key_in_value(self) -> list[str]:
        return sorted(self._holding_key or ())

    def schema_counts(self, counts: RecordCounts) -> list[SchemaCount]:
        """Every schema that was seen anywhere, with its count in one tally."""
        return [
            _schema_count(*schema, counts.schemas[schema])
            for schema in sorted(self.sample.schemas + self.elsewhere.schemas)
        ]

    def _add_value(self, record: DecodedRecord, counts: RecordCounts) -> None:
        value = record.value
        counts.formats["undecodable" if value.error else value.format] += 1
        if (row := FORMATS[value.format]).schema or row.registered:
            schema = (value.schema_id or 0, value.schema_guid, value.message_type, value.format)
            counts.schemas[schema] += 1
        leaves, whole = leaves_of(value.document)
        self.partial |= not whole
        for path, leaf in leaves:
            if path not in self._types and len(self._types) == MAX_PATHS:
                self.partial = True
                continue
            counts.paths[path] += 1
            self._types.setdefault(path, set()).add(_TYPES.get(type(leaf), "number"))
            if path not in self._examples and leaf is not None:
                self._examples[path] = cut_bytes(_text(leaf), EXAMPLE_BYTES)
        if value.structured and self._holding_key != set():
            holding = _paths_holding(record.key, leaves)
            self._holding_key = holding & (self._holding_key or holding)


def json_fields(records: Iterable[DecodedRecord]) -> list[JsonField]:
    profile = Profile()
    for record in records:
        profile.add(record)
    return profile.json_fields()


def _schema_count(number: int, guid: str, name: str, kind: str, count: int) -> SchemaCount:
    return SchemaCount(
        format=kind, schema_id=number or None, schema_guid=guid, message_type=name, count=count
    )


def _paths_holding(key: Decoded, leaves: list[tuple[str, Any]]) -> set[str]:
    """Compared as they are shown, so that the key "8812" equals the number 8812."""
    if key.format == "null" or key.withheld or key.document == REDACTED:
        return set()
    text = key.document if isinstance(key.document, str) else key.text()
    return {path for path, leaf in leaves if leaf is not None and _text(leaf) == text}


def _text(leaf: Any) -> str:
    return leaf if isinstance(leaf, str) else json_bytes(leaf).decode()

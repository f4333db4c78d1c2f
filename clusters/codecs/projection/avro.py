"""Avro: pyruhvro reads a batch into Arrow columns, and the wanted ones are converted.

All of each record is read, since one that is broken after the wanted fields is undecodable.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import pyruhvro

from clusters.codecs.avro.types import AvroField, AvroType
from clusters.codecs.field_selection import Fields
from clusters.codecs.framing import long_bytes
from clusters.codecs.projection.avro_columns import column_builder, symbols
from clusters.codecs.projection.base import (
    BatchDecoder,
    NotProjectable,
    Projection,
    record_by_record,
)
from clusters.codecs.projection.columns import Column

# Each named type is expanded wherever it is used.
MAX_TYPES = 2_000
MAX_DEPTH = 24
# The start of the block count -2^63, which pyruhvro takes for an empty block.
UNCOUNTABLE = b"\xff" * 9

# How often a recursive type may hold itself. Every level costs time, used or not.
UNROLLINGS = (2, 3, 4, 5, 6, 8, 11)
# An enum without symbols, which no bytes can be read as.
_NEVER = AvroField("", AvroType("enum", "never"), None)
_REACHED_NEVER = "enum index"


def avro_decoder(projection: Projection) -> BatchDecoder[bytes]:
    """A recursive type is unrolled further whenever a batch needs it, for as long as that fits."""
    root, too_deep = projection.codec.type, record_by_record(projection)
    # Any other root has rules of its own, in masks and in the registry's framing.
    if root.kind != "record":
        raise NotProjectable
    deeper = _unrollings(root, projection.start, projection.fields)
    if not (first := next(deeper, None)):
        raise NotProjectable
    current = first

    def decode_batch(payloads: list[bytes]) -> Column:
        nonlocal current
        while True:
            try:
                return current(payloads)
            except ValueError as error:
                if _REACHED_NEVER not in str(error):
                    raise
            if not (following := next(deeper, None)):
                return too_deep(payloads)
            current = following

    return decode_batch


def _unrollings(root: AvroType, start: int, fields: Fields) -> Iterator[BatchDecoder[bytes]]:
    with suppress(NotProjectable):
        for times in UNROLLINGS:
            unroller = _Unroller(times)
            yield _unrolled_decoder(unroller.unroll(root), start, fields)
            if not unroller.is_truncated:
                return


def _unrolled_decoder(root: AvroType, start: int, fields: Fields) -> BatchDecoder[bytes]:
    """Reads a batch as one array, in which a random marker follows each record.

    The markers come out intact only if every record ends exactly where its payload does.
    """
    marker = os.urandom(7) + b"\x01"
    rewriter = _SchemaRewriter()
    prefix = ["boolean", "float"] if start else []
    framed = rewriter.record([*prefix, rewriter.rewrite(root), "double"])
    schema = json.dumps(rewriter.record([{"type": "array", "items": framed}]))
    column = column_builder(root, fields)

    def decode_batch(payloads: list[bytes]) -> Column:
        data = marker.join([long_bytes(len(payloads)) + payloads[0], *payloads[1:], b"\0"])
        if UNCOUNTABLE in data:
            raise ValueError("may hold an impossible count")
        *_, bodies, markers = pyruhvro.deserialize_array([data], schema)[0].values.flatten()
        if markers.buffers()[1].to_pybytes() != marker * len(payloads):
            raise ValueError("a record is too short or too long")
        _check_text(root, bodies)
        return column(bodies)

    return decode_batch


class _Unroller:
    """Arrow has no recursive types, so one is expanded a few times, and then fits no record."""

    def __init__(self, times: int) -> None:
        self._times = times
        self._types = count()
        self.is_truncated = False

    def unroll(self, of: AvroType, above: tuple[AvroType, ...] = ()) -> AvroType:
        if next(self._types) > MAX_TYPES or len(above) > MAX_DEPTH:
            raise NotProjectable
        if above.count(of) == self._times:
            self.is_truncated = True
            return replace(of, fields=[_NEVER])
        above = (*above, of)
        fields = [each._replace(type=self.unroll(each.type, above)) for each in of.fields]
        return replace(of, fields=fields, members=[self.unroll(m, above) for m in of.members])


class _SchemaRewriter:
    """Rewrites a schema in the few types that pyruhvro reads quickly, with the same encoding."""

    def __init__(self) -> None:
        self._numbers = count()

    def record(self, types: list[Any]) -> dict[str, Any]:
        fields = [{"name": f"f{index}", "type": each} for index, each in enumerate(types)]
        return {"type": "record", "name": f"t{next(self._numbers)}", "fields": fields or _NOTHING}

    def rewrite(self, of: AvroType) -> Any:
        parts = list(map(self.rewrite, [field.type for field in of.fields] or of.members))
        match of.kind:
            case "record":
                return self.record(parts)
            case "array" if not of.members[0].empty_values:
                return {"type": "array", "items": parts[0]}
            case "map":
                return {"type": "map", "values": parts[0]}
            case "union" if of.optional:
                return parts
            case "union" if 0 < len(parts) < 128:
                # Branches must differ, and int and long no longer would.
                return [self.record([part]) for part in parts]
            case "enum":
                name = f"t{next(self._numbers)}"
                return {"type": "enum", "name": name, "symbols": list(symbols(of))}
            case "fixed" if 0 < of.size <= 64 and of.size % 4 == 0:
                return self.record(["float"] * (of.size // 4))
            case "int":
                return "long"
            case "bytes":
                return "string"
            case "null" | "boolean" | "long" | "float" | "double" | "string":
                return of.kind
        raise NotProjectable


_NOTHING = [{"name": "nothing", "type": "null"}]


def _check_text(of: AvroType, array: Any) -> None:
    """pyruhvro does not check UTF-8, which is what lets bytes pass as a string."""
    match of.kind:
        case "string":
            array.validate(full=True)
        case "record" if array.null_count < len(array):
            for index, field in enumerate(of.fields):
                _check_text(field.type, array.field(index))
        case "array":
            _check_text(of.members[0], array.values)
        case "map":
            array.keys.validate(full=True)
            _check_text(of.members[0], array.items)
        case "union" if of.optional:
            _check_text(of.optional, array)
        case "union":
            for index, branch in enumerate(of.members):
                _check_text(branch, array.field(index).field(0))

"""A shortcut for Avro: pyruhvro reads a batch into Arrow columns, and the wanted ones are shown.

All of each record is read, since one that is broken after the wanted fields is undecodable.
"""

import json
import os
from collections.abc import Callable
from itertools import count
from math import isfinite
from struct import Struct
from typing import Any

import pyarrow
import pyruhvro

from clusters.codecs.avro.reader import conversion
from clusters.codecs.avro.types import BRANCH, AvroType
from clusters.codecs.framing import long_bytes
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.rows import Shortcut, Unsuited, object_type

# Each named type is spelt out wherever it is used, so a recursive schema passes these too.
MAX_TYPES = 2_000
MAX_DEPTH = 24
# The start of the block count -2^63, which pyruhvro takes for an empty block.
UNCOUNTABLE = b"\xff" * 9

Show = Callable[[Any], list[Any]]


def avro_shortcut(root: AvroType, start: int, fields: Fields) -> Shortcut[bytes]:
    """Reads a batch as one array, in which a random mark follows each record.

    The marks come out intact only if every record ends exactly where its payload does.
    """
    # Any other root has rules of its own, in masks and in the registry's framing.
    if root.kind != "record":
        raise Unsuited
    mark = os.urandom(7) + b"\x01"
    speller = _Speller()
    prefix = ["boolean", "float"] if start else []
    framed = speller.record([*prefix, speller.spell(root), "double"])
    schema = json.dumps(speller.record([{"type": "array", "items": framed}]))
    show = _show(root, fields)

    def shortcut(payloads: list[bytes]) -> list[Any]:
        data = mark.join([long_bytes(len(payloads)) + payloads[0], *payloads[1:], b"\0"])
        if UNCOUNTABLE in data:
            raise ValueError("may hold an impossible count")
        *_, bodies, marks = pyruhvro.deserialize_array([data], schema)[0].values.flatten()
        if marks.buffers()[1].to_pybytes() != mark * len(payloads):
            raise ValueError("a record is too short or too long")
        _check_text(root, bodies)
        return show(bodies)

    return shortcut


class _Speller:
    """Spells a schema in the few types that pyruhvro reads quickly, with the same encoding."""

    def __init__(self) -> None:
        self._numbers = count()

    def record(self, types: list[Any]) -> dict[str, Any]:
        fields = [{"name": f"f{index}", "type": each} for index, each in enumerate(types)]
        return {"type": "record", "name": f"t{next(self._numbers)}", "fields": fields or _NOTHING}

    def spell(self, of: AvroType, depth: int = 0) -> Any:
        number = next(self._numbers)
        if number > MAX_TYPES or depth > MAX_DEPTH:
            raise Unsuited
        parts = [self.spell(part, depth + 1) for part in _parts(of)]
        match of.kind:
            case "record":
                return self.record(parts)
            case "array" if not of.members[0].free_values:
                return {"type": "array", "items": parts[0]}
            case "map":
                return {"type": "map", "values": parts[0]}
            case "union" if _is_optional(of):
                return parts
            case "union" if 0 < len(parts) < 128:
                # Branches must differ, and int and long no longer would.
                return [self.record([part]) for part in parts]
            case "enum" if of.symbols:
                return {"type": "enum", "name": f"t{number}", "symbols": list(_symbols(of))}
            case "fixed" if 0 < of.size <= 64 and of.size % 4 == 0:
                return self.record(["float"] * (of.size // 4))
            case "int":
                return "long"
            case "bytes":
                return "string"
            case "null" | "boolean" | "long" | "float" | "double" | "string":
                return of.kind
        raise Unsuited


_NOTHING = [{"name": "nothing", "type": "null"}]


def _parts(of: AvroType) -> list[AvroType]:
    return [field.type for field in of.fields] or of.members


def _is_optional(of: AvroType) -> bool:
    return len(of.members) == 2 and sum(branch.kind == "null" for branch in of.members) == 1


def _present(optional: AvroType) -> AvroType:
    return next(branch for branch in optional.members if branch.kind != "null")


def _symbols(of: AvroType) -> dict[str, str]:
    return {f"s{index}": symbol for index, symbol in enumerate(of.symbols)}


def _check_text(of: AvroType, array: Any) -> None:
    """pyruhvro does not check UTF-8, which is what lets bytes pass as a string."""
    match of.kind:
        case "string":
            array.validate(full=True)
        case "record":
            for index, field in enumerate(of.fields):
                _check_text(field.type, array.field(index))
        case "array":
            _check_text(of.members[0], array.values)
        case "map":
            array.keys.validate(full=True)
            _check_text(of.members[0], array.items)
        case "union" if _is_optional(of):
            _check_text(_present(of), array)
        case "union":
            for index, branch in enumerate(of.members):
                _check_text(branch, array.field(index).field(0))


def _show(of: AvroType, fields: Fields) -> Show:
    """From an Arrow array to its rows. A row under a null, or in another branch, is arbitrary."""
    match of.kind:
        case "record":
            return _records(of, fields)
        case "array" if fields is None:
            show = _show(of.members[0], None)
            return lambda array: _cut(show(array.values), array)
        case "map":
            return _maps(of, fields)
        case "union" if _is_optional(of):
            return _optionals(_present(of), fields)
        case "union":
            return _branches(of, fields)
    # Only an object can be cut down. A mask may hide anything else that stands in its place.
    if fields is not None and of.kind != "null":
        raise Unsuited
    return _scalars(of)


def _records(of: AvroType, fields: Fields, branch_name: str = "") -> Show:
    shows = {
        field.name: (index, _show(field.type, fields and fields[field.name]))
        for index, field in sorted(enumerate(of.fields), key=lambda pair: pair[1].name)
        if fields is None or field.name in fields
    }
    kind = object_type(dict.fromkeys([BRANCH] * bool(branch_name) + list(shows), Any))

    def records(array: Any) -> list[Any]:
        columns = [[branch_name] * len(array)] if branch_name else []
        columns += [show(array.field(index)) for index, show in shows.values()]
        return list(map(kind, *columns)) if columns else [kind()] * len(array)

    return records


def _cut(items: list[Any], lists: Any) -> list[Any]:
    ends = lists.offsets.to_pylist()
    return list(map(items.__getitem__, map(slice, ends, ends[1:])))


def _maps(of: AvroType, fields: Fields) -> Show:
    if fields and any(inner is not None for inner in fields.values()):
        raise Unsuited
    show = _show(of.members[0], None)

    def maps(array: Any) -> list[Any]:
        entries = list(zip(array.keys.to_pylist(), show(array.items), strict=True))
        found = map(dict, _cut(entries, array))
        if fields is None:
            return list(map(dict, map(sorted, map(dict.items, found))))
        return [{name: each[name] for name in fields if name in each} for each in found]

    return maps


def _optionals(of: AvroType, fields: Fields) -> Show:
    show = _show(of, fields)
    if of.kind not in ("record", "array", "map", "fixed"):
        return show
    return lambda array: [
        row if present else None
        for row, present in zip(show(array), array.is_valid().to_pylist(), strict=True)
    ]


def _branches(of: AvroType, fields: Fields) -> Show:
    shows = [
        _records(branch, fields, branch.name)
        if branch.kind == "record" and of.names_its_records
        else _show(branch, fields)
        for branch in of.members
    ]

    def branches(array: Any) -> list[Any]:
        columns = [show(array.field(index).field(0)) for index, show in enumerate(shows)]
        return [columns[chosen][row] for row, chosen in enumerate(array.type_codes.to_pylist())]

    return branches


def _scalars(of: AvroType) -> Show:
    convert = _symbols(of).get if of.kind == "enum" else conversion(of)

    def scalars(array: Any) -> list[Any]:
        raw = _raw(of, array)
        if convert is None or (of.kind == "double" and isfinite(sum(filter(None, raw)))):
            return raw
        if array.null_count:
            return [None if each is None else convert(each) for each in raw]
        return list(map(convert, raw))

    return scalars


def _raw(of: AvroType, array: Any) -> list[Any]:
    if of.kind == "fixed":
        words = [
            floats.view(pyarrow.uint32()).fill_null(0).to_pylist() for floats in array.flatten()
        ]
        return list(map(Struct(f"<{len(words)}I").pack, *words))
    raw: list[Any] = (array.view(pyarrow.binary()) if of.kind == "bytes" else array).to_pylist()
    return raw

"""Checks a document against its Avro schema, and writes it with fastavro.

By itself fastavro would guess a union's branch, and drop or round what does not fit. So it gets
values that are already checked and converted, with each branch chosen.
"""

import io
import struct
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from math import isinf
from typing import Any, NamedTuple

from fastavro import schemaless_writer

from clusters.codecs.avro.types import BRANCH, NO_DEFAULT, AvroType
from clusters.codecs.decoded import Encoded, Unencodable
from clusters.codecs.scalars import NON_FINITE

MAX_WARNINGS = 5


class _Datum(NamedTuple):
    """A value as fastavro takes it."""

    value: Any
    warnings: tuple[str, ...] = ()


def write(of: AvroType, document: Any) -> Encoded:
    value, warnings = _Validator().datum(of, document)
    schemaless_writer(buffer := io.BytesIO(), _plain_schema(of, set()), value)
    return Encoded(buffer.getvalue(), warnings)


def _plain_schema(of: AvroType, defined: set[AvroType]) -> Any:
    """Encodes the same, without the logical types and the names that fastavro would refuse."""
    if of in defined:
        return _name(of)
    members = [_plain_schema(each, defined) for each in of.members]
    match of.kind:
        case "union":
            # fastavro finds a branch by its name, and two may be of one type.
            return [_record_schema(_name(of, at), {"value": x}) for at, x in enumerate(members)]
        case "array" | "map":
            return {"type": of.kind, "items" if of.kind == "array" else "values": members[0]}
        case "record":
            defined.add(of)
            fields = {each.name: _plain_schema(each.type, defined) for each in of.fields}
            return _record_schema(_name(of), fields)
        case "fixed" if of.size:
            defined.add(of)
            return {"type": "fixed", "name": _name(of), "size": of.size}
    return {"enum": "int", "fixed": "null"}.get(of.kind, of.kind)


def _record_schema(name: str, types: dict[str, Any]) -> dict[str, Any]:
    fields = [{"name": field, "type": schema} for field, schema in types.items()]
    return {"type": "record", "name": name, "fields": fields}


def _name(of: AvroType, branch: int = 0) -> str:
    return f"t{id(of)}_{branch}"


class _Validator:
    """For one document. A schema's defaults are `raw`: they ignore logical types."""

    def __init__(self, *, raw: bool = False) -> None:
        self._raw = raw
        # Each branch of a union is tried, so without this nested unions take exponential time.
        self._tried: dict[tuple[AvroType, int], _Datum | Unencodable] = {}

    def datum(self, of: AvroType, value: Any, path: str = "") -> _Datum:
        try:
            if of.logical and not self._raw:
                value = of.logical.parse(value)
            match of.kind, value:
                case "union", _:
                    return self._union(of, value, path)
                case "record", dict():
                    return self._record(of, value, path)
                case "array", list():
                    items = [
                        self.datum(of.members[0], item, f"{path}[{index}]")
                        for index, item in enumerate(value)
                    ]
                    return _Datum([item.value for item in items], _warnings(items))
                case "map", dict():
                    inner = _member(path, "*")
                    return _object(
                        {_utf8(k): self.datum(of.members[0], x, inner) for k, x in value.items()}
                    )
            return _Datum(_scalar(of, value))
        except ValueError as error:
            raise Unencodable(f"{_place(path)}: {error}") from None
        except OverflowError:
            raise Unencodable(f"{_place(path)}: the number is too large for {of.name}") from None

    def _record(self, of: AvroType, value: dict[str, Any], path: str) -> _Datum:
        names = [each.name for each in of.fields]
        if BRANCH in value and not _is_called(of, value[BRANCH]):
            raise ValueError(f"expected {BRANCH} to be {of.name}")
        if unknown := sorted(value.keys() - {BRANCH, *names}):
            hint = "".join(
                f"; did you mean {near}?" for near in get_close_matches(unknown[0], names, 1)
            )
            raise Unencodable(f"unknown field {_member(path, unknown[0])} (not in {of.name}){hint}")
        parts = {}
        for name, field_type, default, _ in of.fields:
            if name in value:
                parts[name] = self.datum(field_type, value[name], _member(path, name))
            elif default is NO_DEFAULT:
                raise Unencodable(f"missing field {_member(path, name)}, which has no default")
            else:
                parts[name] = _Validator(raw=True).datum(field_type, default, _member(path, name))
        return _object(parts)

    def _union(self, of: AvroType, value: Any, path: str) -> _Datum:
        bare = [(branch, value) for branch in of.members]
        wrapped = []
        if isinstance(value, dict) and len(value) == 1:
            [(name, inner)] = value.items()
            wrapped = [(branch, inner) for branch in of.members if _is_called(branch, name)]
        tried = [(branch, self._try(branch, inner, path)) for branch, inner in bare + wrapped]
        fits = [(branch, outcome) for branch, outcome in tried if isinstance(outcome, _Datum)]
        if not fits:
            raise _no_branch(tried[len(bare) :] or tried, value, path)
        chosen, datum = fits[0]
        written = _Datum(
            (_name(of, of.members.index(chosen)), {"value": datum.value}),
            datum.warnings[:MAX_WARNINGS],
        )
        if len(fits) == 1 or self._raw:
            return written
        several = f"{_place(path)} fits {' and '.join(branch.name for branch, _ in fits)}"
        if sum(branch.kind == "record" for branch, _ in fits) > 1:
            raise Unencodable(f'{several}: choose one by adding "{BRANCH}": "{chosen.name}"')
        warning = (
            f"In the Avro union, {several}, and is written as {chosen.name}. "
            f'To choose, wrap it: {{"{fits[1][0].name}": …}}.'
        )
        return _Datum(written.value, (*written.warnings, warning))

    def _try(self, of: AvroType, value: Any, path: str) -> _Datum | Unencodable:
        key = (of, id(value))
        if key not in self._tried or not isinstance(value, dict | list):
            try:
                self._tried[key] = self.datum(of, value, path)
            except Unencodable as error:
                self._tried[key] = error
        return self._tried[key]


def _scalar(of: AvroType, value: Any) -> Any:
    match of.kind, value:
        case ("null", None) | ("boolean", bool()):
            return value
        case _, bool():
            pass
        case "int" | "long", int():
            if max(value, ~value).bit_length() >= (32 if of.kind == "int" else 64):
                raise OverflowError
            return value
        case "float" | "double", int() | float() | Decimal() | "NaN" | "Infinity" | "-Infinity":
            if isinf(float(value)) and value not in NON_FINITE:
                raise OverflowError
            # Raises `OverflowError` where fastavro would write infinity.
            struct.pack("<f" if of.kind == "float" else "<d", float(value))
            return float(value)
        case "string", str():
            return _utf8(value)
        case "enum", _:
            if value not in of.symbols:
                raise ValueError(f"expected one of {', '.join(of.symbols[:50])}")
            return of.symbols.index(value)
        case "bytes" | "fixed", str() | bytes():
            return _bytes(of, value)
    raise ValueError(f"expected {of.name}")


def _bytes(of: AvroType, value: str | bytes) -> bytes:
    if isinstance(value, str):
        if max(value, default="") > "\xff":
            raise ValueError("expected bytes, as one character from \\u0000 to \\u00ff for each")
        value = value.encode("latin-1")
    if of.kind == "fixed" and len(value) != of.size:
        raise ValueError(f"expected exactly {of.size} bytes")
    return value


def _no_branch(
    tried: list[tuple[AvroType, _Datum | Unencodable]], value: Any, path: str
) -> Unencodable:
    """The reason from the branch that the caller meant, if only one is likely."""
    likely = [(branch, error) for branch, error in tried if branch.kind != "null"]
    if isinstance(value, dict) and len(likely) > 1:
        objects = [pair for pair in likely if pair[0].kind in ("record", "map")]
        likely = [pair for pair in objects if _is_called(pair[0], value.get(BRANCH))] or objects
    if len(likely) == 1:
        return Unencodable(str(likely[0][1]))
    reasons = "; ".join(f"as {branch.name}, {error}" for branch, error in likely or tried)
    return Unencodable(f"{_place(path)} fits no branch of its union ({reasons[:600]})")


def _is_called(of: AvroType, name: Any) -> bool:
    return name in (of.name, of.name.rpartition(".")[2])


def _utf8(text: str) -> str:
    """Raises `ValueError` for half a surrogate pair."""
    return text.encode().decode()


def _object(members: dict[str, _Datum]) -> _Datum:
    return _Datum({name: each.value for name, each in members.items()}, _warnings(members.values()))


def _warnings(parts: Iterable[_Datum]) -> tuple[str, ...]:
    return tuple(warning for part in parts for warning in part.warnings)[:MAX_WARNINGS]


def _member(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _place(path: str) -> str:
    return f"field {path}" if path else "the document"

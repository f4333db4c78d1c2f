"""Writes a document as Avro, refusing whatever would be dropped or guessed."""

import struct
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from math import isinf
from typing import Any

from clusters.codecs.avro.types import BRANCH, NO_DEFAULT, AvroType
from clusters.codecs.decoded import Encoded, Unfit
from clusters.codecs.framing import long_bytes
from clusters.codecs.scalars import NON_FINITE


class Writer:
    """Writes one document. A schema's defaults are `raw`: they ignore logical types."""

    def __init__(self, *, raw: bool = False) -> None:
        self._raw = raw
        # Each branch of a union is tried, so without this nested unions take exponential time.
        self._tried: dict[tuple[AvroType, int], Encoded | Unfit] = {}

    def write(self, of: AvroType, value: Any, path: str = "") -> Encoded:
        try:
            if of.logical and not self._raw:
                value = of.logical.parse(value)
            match of.kind, value:
                case "union", _:
                    return self._union(of, value, path)
                case "record", dict():
                    return self._record(of, value, path)
                case "array", list():
                    items = (
                        self.write(of.members[0], item, f"{path}[{index}]")
                        for index, item in enumerate(value)
                    )
                    return _blocks(len(value), items)
                case "map", dict():
                    return _blocks(len(value), self._entries(of, value, path))
            return Encoded(_scalar(of, value))
        except ValueError as error:
            raise Unfit(f"{_place(path)}: {error}") from None
        except OverflowError:
            raise Unfit(f"{_place(path)}: the number is too large for {of.name}") from None

    def _entries(self, of: AvroType, value: dict[str, Any], path: str) -> Iterable[Encoded]:
        for key, item in value.items():
            yield Encoded(_sized(key.encode()))
            yield self.write(of.members[0], item, _member(path, "*"))

    def _record(self, of: AvroType, value: dict[str, Any], path: str) -> Encoded:
        names = [each.name for each in of.fields]
        if BRANCH in value and not _is_called(of, value[BRANCH]):
            raise ValueError(f"expected {BRANCH} to be {of.name}")
        if unknown := sorted(value.keys() - {BRANCH, *names}):
            hint = "".join(
                f"; did you mean {near}?" for near in get_close_matches(unknown[0], names, 1)
            )
            raise Unfit(f"unknown field {_member(path, unknown[0])} (not in {of.name}){hint}")
        parts = []
        for name, field_type, default in of.fields:
            if name in value:
                parts.append(self.write(field_type, value[name], _member(path, name)))
            elif default is NO_DEFAULT:
                raise Unfit(f"missing field {_member(path, name)}, which has no default")
            else:
                parts.append(Writer(raw=True).write(field_type, default, _member(path, name)))
        return _joined(parts)

    def _union(self, of: AvroType, value: Any, path: str) -> Encoded:
        bare = [(branch, value) for branch in of.members]
        wrapped = []
        if isinstance(value, dict) and len(value) == 1:
            [(name, inner)] = value.items()
            wrapped = [(branch, inner) for branch in of.members if _is_called(branch, name)]
        tried = [(branch, self._try(branch, given, path)) for branch, given in bare + wrapped]
        fits = [(branch, outcome) for branch, outcome in tried if isinstance(outcome, Encoded)]
        if not fits:
            raise _no_branch(tried[len(bare) :] or tried, value, path)
        chosen, encoded = fits[0]
        written = _joined([Encoded(long_bytes(of.members.index(chosen))), encoded])
        if len(fits) == 1 or self._raw:
            return written
        several = f"{_place(path)} fits {' and '.join(branch.name for branch, _ in fits)}"
        if sum(branch.kind == "record" for branch, _ in fits) > 1:
            raise Unfit(f'{several}: choose one by adding "{BRANCH}": "{chosen.name}"')
        warning = (
            f"In the Avro union, {several}, and is written as {chosen.name}. "
            f'To choose, wrap it: {{"{fits[1][0].name}": …}}.'
        )
        return Encoded(written.data, (*written.warnings, warning))

    def _try(self, of: AvroType, value: Any, path: str) -> Encoded | Unfit:
        key = (of, id(value))
        if key not in self._tried or not isinstance(value, dict | list):
            try:
                self._tried[key] = self.write(of, value, path)
            except Unfit as error:
                self._tried[key] = error
        return self._tried[key]


def _scalar(of: AvroType, value: Any) -> bytes:
    match of.kind, value:
        case "null", None:
            return b""
        case "boolean", bool():
            return bytes([value])
        case _, bool():
            pass
        case "int" | "long", int():
            if max(value, ~value).bit_length() >= (32 if of.kind == "int" else 64):
                raise OverflowError
            return long_bytes(value)
        case "float" | "double", int() | float() | Decimal() | "NaN" | "Infinity" | "-Infinity":
            if isinf(float(value)) and value not in NON_FINITE:
                raise OverflowError
            return struct.pack("<f" if of.kind == "float" else "<d", float(value))
        case "string", str():
            return _sized(value.encode())
        case "enum", _:
            if value not in of.symbols:
                raise ValueError(f"expected one of {', '.join(of.symbols[:50])}")
            return long_bytes(of.symbols.index(value))
        case "bytes" | "fixed", str() | bytes():
            return _bytes(of, value)
    raise ValueError(f"expected {of.name}")


def _bytes(of: AvroType, value: str | bytes) -> bytes:
    if isinstance(value, str):
        if max(value, default="") > "\xff":
            raise ValueError("expected bytes, as one character from \\u0000 to \\u00ff for each")
        value = value.encode("latin-1")
    if of.kind == "bytes":
        return _sized(value)
    if len(value) != of.size:
        raise ValueError(f"expected exactly {of.size} bytes")
    return value


def _no_branch(tried: list[tuple[AvroType, Encoded | Unfit]], value: Any, path: str) -> Unfit:
    """The reason from the one branch that was meant, if that can be told."""
    meant = [(branch, error) for branch, error in tried if branch.kind != "null"]
    if isinstance(value, dict) and len(meant) > 1:
        objects = [pair for pair in meant if pair[0].kind in ("record", "map")]
        meant = [pair for pair in objects if _is_called(pair[0], value.get(BRANCH))] or objects
    if len(meant) == 1:
        return Unfit(str(meant[0][1]))
    reasons = "; ".join(f"as {branch.name}, {error}" for branch, error in meant or tried)
    return Unfit(f"{_place(path)} fits no branch of its union ({reasons[:600]})")


def _is_called(of: AvroType, name: Any) -> bool:
    return name in (of.name, of.name.rpartition(".")[2])


def _sized(data: bytes) -> bytes:
    return long_bytes(len(data)) + data


def _blocks(count: int, parts: Iterable[Encoded]) -> Encoded:
    opening = [Encoded(long_bytes(count))] if count else []
    return _joined([*opening, *parts, Encoded(b"\0")])


def _joined(parts: list[Encoded]) -> Encoded:
    warnings = tuple(warning for part in parts for warning in part.warnings)
    return Encoded(b"".join(part.data for part in parts), warnings[:5])


def _member(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _place(path: str) -> str:
    return f"field {path}" if path else "the document"

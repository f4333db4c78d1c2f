"""JSON text to documents and back, without changing a digit."""

import json
from decimal import Decimal
from typing import Any, NoReturn

import msgspec

_encode = msgspec.json.Encoder(decimal_format="number").encode
_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


def parse_json(data: bytes) -> Any:
    """Raises `ValueError` for anything but strict JSON in UTF-8."""
    try:
        return _decode(data)
    except ValueError:
        return _parse_unusual(data)


def parse_json_exactly(data: bytes) -> Any:
    """Fractions stay as they were spelt, for a document that will be written out again."""
    try:
        return _decode_exactly(data)
    except ValueError:
        return _parse_unusual(data)


def _parse_unusual(data: bytes) -> Any:
    """JSON allows what msgspec refuses: 1e999, endless digits, and half a surrogate pair."""
    return json.loads(
        data.decode(), parse_float=msgspec.Raw, parse_int=_integer, parse_constant=_refuse_constant
    )


def _integer(digits: str) -> int | msgspec.Raw:
    """Python converts only a few thousand digits, because more take quadratic time."""
    return int(digits) if len(digits) < 4000 else msgspec.Raw(digits)


def parse_given_json(text: str) -> Any:
    """A caller's document, with fractions as `Decimal` and no name given twice."""
    return json.loads(
        text, parse_float=Decimal, parse_constant=_refuse_constant, object_pairs_hook=_unique
    )


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"the name {name!r} is given twice")
        members[name] = value
    return members


def json_bytes(document: Any) -> bytes:
    try:
        return _encode(document)
    except UnicodeEncodeError:
        return _with_escapes(document)


def _with_escapes(document: Any) -> bytes:
    """Half a surrogate pair has no UTF-8, so it can be written only as an escape."""
    if isinstance(document, dict):
        members = (_with_escapes(name) + b":" + json_bytes(v) for name, v in document.items())
        return b"{%b}" % b",".join(members)
    if isinstance(document, list):
        return b"[%b]" % b",".join(map(json_bytes, document))
    return json.dumps(document).encode()

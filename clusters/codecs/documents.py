"""JSON text to documents and back, without changing a digit."""

import json
import re
from array import array
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate
from typing import Any, NoReturn

import msgspec

# Well within Python's own limit, which depends on the caller and so would differ between tools.
# So whatever walks a document may take one frame a level: a loop, and not a comprehension.
MAX_JSON_DEPTH = 500
OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?[ \t\r\n]*[{\[]")

_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")
# Up to the next such word outside a string, or else all the rest.
_UP_TO_NON_FINITE = re.compile(
    rb'((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!I))*+)(NaN|-?Infinity)(?!\s*:)|.+', re.DOTALL
)
_STEPS = bytes.maketrans(b"[{]}", b"\1\1\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))

_encode = msgspec.json.Encoder(decimal_format="number").encode
_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


def parse_json(data: bytes) -> Any:
    """Raises `ValueError` for anything but strict JSON in UTF-8, or else a `RecursionError`."""
    _check_depth(data)
    try:
        return _decode(data)
    except ValueError:
        return _parse_unusual(data)


def parse_json_exactly(data: bytes) -> Any:
    """Numbers keep their stored text, for a document that will be written out again."""
    _check_depth(data)
    try:
        return _parse_unusual(data) if _MINUS_ZERO.search(data) else _decode_exactly(data)
    except ValueError:
        return _parse_unusual(data)


def parse_all_exactly(texts: list[bytes]) -> list[Any]:
    """Has no Python loop, and so raises `ValueError` for unusual JSON too."""
    check_depths(texts)
    parse = parse_json_exactly if _MINUS_ZERO.search(b"".join(texts)) else _decode_exactly
    return list(map(parse, texts))


def drops_members(text: bytes, document: Any) -> bool:
    """False only if no object in the text repeats a name. Texts may be joined, for a list."""
    colons = text.count(b":")
    if text.find(b"\\") >= 0:
        colons += text.count(b"\\u003a") + text.count(b"\\u003A")
    return colons > json_bytes(document).count(b":")


def replaced_values(text: bytes, document: Any) -> list[Any]:
    """Those that a later member of the same name replaced in the document, with another value."""
    replaced: list[Any] = []

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        last = dict(pairs)
        replaced.extend(x for name, x in pairs if x is not last[name] and x != last[name])
        return last

    if drops_members(text, document):
        with suppress(ValueError):
            json.loads(text, parse_float=str, parse_int=str, object_pairs_hook=members)
    return replaced


def check_depths(texts: list[bytes], limit: int = MAX_JSON_DEPTH) -> None:
    if max(map(len, texts), default=0) > limit:
        for text in texts:
            _check_depth(text, limit)


def _check_depth(data: bytes, limit: int = MAX_JSON_DEPTH) -> None:
    if len(data) <= limit:
        return
    # Replacing is several times as fast as counting.
    openings = len(data) - len(data.replace(b"[", b"").replace(b"{", b""))
    # An object that follows another goes no deeper than that one did.
    if openings <= limit or openings - data.count(b"},{") <= limit:
        return
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    marks = unescaped.translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    # Going out and straight in again changes no maximum, and long arrays are little else.
    steps = b"".join(marks.split(b'"')[::2]).replace(b"\xff\1", b"")
    if max(accumulate(array("b", steps)), default=0) > limit:
        raise RecursionError


def quote_non_finite(data: bytes) -> bytes:
    """Puts each bare NaN and Infinity of a document in quotes, as other formats show them."""
    if (b"NaN" in data or b"Infinity" in data) and OPENS_JSON.match(data):
        return _UP_TO_NON_FINITE.sub(
            lambda found: b'%b"%b"' % found.groups() if found[2] else found[0], data
        )
    return data


def _parse_unusual(data: bytes) -> Any:
    """JSON allows what msgspec refuses: 1e999, endless digits, and half a surrogate pair."""
    return json.loads(
        data.decode(), parse_float=msgspec.Raw, parse_int=_integer, parse_constant=_refuse_constant
    )


def _integer(digits: str) -> int | msgspec.Raw:
    """Python converts only a few thousand digits, because more take quadratic time."""
    return int(digits) if len(digits) < 4000 and digits != "-0" else msgspec.Raw(digits)


def parse_input_json(text: str) -> Any:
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
    parts = []
    if isinstance(document, dict):
        for name, member in document.items():
            parts.append(_with_escapes(name) + b":" + _with_escapes(member))
        return b"{%b}" % b",".join(parts)
    if isinstance(document, list):
        for item in document:
            parts.append(_with_escapes(item))
        return b"[%b]" % b",".join(parts)
    try:
        return _encode(document)
    except UnicodeEncodeError:
        return json.dumps(document).encode()

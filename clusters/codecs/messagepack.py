"""MessagePack, whose keys, bytes and extensions JSON has no place for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgpack
import msgspec

from clusters.codecs.decoded import MAX_DEPTH, OPAQUE, Codec, Encoded, Undecodable, Unencodable
from clusters.codecs.documents import json_bytes
from clusters.codecs.plain import parse_document
from clusters.codecs.scalars import base64_text, double_value, text_or_base64, timestamp_text

_check_whole = msgspec.msgpack.Decoder(msgspec.Raw).decode
_unpack = partial(msgpack.unpackb, strict_map_key=False, object_pairs_hook=tuple)


class MsgpackCodec(Codec):
    format = "msgpack"

    def read(self, data: bytes, start: int) -> Any:
        body = data[start:]
        try:
            # Unpacking reserves memory for whatever lengths are claimed, so check them first.
            _check_whole(body)
            try:
                unpacked = _unpack(body)
            except UnicodeDecodeError:
                unpacked = _unpack(body, raw=True)
        except (ValueError, msgpack.UnpackException):
            raise Undecodable("it is malformed, or bytes are left over after it") from None
        return _shown(unpacked, MAX_DEPTH)

    def write(self, text: str) -> Encoded:
        try:
            return Encoded(msgpack.packb(parse_document(text), default=_fraction))
        except (OverflowError, ValueError):
            raise Unencodable("it holds a number or a nesting too large for MessagePack") from None


def _fraction(number: Any) -> float:
    if isinstance(number, int) or isinstance(double_value(float(number)), str):
        raise OverflowError
    return float(number)


_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_SCALARS: dict[type, Callable[[Any], Any]] = {
    bytes: text_or_base64,
    float: double_value,
    msgpack.Timestamp: lambda timestamp: timestamp_text(timestamp.to_unix_nano(), 9),
    msgpack.ExtType: lambda extension: {
        "@type": extension.code,
        OPAQUE: base64_text(extension.data),
    },
}


def _shown(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    kind = type(value)
    if kind is list:
        return [x if type(x) in _AS_THEY_ARE else _shown(x, depth - 1) for x in value]
    if kind is tuple:
        members = {key if type(key) is str else _name(key): item for key, item in value}
        # Of a key that is simply repeated the last counts, as in JSON.
        if len(members) < len(value) and len(members) < len({repr(key) for key, _ in value}):
            raise Undecodable("two keys of one map have the same text")
        return {
            name: x if type(x := members[name]) in _AS_THEY_ARE else _shown(x, depth - 1)
            for name in sorted(members)
        }
    return _SCALARS[kind](value) if kind in _SCALARS else value


def _name(key: Any) -> str:
    # Each map nested within a key would double the escapes in its text.
    shown = _shown(key, 3)
    return shown if isinstance(shown, str) else json_bytes(shown).decode()

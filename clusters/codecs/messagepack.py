"""MessagePack, whose keys, bytes and extensions JSON has no place for."""

from typing import Any

import msgpack
import msgspec

from clusters.codecs.decoded import Codec, Encoded, Undecodable, Unfit
from clusters.codecs.documents import json_bytes
from clusters.codecs.plain import given_document
from clusters.codecs.scalars import base64_text, double_value, moment_text

_check_whole = msgspec.msgpack.Decoder(msgspec.Raw).decode


class MsgpackCodec(Codec):
    format = "msgpack"

    def read(self, data: bytes, start: int) -> Any:
        body = data[start:]
        try:
            # Unpacking reserves memory for whatever lengths are claimed, so check them first.
            _check_whole(body)
            unpacked = msgpack.unpackb(body, raw=True, strict_map_key=False, object_pairs_hook=_map)
        except (ValueError, msgpack.UnpackException):
            raise Undecodable("it is malformed, or bytes are left over after it") from None
        return _shown(unpacked)

    def write(self, text: str) -> Encoded:
        try:
            return Encoded(msgpack.packb(given_document(text), default=_fraction))
        except (OverflowError, ValueError):
            raise Unfit("it holds a number or a nesting too large for MessagePack") from None


def _fraction(number: Any) -> float:
    if isinstance(number, int) or isinstance(double_value(float(number)), str):
        raise OverflowError
    return float(number)


def _map(pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    members = {_name(key): _shown(value) for key, value in pairs}
    if len(members) < len(pairs):
        raise Undecodable("two keys of one map have the same text")
    return dict(sorted(members.items()))


def _name(key: Any) -> str:
    shown = _shown(key)
    return shown if isinstance(shown, str) else json_bytes(shown).decode()


def _shown(value: Any) -> Any:
    match value:
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return base64_text(value)
        case float():
            return double_value(value)
        case list():
            return [_shown(item) for item in value]
        case msgpack.Timestamp():
            return moment_text(value.to_unix_nano(), 9)
        case msgpack.ExtType():
            return {"@type": value.code, "@value": base64_text(value.data)}
    return value

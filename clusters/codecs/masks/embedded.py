"""What a text may hold besides text: JSON, or bytes in base64, in hex or as Avro shows them."""

import re
import zlib
from binascii import a2b_base64
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from clusters.codecs.decoded import Undecodable
from clusters.codecs.documents import json_bytes, parse_json_exactly

# JSON in a string in base64 in a string is three. No layer is larger than the one around it.
MAX_LAYERS = 4
# Compressed content is always hidden. It is opened only to learn what it may hold.
MAX_INFLATION, MAX_INFLATED_BYTES = 20, 1_000_000

# Most ids are valid base64 or hex too, so only the start of a known format counts: JSON, any ASCII,
# a byte order mark, MessagePack, and each kind of `_COMPRESSED`.
_OPENS_IN_BASE64 = (
    r"e[wy][A-Za-z]|W[1-3wy]|I[nl]|(?:[A-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589].){3}"
    r"|77u/|//[4-7]|/v[89]|[g-j][A-Za-z0-9+/]|[k-n][YIo4][A-Za-z0-9+/]|3[Ag]A"
    r"|H4sI|e[AJN]|KLUv|BCJN|/wYA"
)
_OPENS_IN_HEX = (
    r"(?i:[57]b22|(?:[0-7][0-9a-f]){6}|efbb|fffe|feff|(?:9.)?8.[a-d]|d[ce]00"
    r"|1f8b|78(?:01|9c|da)|28b5)"
)
# A cheap test that passes over nearly all plain texts.
may_embed = re.compile(
    r'\s*+[{\["\ufeff](?!redacted]\Z)'
    r"|.{0,3}[\0-\x08\x0e-\x1f\x80-\x9f\xbb\xde\xfd-\xff]"
    rf"|(?=(?:[A-Za-z0-9+/\r\n]{{12,}}+|ey[\w-]{{10,}}+)={{0,2}}\Z)"
    rf"(?:{_OPENS_IN_BASE64}|{_OPENS_IN_HEX})",
    re.DOTALL | re.ASCII,
).match
has_control = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1a\x7f-\x9f]").search

_OPENS_JSON = re.compile(r'[\s\ufeff]*+[{\["]')
_OPENS_DOCUMENT = re.compile(r'[\s\ufeff\\"]*+[{\[](?:[\s{\[]|\\+[nrt]?)*+"')
_HEX = re.compile(r"(?:[0-9a-fA-F]{2}){6,}+")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/\r\n]{8,}+|ey[\w-]{10,}+)={0,2}", re.ASCII)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,}+)++\d*+|[A-Z]++\d*+|\d++")
# A map's key, such as an account number or a mail address, and seldom a field's name.
_IS_DATA = re.compile(r".@|\d(?:[ .-]?\d){4}").search
_URL_SAFE = str.maketrans("-_", "+/")
# gzip, zlib, zstd, LZ4 and both framings of Snappy.
_COMPRESSED = re.compile(
    rb"\x1f\x8b\x08|x[\x01\x9c\xda]|\(\xb5/\xfd|\x04\"M\x18|\x82SNAPPY|\xff\x06\0\0sNaPpY"
)
_OPENS_MSGPACK = re.compile(rb"[\x91-\x9f]?[\x81-\x8f][\xa1-\xbf\xc4\xd9]|[\xdc\xde]\0")


class Unparsed(NamedTuple):
    """Content whose fields cannot be told apart."""

    # As much of it as is text.
    text: str
    # Otherwise it may as well be an id or a digest.
    is_document: bool


def embedded(text: str) -> Any:
    """The next layer: a document, a text or an `Unparsed`. None if there is no sign of one."""
    if _OPENS_JSON.match(text):
        with suppress(ValueError):
            return parse_json_exactly(text.lstrip().lstrip("\ufeff").encode())
        if _OPENS_DOCUMENT.match(text):
            return Unparsed(text, True)
    if _HEX.fullmatch(text):
        inner = _in_bytes(bytes.fromhex(text))
        return None if isinstance(inner, Unparsed) and not inner.is_document else inner
    with suppress(ValueError):
        if _BASE64.fullmatch(text) and not _WORDS.fullmatch(text):
            return _in_bytes(a2b_base64(text.translate(_URL_SAFE) + "=="))
        if has_control(text) or text.startswith(("\xef\xbb\xbf", "(\xb5/\xfd")):
            return _in_bytes(text.encode("latin-1"))
    return text.replace("\0", "") if "\0" in text else None


def holds_fields(text: str) -> bool:
    """Whether a text has an object in any of its layers, or content that may be one."""
    pending: list[tuple[Any, int]] = [(text, 0)]
    while pending:
        node, layers = pending.pop()
        if isinstance(node, dict) or (isinstance(node, Unparsed) and node.is_document):
            return True
        if type(node) is list:
            pending += [(each, layers) for each in node]
        elif type(node) is str and may_embed(node):
            if layers == MAX_LAYERS:
                return True
            pending.append((embedded(node), layers + 1))
    return False


def _in_bytes(data: bytes) -> Any:
    if _COMPRESSED.match(data):
        return Unparsed(_inflated(data), True)
    if _OPENS_MSGPACK.match(data):
        from clusters.codecs.messagepack import MsgpackCodec

        with suppress(Undecodable):
            return MsgpackCodec().read(data, 0)
    encodings = ("utf-8", "utf-16-be" if data.startswith((b"\0", BOM_UTF16_BE)) else "utf-16-le")
    is_wide = data.startswith((BOM_UTF16_BE, BOM_UTF16_LE)) or data.count(0, 0, 8) == 4
    with suppress(UnicodeDecodeError):
        if not has_control(text := data.decode(encodings[is_wide])):
            return text
    return Unparsed(_as_text(data), False)


def _inflated(data: bytes) -> str:
    with suppress(zlib.error):
        either_header = zlib.decompressobj(zlib.MAX_WBITS | 32)
        limit = min(MAX_INFLATION * len(data), MAX_INFLATED_BYTES)
        return _as_text(either_header.decompress(data, limit))
    return ""


def _as_text(data: bytes) -> str:
    """Without its zeros, UTF-16 is mostly legible too."""
    return data.decode(errors="replace").replace("\0", "")


def scalar_text(scalar: Any) -> str:
    """Empty for null, true and false, which give nothing away where they are repeated."""
    if isinstance(scalar, str):
        return scalar
    if isinstance(scalar, bytes):
        return scalar.decode("latin-1")
    return "" if scalar is None or isinstance(scalar, bool) else json_bytes(scalar).decode()


def texts_in(document: Any) -> Iterator[str]:
    """Each scalar's text, those of the layers within it, and the names that are data."""
    pending = [(document, MAX_LAYERS)]
    while pending:
        node, layers = pending.pop()
        if isinstance(node, Unparsed):
            yield node.text
        elif isinstance(node, dict):
            yield from filter(_IS_DATA, node)
            pending += [(each, layers) for each in node.values()]
        elif isinstance(node, list):
            pending += [(each, layers) for each in node]
        elif text := scalar_text(node):
            yield text
            if layers and may_embed(text):
                with suppress(RecursionError):
                    pending.append((embedded(text), layers - 1))

"""A cursor is the offsets that a search has left, tied to the search that left them."""

import base64
import hashlib
import zlib

import msgspec

from tools.errors import ToolError
from tools.scans.engine.offsets import Offsets, Span
from tools.scans.engine.window import Window

MAX_BYTES = 4 * 2**20

_Spans = list[tuple[int, int, int]]


def write_cursor(left: Window, search: object) -> str:
    """`search` is any JSON value that holds all that decides whether a record matches."""
    fields = (_fingerprint(search), _pack(left.main), _pack(left.late))
    packed = zlib.compress(msgspec.msgpack.encode(fields), level=9)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def read_cursor(cursor: str, search: object) -> Window:
    try:
        inflater = zlib.decompressobj()
        packed = inflater.decompress(base64.urlsafe_b64decode(cursor.strip() + "=="), MAX_BYTES)
        fingerprint, main, late = msgspec.msgpack.decode(packed, type=tuple[bytes, _Spans, _Spans])
        intact = inflater.eof
    except (ValueError, zlib.error):
        intact = False
    if not intact:
        raise ToolError("cursor is damaged: pass it exactly as the earlier result gave it.")
    if fingerprint != _fingerprint(search):
        raise ToolError(
            "cursor belongs to another search, or the topic has been made anew. Send the same "
            "topic, script, partitions, offsets, timestamps, direction and isolation with it."
        )
    return Window(_unpack(main), _unpack(late))


def _fingerprint(search: object) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(search), digest_size=6).digest()


def _pack(offsets: Offsets) -> _Spans:
    return [(span.partition, span.start, span.size) for span in offsets]


def _unpack(spans: _Spans) -> Offsets:
    return Offsets.of(Span(partition, start, start + size) for partition, start, size in spans)

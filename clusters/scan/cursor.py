"""A cursor is the offsets that a search has left, and what its next page must know of this one."""

import base64
import hashlib
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from clusters.errors import RequestError
from clusters.scan.offsets import Offsets, Span
from clusters.scan.window import ScanWindow
from clusters.scripting.causes import REAL_TIMES
from clusters.scripting.kinds import Kinds

MAX_BYTES = 4 * 2**20

_Spans = list[tuple[int, int, int]]


@dataclass(frozen=True)
class SearchHistory:
    """What a search knows before it reads a page."""

    # When its first call began, in milliseconds since the epoch. Relative times count from it.
    started: Annotated[int, msgspec.Meta(ge=0, lt=REAL_TIMES.stop)] = 0
    kinds: Kinds = field(default_factory=dict)
    # Whether earlier pages had records that could not be evaluated, or that had been removed.
    has_gaps: bool = False


class _Fields(msgspec.Struct, array_like=True):
    fingerprint: bytes
    main: _Spans
    late: _Spans
    # Older cursors end before this.
    history: SearchHistory = msgspec.field(default_factory=SearchHistory)


def write_cursor(left: ScanWindow, search: object, history: SearchHistory | None = None) -> str:
    """`search` is any JSON value that holds all that decides whether a record matches."""
    fields = _Fields(
        _fingerprint(search), _pack(left.main), _pack(left.late), history or SearchHistory()
    )
    packed = zlib.compress(msgspec.msgpack.encode(fields), level=9)
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def read_cursor(cursor: str, search: object) -> ScanWindow:
    fields = _decode(cursor)
    if fields.fingerprint != _fingerprint(search):
        raise RequestError(
            "cursor belongs to another search, or the topic has been made anew. Send the same "
            "topic, script, partitions, offsets, timestamps, direction and isolation with it."
        )
    return ScanWindow(_unpack(fields.main), _unpack(fields.late))


def history_in(cursor: str) -> SearchHistory:
    return _decode(cursor).history


def _decode(cursor: str) -> _Fields:
    with suppress(ValueError, zlib.error):
        inflater = zlib.decompressobj()
        packed = inflater.decompress(base64.urlsafe_b64decode(cursor.strip() + "=="), MAX_BYTES)
        if inflater.eof:
            return msgspec.msgpack.decode(packed, type=_Fields)
    raise RequestError("cursor is damaged: pass it exactly as the earlier result gave it.")


def _fingerprint(search: object) -> bytes:
    return hashlib.blake2b(msgspec.json.encode(search), digest_size=6).digest()


def _pack(offsets: Offsets) -> _Spans:
    return [(span.partition, span.start, span.size) for span in offsets]


def _unpack(spans: _Spans) -> Offsets:
    return Offsets.of(Span(partition, start, start + size) for partition, start, size in spans)

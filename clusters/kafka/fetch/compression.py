"""Expands a batch of records, within a limit: a megabyte of it can stand for gigabytes."""

from collections.abc import Callable
from typing import Any

import cramjam

from clusters.kafka.client.settings import MAX_BATCH_BYTES

# Few batches shrink to less than an eighth. For one that did, the room grows by as much again.
_GROWTH = 8
# Java's producer writes snappy in blocks, each after its length, behind this and two versions.
_BLOCKS_MARK, _FIRST_BLOCK = b"\x82SNAPPY\x00", 16


class Unexpandable(Exception):
    """The data is damaged, or would pass `MAX_BATCH_BYTES`."""


def expand(codec: int, packed: memoryview, prefix: bytes | memoryview = b"") -> bytearray:
    """`prefix`, and after it what was packed with the codec of this number."""
    room = len(packed)
    while codec in _CODECS and room < MAX_BATCH_BYTES:
        room = min(MAX_BATCH_BYTES, room * _GROWTH + 1024)
        whole = bytearray(len(prefix) + room)
        try:
            size = _CODECS[codec](packed, memoryview(whole)[len(prefix) :])
        except cramjam.DecompressionError:
            # Or it would still be held while the next is made.
            del whole
            continue
        whole[: len(prefix)] = prefix
        del whole[len(prefix) + size :]
        return whole
    raise Unexpandable


def _snappy(packed: Any, room: Any) -> int:
    if packed[: len(_BLOCKS_MARK)] != _BLOCKS_MARK:
        return cramjam.snappy.decompress_raw_into(packed, room)
    start, filled = _FIRST_BLOCK, 0
    while start < len(packed):
        end = start + 4 + int.from_bytes(packed[start : start + 4])
        filled += cramjam.snappy.decompress_raw_into(packed[start + 4 : end], room[filled:])
        start = end
    return filled


_CODECS: dict[int, Callable[[Any, Any], int]] = {
    1: cramjam.gzip.decompress_into,
    2: _snappy,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}

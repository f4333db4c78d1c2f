"""Decompresses a batch of records, within a limit: a megabyte can become gigabytes."""

from collections.abc import Callable
from typing import Any

import cramjam

from clusters.kafka.client.settings import MAX_BATCH_BYTES

# Few batches shrink to less than an eighth. For one that did, the capacity grows by as much again.
_GROWTH = 8
# Java's producer writes snappy in blocks, each after its length, behind this and two versions.
_BLOCKS_MARK, _FIRST_BLOCK = b"\x82SNAPPY\x00", 16


class CannotDecompress(Exception):
    """The data is damaged, or would pass `MAX_BATCH_BYTES`."""


def decompress(codec: int, compressed: memoryview, prefix: bytes | memoryview = b"") -> bytearray:
    """`prefix`, and after it what was compressed with the codec of this number."""
    capacity = len(compressed)
    while codec in _CODECS and capacity < MAX_BATCH_BYTES:
        capacity = min(MAX_BATCH_BYTES, capacity * _GROWTH + 1024)
        output = bytearray(len(prefix) + capacity)
        try:
            size = _CODECS[codec](compressed, memoryview(output)[len(prefix) :])
        except cramjam.DecompressionError:
            # Or it would still be in memory while the next is made.
            del output
            continue
        output[: len(prefix)] = prefix
        del output[len(prefix) + size :]
        return output
    raise CannotDecompress


def _snappy(compressed: Any, output: Any) -> int:
    if compressed[: len(_BLOCKS_MARK)] != _BLOCKS_MARK:
        return cramjam.snappy.decompress_raw_into(compressed, output)
    start, filled = _FIRST_BLOCK, 0
    while start < len(compressed):
        end = start + 4 + int.from_bytes(compressed[start : start + 4])
        filled += cramjam.snappy.decompress_raw_into(compressed[start + 4 : end], output[filled:])
        start = end
    return filled


_CODECS: dict[int, Callable[[Any, Any], int]] = {
    1: cramjam.gzip.decompress_into,
    2: _snappy,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}

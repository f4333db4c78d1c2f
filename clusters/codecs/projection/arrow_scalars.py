"""Formats floats and times as `scalars` does, a column at once. None if a value is too unusual."""

from typing import Any

import pyarrow
from pyarrow import compute

from clusters.codecs.projection.columns import Column, Doubles, Packed

# Beyond these, Arrow finds other digits than `float_value` for a few floats.
_SMALLEST_FLOAT, _LARGEST_FLOAT = 1e-25, 1e25
_YEAR_10000 = 253_402_300_800
_UNITS = {3: "ms", 6: "us", 9: "ns"}


def packed(numbers: Any) -> Packed:
    if not len(numbers):
        return Packed(b"")
    width = numbers.type.byte_width
    return Packed(numbers.buffers()[1][numbers.offset * width :][: len(numbers) * width])


def packed_floats(floats: Any) -> "Column | None":
    """From a standard library's array."""
    buffers = [None, pyarrow.py_buffer(floats)]
    return shortest_floats(pyarrow.Array.from_buffers(pyarrow.float32(), len(floats), buffers))


def shortest_floats(floats: Any) -> "Column | None":
    sizes = compute.abs(floats.filter(floats.cast(pyarrow.bool_())))
    usual = compute.and_(
        compute.greater(sizes, _SMALLEST_FLOAT), compute.less(sizes, _LARGEST_FLOAT)
    )
    if usual.false_count:
        return None
    return Doubles(packed(floats.cast(pyarrow.string()).cast(pyarrow.float64())))


def timestamps(ticks: Any, digits: int, zone: str) -> "Column | None":
    first, last = (each or 0 for each in compute.min_max(ticks).as_py().values())
    if not 0 <= first <= last < _YEAR_10000 * 10**digits:
        return None
    spaced = ticks.cast(pyarrow.timestamp(_UNITS[digits])).cast(pyarrow.string())
    texts = compute.binary_join_element_wise(compute.replace_substring(spaced, " ", "T"), zone, "")
    return list(texts.to_pylist())

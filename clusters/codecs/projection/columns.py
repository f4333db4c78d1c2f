"""What a batch decoder returns: a column, which holds one value for each record.

The simplest is a list of whatever msgspec can write as JSON. With the others Python makes no
object for each value, and V8 parses none. `shapes.js` in the script engine reads them.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeAlias

from msgspec import Raw, Struct

# `Raw` is a list that is already written as JSON.
Column: TypeAlias = "list[Any] | Raw | CompactColumn"


class Packed:
    """Bytes, or numbers as this machine stores them. They are sent beside the JSON, not in it."""

    def __init__(self, buffer: Any) -> None:
        self.bytes = memoryview(buffer).cast("B")


class CompactColumn(Struct, tag=True, tag_field="shape"):
    pass


class Same(CompactColumn):
    scalar: str | None


class Doubles(CompactColumn):
    """All of them finite."""

    packed: Packed


class Longs(CompactColumn):
    packed: Packed


class Binaries(CompactColumn):
    """Value `i` lies between `bounds[i]` and `bounds[i + 1]`, as in `Lists` and `Maps`."""

    bounds: Packed
    joined: Packed

    @classmethod
    def of(cls, values: list[bytes]) -> "Binaries":
        return cls(bounds_of(values), Packed(b"".join(values)))


class Lists(CompactColumn):
    bounds: Packed
    items: Column


class Maps(CompactColumn):
    """A name that is repeated keeps its first position and its last value."""

    bounds: Packed
    names: list[str]
    values: Column


class Objects(CompactColumn):
    names: list[str]
    members: list[Column]


class Choices(CompactColumn):
    """Value `i` is value `i` of the branch whose number is byte `i`."""

    chosen: Packed
    branches: list[Column]


class Scattered(CompactColumn):
    """Columns, each with the ascending indexes of its values. All other values are null."""

    pieces: list[tuple[list[int], Column]]


def bounds_of(parts: Sequence[Sequence[Any]]) -> Packed:
    """As 32-bit integers, like Arrow's offsets."""
    return Packed(array("i", list(accumulate(map(len, parts), initial=0))))


def with_binaries(values: list[Any]) -> Column:
    """For values of which some may be bytes, which JSON does not have."""
    indexes = [index for index, value in enumerate(values) if isinstance(value, bytes)]
    if not indexes:
        return values
    others = [None if isinstance(value, bytes) else value for value in values]
    binaries = Binaries.of([values[index] for index in indexes])
    return Scattered([(list(range(len(values))), others), (indexes, binaries)])

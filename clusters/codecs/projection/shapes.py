"""What a shortcut gives: a column, which holds one value for each record.

The simplest is a list of whatever msgspec can write as JSON. The others spare Python from making
an object for each value, and V8 from parsing one. `shapes.js` in the script engine reads them.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeAlias

from msgspec import Raw, Struct

# `Raw` is a list that is already written as JSON.
Column: TypeAlias = "list[Any] | Raw | Shape"


class Packed:
    """Bytes, or numbers as this machine stores them. They travel beside the JSON, not in it."""

    def __init__(self, buffer: Any) -> None:
        self.bytes = memoryview(buffer).cast("B")


class Shape(Struct, tag=True, tag_field="shape"):
    pass


class Same(Shape):
    scalar: str | None


class Doubles(Shape):
    """All of them finite."""

    packed: Packed


class Longs(Shape):
    packed: Packed


class Binaries(Shape):
    """Value `i` lies between `bounds[i]` and `bounds[i + 1]`, as in `Lists` and `Maps`."""

    bounds: Packed
    joined: Packed

    @classmethod
    def of(cls, values: list[bytes]) -> "Binaries":
        return cls(bounds_of(values), Packed(b"".join(values)))


class Lists(Shape):
    bounds: Packed
    items: Column


class Maps(Shape):
    """A name that is repeated keeps its first place and its last value."""

    bounds: Packed
    names: list[str]
    values: Column


class Objects(Shape):
    names: list[str]
    members: list[Column]


class Choices(Shape):
    """Value `i` is value `i` of the branch whose number is byte `i`."""

    chosen: Packed
    branches: list[Column]


class Scattered(Shape):
    """Columns, each with the ascending places of its values. Every other place holds null."""

    pieces: list[tuple[list[int], Column]]


def bounds_of(parts: Sequence[Sequence[Any]]) -> Packed:
    """As 32-bit integers, like Arrow's offsets."""
    return Packed(array("i", list(accumulate(map(len, parts), initial=0))))


def with_binaries(values: list[Any]) -> Column:
    """For values of which some may be bytes, which JSON does not have."""
    places = [place for place, value in enumerate(values) if isinstance(value, bytes)]
    if not places:
        return values
    others = [None if isinstance(value, bytes) else value for value in values]
    binaries = Binaries.of([values[place] for place in places])
    return Scattered([(list(range(len(values))), others), (places, binaries)])

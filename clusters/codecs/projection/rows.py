"""What a shortcut gives: rows that msgspec can write as JSON."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# One row for each payload. Raises `ValueError` if there is doubt about any of them.
Shortcut = Callable[[list[T]], list[Any]]

# A refused batch is tried again in this many pieces, down to this size.
PIECES = 8
SMALLEST_PIECE = 48


class Unsuited(Exception):
    """No shortcut can be made for a schema, or for these fields of it."""


@dataclass
class Projected:
    rows: list[Any]
    # Indexes of the rows that are only placeholders, and need the plain path.
    left: list[int]

    @classmethod
    def none_of(cls, count: int) -> "Projected":
        return cls([None] * count, list(range(count)))


def attempt(shortcut: Shortcut[T], inputs: list[T]) -> Projected:
    """So that one bad record sends only its neighbours the slow way."""
    try:
        return Projected(shortcut(inputs), [])
    except (ValueError, RecursionError):
        if len(inputs) <= SMALLEST_PIECE:
            return Projected.none_of(len(inputs))
    whole = Projected([], [])
    size = len(inputs) // PIECES + 1
    for start in range(0, len(inputs), size):
        piece = attempt(shortcut, inputs[start : start + size])
        whole.rows += piece.rows
        whole.left += [start + index for index in piece.left]
    return whole


def object_type(members: Mapping[str, Any]) -> type[msgspec.Struct]:
    """For a JSON object with members of these names and types. An unset one is left out."""
    names = {f"member{number}": name for number, name in enumerate(members)}
    fields: Sequence[Any] = [(own, members[name], msgspec.UNSET) for own, name in names.items()]
    return msgspec.defstruct("Object", fields, rename=names, gc=False)

"""What all shortcuts share: how one is tried, and what becomes of the records that it refuses."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import msgspec

from clusters.codecs.decoded import Decoded, Undecodable
from clusters.codecs.documents import json_bytes
from clusters.codecs.projection.fields import Fields, cut
from clusters.codecs.projection.shapes import Column, Scattered

T = TypeVar("T")

# Raises one of `DOUBTS` if it is not sure of every payload.
Shortcut = Callable[[list[T]], Column]
DOUBTS = (ValueError, RecursionError, Undecodable)

# A refused batch is tried again in this many pieces, down to this size.
PIECES = 8
SMALLEST_PIECE = 48


class Unsuited(Exception):
    """No shortcut can be made for a schema, or for these fields of it."""


class Projection(NamedTuple):
    """Which fields are wanted, of payloads whose bodies begin at `start`."""

    # Of the class that the format's row names.
    codec: Any
    start: int
    fields: Fields
    is_key: bool


@dataclass
class Projected:
    """Records are named by their places in the batch. One that is named nowhere is null."""

    size: int
    pieces: list[tuple[Sequence[int], Column]] = field(default_factory=list)
    # These need the plain path.
    left: list[int] = field(default_factory=list)

    def attempt(self, shortcut: Shortcut[T], inputs: list[T], places: Sequence[int]) -> None:
        """So that one bad record sends only its neighbours the slow way."""
        with suppress(*DOUBTS):
            self.pieces.append((places, shortcut(inputs)))
            return
        if len(inputs) <= SMALLEST_PIECE:
            self.left += places
            return
        size = len(inputs) // PIECES + 1
        for start in range(0, len(inputs), size):
            self.attempt(shortcut, inputs[start : start + size], places[start : start + size])

    def column(self) -> Column:
        if self.pieces and len(self.pieces[0][0]) == self.size:
            return self.pieces[0][1]
        return Scattered([(list(places), column) for places, column in self.pieces])


def record_by_record(projection: Projection) -> Shortcut[bytes]:
    """Works for any codec: it reads each document whole, and then drops the other fields."""
    codec, start, fields, _ = projection

    def shortcut(payloads: list[bytes]) -> Column:
        documents = list(map(codec.read, payloads, repeat(start)))
        if any(Decoded(codec.format, each).has_unknown_fields for each in documents):
            raise ValueError("a record has fields that the schema lacks")
        return msgspec.Raw(json_bytes(list(map(cut, documents, repeat(fields)))))

    return shortcut


def first_of(*shortcuts: Shortcut[T]) -> Shortcut[T]:
    """Costs little, since a shortcut gives up at the first record that it doubts."""

    def shortcut(inputs: list[T]) -> Column:
        for each in shortcuts[:-1]:
            with suppress(*DOUBTS):
                return each(inputs)
        return shortcuts[-1](inputs)

    return shortcut


def cut_type(fields: Fields, whole: Any, nested: bool = False) -> Any:
    """The type with which msgspec keeps only `fields` of an object, each as `whole`."""
    if fields is None:
        return whole
    kind = _object_type({name: cut_type(inner, whole, True) for name, inner in fields.items()})
    return kind | None if nested else kind


def _object_type(members: Mapping[str, Any]) -> type[msgspec.Struct]:
    """For a JSON object with members of these names and types. An unset one is left out."""
    names = {f"member{number}": name for number, name in enumerate(members)}
    fields: Sequence[Any] = [(own, members[name], msgspec.UNSET) for own, name in names.items()]
    return msgspec.defstruct("Object", fields, rename=names, gc=False)

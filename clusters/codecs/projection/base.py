"""What batch decoders share: how one is called, and how records fall back to `TopicDecoder`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import msgspec

from clusters.codecs.decoded import Decoded, Undecodable
from clusters.codecs.documents import json_bytes
from clusters.codecs.field_selection import Fields, select
from clusters.codecs.projection.columns import Column, Scattered

T = TypeVar("T")

# Raises one of `FALLBACK_ERRORS` unless it can decode every payload.
BatchDecoder = Callable[[list[T]], Column]
FALLBACK_ERRORS = (ValueError, RecursionError, Undecodable)

# A failed batch is tried again in this many pieces, down to this size.
PIECES = 8
SMALLEST_PIECE = 48


class NotProjectable(Exception):
    """No batch decoder can be made for a schema, or for these fields of it."""


class Projection(NamedTuple):
    """Which fields are wanted, of payloads whose bodies begin at `start`."""

    # Of the class that the format's row names.
    codec: Any
    start: int
    fields: Fields
    is_key: bool


@dataclass
class Projected:
    """Records are given by their indexes in the batch. One that is listed nowhere is null."""

    size: int
    pieces: list[tuple[Sequence[int], Column]] = field(default_factory=list)
    # These must be decoded by `TopicDecoder`.
    left: list[int] = field(default_factory=list)

    def decode(
        self, decode_batch: BatchDecoder[T], inputs: list[T], indexes: Sequence[int]
    ) -> None:
        """Splits on failure, so that only the records near a bad one fall back."""
        with suppress(*FALLBACK_ERRORS):
            self.pieces.append((indexes, decode_batch(inputs)))
            return
        if len(inputs) <= SMALLEST_PIECE:
            self.left += indexes
            return
        size = len(inputs) // PIECES + 1
        for start in range(0, len(inputs), size):
            self.decode(decode_batch, inputs[start : start + size], indexes[start : start + size])

    def column(self) -> Column:
        if self.pieces and len(self.pieces[0][0]) == self.size:
            return self.pieces[0][1]
        return Scattered([(list(indexes), column) for indexes, column in self.pieces])


def record_by_record(projection: Projection) -> BatchDecoder[bytes]:
    """Works for any codec: it reads each document whole, and then drops the other fields."""
    codec, start, fields, _ = projection

    def decode_batch(payloads: list[bytes]) -> Column:
        documents = list(map(codec.read, payloads, repeat(start)))
        if any(Decoded(codec.format, each).has_unknown_fields for each in documents):
            raise ValueError("a record has fields that the schema lacks")
        return msgspec.Raw(json_bytes(list(map(select, documents, repeat(fields)))))

    return decode_batch


def first_of(*decoders: BatchDecoder[T]) -> BatchDecoder[T]:
    """Costs little, since each raises at the first record that it cannot decode."""

    def decode_batch(inputs: list[T]) -> Column:
        for each in decoders[:-1]:
            with suppress(*FALLBACK_ERRORS):
                return each(inputs)
        return decoders[-1](inputs)

    return decode_batch


def selection_type(fields: Fields, whole: Any, nested: bool = False) -> Any:
    """The type with which msgspec keeps only `fields` of an object, each as `whole`."""
    if fields is None:
        return whole
    kind = _object_type(
        {name: selection_type(inner, whole, True) for name, inner in fields.items()}
    )
    return kind | None if nested else kind


def _object_type(members: Mapping[str, Any]) -> type[msgspec.Struct]:
    """For a JSON object with members of these names and types. An unset one is left out."""
    names = {f"member{number}": name for number, name in enumerate(members)}
    fields: Sequence[Any] = [(own, members[name], msgspec.UNSET) for own, name in names.items()]
    return msgspec.defstruct("Object", fields, rename=names, gc=False)

"""A shortcut for Protobuf: one parse for a batch, and only the wanted fields are shown."""

from array import array
from collections.abc import Callable
from functools import lru_cache, partial
from math import isfinite
from operator import attrgetter, itemgetter
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.framing import long_bytes
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.shapes import Column, Doubles, Lists, Objects, Packed, bounds_of
from clusters.codecs.projection.shortcuts import Shortcut, Unsuited
from clusters.codecs.protobuf import well_known
from clusters.codecs.protobuf.reader import member_readers, projection

Show = Callable[[list[Any]], Column]


def protobuf_shortcut(descriptor: Any, start: int, fields: Fields) -> Shortcut[bytes]:
    """Reads the batch as one repeated field, which saves an arena and a call for each record."""
    _check_suited(descriptor, fields)
    parse = _batch_class(descriptor).FromString
    show = _show(descriptor, fields)
    body = itemgetter(slice(start, None))

    def shortcut(payloads: list[bytes]) -> Column:
        bodies = list(map(body, payloads))
        parts = bodies * 2
        parts[::2], parts[1::2] = map(_field_header, map(len, bodies)), bodies
        try:
            return show(parse(b"".join(parts)).records[:])
        except DecodeError as error:
            raise ValueError("a record is malformed") from error

    return shortcut


def _show(descriptor: Any, fields: Fields) -> Show:
    """A column for each member where that can be, which spares a dictionary for each record."""
    if (readers := member_readers(descriptor, fields)) is None:
        convert = projection(descriptor, fields)
        return lambda messages: list(map(convert, messages))
    shows = {
        field.name: partial(_doubles, field.name, read) if _holds_doubles(field) else read
        for field, read in readers.items()
    }
    return lambda messages: Objects(list(shows), [show(messages) for show in shows.values()])


def _holds_doubles(field: Any) -> bool:
    return bool(field.is_repeated and field.type == FieldDescriptorProto.TYPE_DOUBLE)


def _doubles(name: str, otherwise: Show, messages: list[Any]) -> Column:
    """Writing doubles as text and parsing that would cost more than all the rest."""
    lists, doubles = list(map(attrgetter(name), messages)), array("d")
    for each in lists:
        doubles.fromlist(each[:])
    if not isfinite(sum(doubles)):
        return otherwise(messages)
    return Lists(bounds_of(lists), Doubles(Packed(doubles)))


def _check_suited(descriptor: Any, fields: Fields) -> None:
    """Only a plain message can be cut down to some of its fields."""
    if fields is None:
        return
    if descriptor.full_name in well_known.SPECIAL:
        raise Unsuited
    for field in descriptor.fields:
        if fields.get(field.name) is not None:
            if field.is_repeated or not field.message_type:
                raise Unsuited
            _check_suited(field.message_type, fields[field.name])


@lru_cache(maxsize=4096)
def _field_header(size: int) -> bytes:
    """Field 1 and its length. Avro's varint is the same but for the zigzag, which this undoes."""
    return b"\x0a" + long_bytes((size >> 1) ^ -(size & 1))


def _batch_class(descriptor: Any) -> Any:
    package = f"kafkamcp_batch_of.{descriptor.full_name}"
    file = FileDescriptorProto(
        name=f"{package}.proto", package=f"{package}_", dependency=[descriptor.file.name]
    )
    file.message_type.add(name="Batch").field.add(
        name="records",
        number=1,
        label=FieldDescriptorProto.LABEL_REPEATED,
        type=FieldDescriptorProto.TYPE_MESSAGE,
        type_name=f".{descriptor.full_name}",
    )
    added = descriptor.file.pool.AddSerializedFile(file.SerializeToString())
    return GetMessageClass(added.message_types_by_name["Batch"])

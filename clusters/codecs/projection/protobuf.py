"""Protobuf: one parse for a batch, and only the wanted fields are shown."""

from functools import lru_cache
from operator import itemgetter
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.field_selection import Fields
from clusters.codecs.framing import long_bytes
from clusters.codecs.projection import protobuf_columns
from clusters.codecs.projection.base import BatchDecoder, NotProjectable, Projection
from clusters.codecs.projection.columns import Column
from clusters.codecs.protobuf import well_known
from clusters.codecs.protobuf.unknown import UnknownFields


def protobuf_decoder(projection: Projection) -> BatchDecoder[bytes]:
    """Reads the batch as one repeated field, which saves an arena and a call for each record."""
    descriptor, fields = projection.codec.descriptor, projection.fields
    _check_projectable(descriptor, fields)
    parse = _batch_class(descriptor).FromString
    build_column = protobuf_columns.column_builder(descriptor, fields)
    unknown = UnknownFields(descriptor)
    body = itemgetter(slice(projection.start, None))

    def decode_batch(payloads: list[bytes]) -> Column:
        bodies = list(map(body, payloads))
        parts = bodies * 2
        parts[::2], parts[1::2] = map(_field_header, map(len, bodies)), bodies
        try:
            if unknown.numbers_in(b"".join(bodies)):
                raise ValueError("a record has fields that the schema lacks")
            return build_column(parse(b"".join(parts)).records[:])
        except DecodeError as error:
            raise ValueError("a record is malformed") from error

    return decode_batch


def _check_projectable(descriptor: Any, fields: Fields) -> None:
    """Only a plain message can be cut down to some of its fields."""
    if fields is None:
        return
    if descriptor.full_name in well_known.SPECIAL:
        raise NotProjectable
    for field in descriptor.fields:
        if fields.get(field.name) is not None:
            if field.is_repeated or not field.message_type:
                raise NotProjectable
            _check_projectable(field.message_type, fields[field.name])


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

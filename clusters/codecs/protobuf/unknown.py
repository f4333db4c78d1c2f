"""Finds the fields that a payload has and its schema lacks, which the parser does not report.

Payloads are parsed again with a copy of their type in which every nested message is singular. All
occurrences then merge, so a whole batch makes one small message, and few allocations.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

MAX_LISTED = 20


class UnknownFields:
    """Its methods raise `DecodeError`."""

    def __init__(self, descriptor: Any) -> None:
        self._parse = _merged_class(descriptor).FromString
        self._descriptor = descriptor

    def any_in(self, data: bytes) -> bool:
        """For one payload, which it tells in less time than `numbers_in`."""
        merged = self._parse(data)
        size = merged.ByteSize()
        merged.DiscardUnknownFields()
        return bool(merged.ByteSize() < size)

    def numbers_in(self, data: bytes) -> list[str]:
        """Such as `3`, or `customer.7` for one in a nested message. Payloads may be joined."""
        found = dict.fromkeys(_numbers(self._parse(data), self._descriptor, ""))
        return list(islice(found, MAX_LISTED))


def _numbers(merged: Any, descriptor: Any, above: str) -> Iterator[str]:
    unknown: Any = UnknownFieldSet(merged)
    yield from (f"{above}{field.field_number}" for field in unknown)
    for field, inner in merged.ListFields():
        if field.message_type:
            real = next(each for each in _fields(descriptor) if each.number == field.number)
            yield from _numbers(inner, real.message_type, f"{above}{real.name}.")


def _fields(descriptor: Any) -> list[Any]:
    return [*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)]


@lru_cache(maxsize=1024)
def _merged_class(root: Any) -> Any:
    package = f"kafkamcp_merged.{root.full_name}_"
    file = FileDescriptorProto(name=f"{package}.proto", package=package)
    types = [root]
    for number, descriptor in enumerate(types):
        message = file.message_type.add(name=f"Type{number}")
        for real in _fields(descriptor):
            field = message.field.add(name=f"field{real.number}", number=real.number)
            field.type, field.label = real.type, FieldDescriptorProto.LABEL_OPTIONAL
            if real.message_type:
                if real.message_type not in types:
                    types.append(real.message_type)
                field.type_name = f".{package}.Type{types.index(real.message_type)}"
            elif real.cpp_type == Field.CPPTYPE_STRING:
                field.type = FieldDescriptorProto.TYPE_BYTES
            else:
                _copy_number_type(real, field, file)
    added = root.file.pool.AddSerializedFile(file.SerializeToString())
    return GetMessageClass(added.message_types_by_name["Type0"])


def _copy_number_type(real: Any, field: FieldDescriptorProto, file: FileDescriptorProto) -> None:
    # Only a repeated field takes both the packed encoding and the plain one.
    if real.is_repeated:
        field.label, field.options.packed = FieldDescriptorProto.LABEL_REPEATED, True
    if enum := real.enum_type:
        field.type_name = f".{enum.full_name}"
        if enum.file.name not in file.dependency:
            file.dependency.append(enum.file.name)

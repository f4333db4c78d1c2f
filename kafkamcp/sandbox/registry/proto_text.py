"""A file descriptor as .proto text, without its services and custom options."""

import json
from collections.abc import Iterable, Iterator

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FileDescriptorProto,
)
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field


def render(file: FileDescriptorProto) -> str:
    syntax = file.syntax or "proto2"
    lines = [f'syntax = "{syntax}";']
    if file.package:
        lines.append(f"package {file.package};")
    for index, name in enumerate(file.dependency):
        lines.append(f'import {"public " if index in file.public_dependency else ""}"{name}";')
    for message in file.message_type:
        lines += ["", *_message(f"message {message.name}", message, syntax)]
    for enum in file.enum_type:
        lines += ["", *_enum(enum)]
    return "\n".join(lines) + "\n"


def _block(heading: str, lines: Iterable[str]) -> list[str]:
    return [f"{heading} {{", *(f"  {line}" for line in lines), "}"]


def _enum(enum: EnumDescriptorProto) -> list[str]:
    options = ["option allow_alias = true;"] if enum.options.allow_alias else []
    return _block(f"enum {enum.name}", options + [f"{v.name} = {v.number};" for v in enum.value])


def _message(heading: str, message: DescriptorProto, syntax: str) -> list[str]:
    lines: list[str] = []
    oneofs: dict[str, list[str]] = {}
    for field in message.field:
        if field.HasField("oneof_index") and not field.proto3_optional:
            members = oneofs.setdefault(message.oneof_decl[field.oneof_index].name, [])
            members += _field("", field, message, syntax)
        else:
            label = Field.Label.Name(field.label).removeprefix("LABEL_").lower()
            implicit = label == "optional" and syntax == "proto3" and not field.proto3_optional
            lines += _field("" if implicit else f"{label} ", field, message, syntax)
    for name, members in oneofs.items():
        lines += _block(f"oneof {name}", members)
    groups = {_short_type(field) for field in message.field if field.type == Field.TYPE_GROUP}
    for nested in message.nested_type:
        if not nested.options.map_entry and nested.name not in groups:
            lines += _message(f"message {nested.name}", nested, syntax)
    for enum in message.enum_type:
        lines += _enum(enum)
    return _block(heading, lines)


def _field(label: str, field: Field, parent: DescriptorProto, syntax: str) -> list[str]:
    nested = next((n for n in parent.nested_type if n.name == _short_type(field)), None)
    if nested and field.type == Field.TYPE_GROUP:
        return _message(f"{label}group {nested.name} = {field.number}", nested, syntax)
    kind = label + _type(field)
    if nested and nested.options.map_entry:
        kind = f"map<{', '.join(map(_type, nested.field))}>"
    options = ", ".join(_options(field))
    return [f"{kind} {field.name} = {field.number}{f' [{options}]' if options else ''};"]


def _options(field: Field) -> Iterator[str]:
    if field.options.HasField("packed"):
        yield f"packed = {json.dumps(field.options.packed)}"
    if field.HasField("default_value"):
        # A descriptor keeps the default of a bytes field escaped, and that of a string raw.
        quoted = {
            Field.TYPE_STRING: json.dumps(field.default_value, ensure_ascii=False),
            Field.TYPE_BYTES: f'"{field.default_value}"',
        }
        yield f"default = {quoted.get(field.type, field.default_value)}"


def _type(field: Field) -> str:
    return field.type_name or Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def _short_type(field: Field) -> str:
    return field.type_name.rpartition(".")[2]

"""Protobuf's JSON mapping, as Python source that is generated once for each message type.

`json_format.MessageToDict` is several times slower, and fails a whole message for one `Any` of an
unknown type or one time out of range.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, partial
from keyword import iskeyword
from math import isfinite
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.decoded import OPAQUE
from clusters.codecs.documents import check_depths, json_bytes
from clusters.codecs.field_selection import Fields
from clusters.codecs.protobuf import well_known
from clusters.codecs.scalars import base64_text, double_value, float_value

Converter = Callable[[Any], Any]

# Each `Any` is parsed apart from its holder, out of a copy, and so escapes the library's own limit.
MAX_ANY_DEPTH = 16

_any_depth = ContextVar("any_depth", default=0)
_SCALARS = {
    Field.CPPTYPE_INT64: "str({})",
    Field.CPPTYPE_UINT64: "str({})",
    Field.CPPTYPE_DOUBLE: "double_value({})",
    Field.CPPTYPE_FLOAT: "float_value({})",
}


@lru_cache(maxsize=1024)
def converter(descriptor: Any) -> Converter:
    """From a message to its document."""
    return ConverterSource().converter(descriptor, None)


def constant_members(descriptor: Any, only: Fields) -> list[Any] | None:
    """The fields that are in each of a type's documents, in order. None if documents can differ."""
    fields = _in_order(descriptor, only)
    is_special = descriptor.full_name in well_known.SPECIAL
    if is_special or descriptor.extension_ranges or any(map(_left_out_when_unset, fields)):
        return None
    return fields


class ConverterSource:
    """Generates each type's function once, however many converters call it."""

    def __init__(self) -> None:
        self._functions: dict[tuple[Any, int], str] = {}
        self._pending: list[tuple[str, Any, Fields]] = []
        self._scope: dict[str, Any] = {
            "double_value": double_value,
            "doubles": _doubles,
            "float_value": float_value,
            "base64_text": base64_text,
            "unchecked_text": _unchecked_text,
            "unchecked_map": _unchecked_map,
            "extensions": _extensions,
        }

    def converter(self, descriptor: Any, only: Fields) -> Converter:
        """From a message to `only` some members of its document, and of the messages in it."""
        return self.compile(self._function(descriptor, only))

    def member_reader(self, field: Any, only: Fields) -> Converter:
        """From messages to one member of each."""
        return self.compile(f"lambda ms: [{self._member(field, only)} for m in ms]")

    def compile(self, expression: str) -> Converter:
        while self._pending:
            name, descriptor, only = self._pending.pop()
            exec(f"def {name}(m):\n{self._body(descriptor, only)}", self._scope)
        compiled: Converter = eval(expression, self._scope)
        return compiled

    def _function(self, descriptor: Any, only: Fields = None) -> str:
        if descriptor.full_name == "google.protobuf.Any":
            return self._constant(partial(_any, well_known.LoadedTypes(descriptor.file.pool)))
        if special := well_known.CONVERTERS.get(descriptor.full_name):
            return self._constant(special)
        key = (descriptor, id(only))
        if key not in self._functions:
            self._functions[key] = f"convert{len(self._functions)}"
            self._pending.append((self._functions[key], descriptor, only))
        return self._functions[key]

    def field(self, field: Any, value: str, only: Fields = None) -> str:
        """An expression for the whole of a field, given one for its value."""
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, item = field.message_type.fields
            shown_item = self._single(item, "x[k]")
            if key.type == Field.TYPE_STRING:
                shown = f"{{k: {shown_item} for x in [{value}] for k in sorted(x)}}"
            else:
                pairs = f"[(str(k).lower(), {shown_item}) for x in [{value}] for k in x]"
                shown = f"dict(sorted({pairs}))"
            if key.type == Field.TYPE_STRING and not _checks_utf8(field.file):
                return f"unchecked_map(m, {self._constant(field)}, lambda: {shown})"
            return shown
        if field.is_repeated and field.type == Field.TYPE_DOUBLE:
            return f"doubles({value}[:])"
        if field.is_repeated:
            item = self._single(field, "x")
            # A slice is a list made in C; iterating the container ends in an exception.
            return f"{value}[:]" if item == "x" else f"[{item} for x in {value}[:]]"
        return self._single(field, value, only)

    def _member(self, field: Any, only: Fields) -> str:
        """An expression for a field of the message `m`. An ellipsis is to be left out."""
        name = field.name
        plain = name.isidentifier() and not iskeyword(name)
        stored = f"m.{name}" if plain else f"getattr(m, {name!r})"
        value = self.field(field, stored, only[name] if only else None)
        if not field.has_presence:
            return value
        # Methods are taken from the class, since on a message a field of the same name hides them.
        has = self._constant(GetMessageClass(field.containing_type).HasField)
        unset = "..." if _left_out_when_unset(field) else "None"
        return f"{value} if {has}(m, {name!r}) else {unset}"

    def _body(self, descriptor: Any, only: Fields) -> str:
        if descriptor.full_name in well_known.WRAPPERS:
            return f"    return {self._single(descriptor.fields[0], 'm.value')}\n"
        fields = _in_order(descriptor, only)
        members = [f"{field.name!r}: {self._member(field, only)}" for field in fields]
        removals = "".join(
            f"    if d[{field.name!r}] is ...: del d[{field.name!r}]\n"
            for field in filter(_left_out_when_unset, fields)
        )
        result = "extensions(m, d)" if descriptor.extension_ranges else "d"
        return f"    d = {{{', '.join(members)}}}\n{removals}    return {result}\n"

    def _single(self, field: Any, value: str, only: Fields = None) -> str:
        if field.message_type:
            return f"{self._function(field.message_type, only)}({value})"
        if field.enum_type:
            if field.enum_type.full_name == "google.protobuf.NullValue":
                return "None"
            names = _EnumNames(
                (each.number, each.name) for each in reversed(field.enum_type.values)
            )
            return f"{self._constant(names)}[{value}]"
        if field.type == Field.TYPE_BYTES:
            return f"base64_text({value})"
        if field.type == Field.TYPE_STRING and not _checks_utf8(field.file):
            return f"unchecked_text({value})"
        return _SCALARS.get(field.cpp_type, "{}").format(value)

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._scope)}"
        self._scope[name] = value
        return name


class _EnumNames(dict[int, str]):
    def __missing__(self, number: int) -> int:
        return number


def _in_order(descriptor: Any, only: Fields) -> list[Any]:
    wanted = (field for field in descriptor.fields if only is None or field.name in only)
    return sorted(wanted, key=lambda field: field.name)


def _left_out_when_unset(field: Any) -> bool:
    """Null would say that a oneof's member is set, or that a `Value` holds null."""
    holds = field.message_type.full_name if field.message_type else ""
    return field.has_presence and (bool(field.containing_oneof) or holds == "google.protobuf.Value")


@lru_cache(maxsize=256)
def _checks_utf8(file: Any) -> bool:
    return FileDescriptorProto.FromString(file.serialized_pb).syntax == "proto3"


def _doubles(numbers: list[float]) -> list[Any]:
    return numbers if isfinite(sum(numbers)) else list(map(double_value, numbers))


def _unchecked_text(value: str | bytes) -> str:
    return value if isinstance(value, str) else base64_text(value)


def _unchecked_map(message: Any, field: Any, show: Callable[[], Any]) -> Any:
    """The library cannot list a map with a key that is not UTF-8, so that is shown encoded."""
    try:
        return show()
    except UnicodeDecodeError:
        kind = type(message)
        kind.CopyFrom(alone := kind(), message)
        kind.DiscardUnknownFields(alone)
        for other, _ in kind.ListFields(alone):
            if other.is_extension:
                kind.ClearExtension(alone, other)
            elif other is not field:
                kind.ClearField(alone, other.name)
        encoded = kind.SerializePartialToString(alone, deterministic=True)
        return {"@type": field.message_type.full_name, OPAQUE: base64_text(encoded)}


def _extensions(message: Any, document: dict[str, Any]) -> dict[str, Any]:
    for field, value in type(message).ListFields(message):
        if field.is_extension:
            document[f"[{field.full_name}]"] = _field_converter(field)(value)
    return dict(sorted(document.items()))


@lru_cache(maxsize=1024)
def _field_converter(field: Any) -> Converter:
    source = ConverterSource()
    return source.compile(f"lambda value: {source.field(field, 'value')}")


def _any(types: well_known.LoadedTypes, packed: Any) -> dict[str, Any]:
    if not packed.type_url and not packed.value:
        return {}
    try:
        descriptor = types.FindMessageTypeByName(packed.type_url.rpartition("/")[2])
        message = GetMessageClass(descriptor).FromString(packed.value)
    except (KeyError, DecodeError):
        return {"@type": packed.type_url, OPAQUE: base64_text(packed.value)}
    if (depth := _any_depth.get() + 1) > MAX_ANY_DEPTH:
        raise RecursionError
    outside = _any_depth.set(depth)
    try:
        document = converter(descriptor)(message)
    finally:
        _any_depth.reset(outside)
    if depth == 2:
        # From here on, the levels of all the payloads could add up to Python's own limit.
        check_depths([json_bytes(document)])
    if descriptor.full_name in well_known.SPECIAL:
        document = {"value": document}
    return {"@type": packed.type_url, **document}

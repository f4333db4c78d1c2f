"""The types to which Protobuf's JSON mapping gives a special form."""

from typing import Any

from google.protobuf import (
    any_pb2,
    duration_pb2,
    empty_pb2,
    field_mask_pb2,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)

from clusters.codecs.scalars import decimal_text, double_value, timestamp_text

_NANOS = 10**9
_MODULES = (
    any_pb2,
    duration_pb2,
    empty_pb2,
    field_mask_pb2,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
_BUILT_IN = {
    message.full_name: message
    for module in _MODULES
    for message in module.DESCRIPTOR.message_types_by_name.values()
}


class LoadedTypes:
    """What an `Any` can be unpacked to: a schema's own types, and the well-known ones."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool

    def FindMessageTypeByName(self, name: str) -> Any:
        """Named as in a `DescriptorPool`, which this stands in for."""
        try:
            return self._pool.FindMessageTypeByName(name)
        except KeyError:
            return _BUILT_IN[name]


def redefined(pool: Any) -> str:
    """The name of a type that differs from Google's definition, if there is one."""

    def layout(message: Any) -> set[tuple[Any, ...]]:
        return {(each.name, each.type, each.is_repeated) for each in message.fields}

    types = LoadedTypes(pool)
    differing = (
        n for n in SPECIAL if layout(types.FindMessageTypeByName(n)) != layout(_BUILT_IN[n])
    )
    return min(differing, default="")


def _in_fewest_digits(nanoseconds: int) -> tuple[int, int]:
    """The same time in ticks of 0, 3, 6 or 9 decimal places."""
    digits = 9
    while digits and not nanoseconds % 1000:
        nanoseconds //= 1000
        digits -= 3
    return nanoseconds, digits


def _timestamp(message: Any) -> str:
    return timestamp_text(*_in_fewest_digits(message.seconds * _NANOS + message.nanos))


def _duration(message: Any) -> str:
    return f"{decimal_text(*_in_fewest_digits(message.seconds * _NANOS + message.nanos))}s"


def _field_mask(message: Any) -> str:
    try:
        return str(message.ToJsonString())
    except ValueError:
        return ",".join(message.paths)


def _struct(message: Any) -> dict[str, Any]:
    return {name: _value(message.fields[name]) for name in sorted(message.fields)}


def _list(message: Any) -> list[Any]:
    return [_value(item) for item in message.values]


def _value(message: Any) -> Any:
    match message.WhichOneof("kind"):
        case "struct_value":
            return _struct(message.struct_value)
        case "list_value":
            return _list(message.list_value)
        case "number_value":
            number = message.number_value
            whole = number.is_integer() and abs(number) < 2**53 and str(number) != "-0.0"
            return int(number) if whole else double_value(number)
        case "string_value" | "bool_value" as kind:
            return getattr(message, kind)
    return None


CONVERTERS = {
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Duration": _duration,
    "google.protobuf.FieldMask": _field_mask,
    "google.protobuf.Struct": _struct,
    "google.protobuf.ListValue": _list,
    "google.protobuf.Value": _value,
}
WRAPPERS = {message.full_name for message in wrappers_pb2.DESCRIPTOR.message_types_by_name.values()}
SPECIAL = {*CONVERTERS, *WRAPPERS, "google.protobuf.Any"}

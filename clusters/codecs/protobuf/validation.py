"""Validates a caller's document for `json_format`, which would silently change some values.

It rounds integers through a float, skips what is not base64, and prefers a JSON name to the
field that is really called so.
"""

import re
from contextlib import suppress
from decimal import Decimal
from math import copysign, isfinite
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field

from clusters.codecs.decoded import Unencodable
from clusters.codecs.protobuf import well_known
from clusters.codecs.scalars import NON_FINITE, float_value

_INTEGERS = (Field.CPPTYPE_INT32, Field.CPPTYPE_UINT32, Field.CPPTYPE_INT64, Field.CPPTYPE_UINT64)
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d{1,4})?", re.ASCII)
_BASE64 = re.compile(r"[\w+/-]*={0,2}", re.ASCII)
_BELOW_NANOSECONDS = re.compile(r"\.\d{9}0*[1-9]")
_LARGEST_FLOAT = 2.0**128 - 2.0**104


def validated(value: Any, descriptor: Any, path: str = "$") -> Any:
    """What has the wrong shape is passed on, for the library to refuse."""
    name = descriptor.full_name
    if name in well_known.WRAPPERS:
        return _single(value, descriptor.fields[0], path)
    if name == "google.protobuf.Duration" and _BELOW_NANOSECONDS.search(str(value)):
        raise Unencodable(f"at {path}, expected at most 9 digits after the seconds")
    if name in well_known.CONVERTERS or not isinstance(value, dict):
        return _untyped(value, path)
    if name == "google.protobuf.Any":
        return _any(value, descriptor.file.pool, path)
    fields = {field.json_name: field for field in descriptor.fields} | dict(
        descriptor.fields_by_name
    )
    fields |= {
        f"[{each.full_name}]": each for each in descriptor.file.pool.FindAllExtensions(descriptor)
    }
    members = {}
    for member, inner in value.items():
        field = fields.get(member)
        json_name = field.json_name if field and not field.is_extension else member
        if json_name in members:
            raise Unencodable(f"at {path}, the field {member} is given under both of its names")
        members[json_name] = _field(inner, field, f"{path}.{member}") if field else None
    return members


def _any(value: dict[str, Any], pool: Any, path: str) -> Any:
    members = dict(value)
    url = members.pop("@type", None)
    with suppress(KeyError):
        packed = well_known.LoadedTypes(pool).FindMessageTypeByName(str(url).rpartition("/")[2])
        if packed.full_name in well_known.SPECIAL:
            return value | {"value": validated(value["value"], packed, path)}
        return {"@type": url, **validated(members, packed, path)}
    return value


def _field(value: Any, field: Any, path: str) -> Any:
    is_map = field.message_type and field.message_type.GetOptions().map_entry
    if is_map and isinstance(value, dict):
        item = field.message_type.fields_by_name["value"]
        return {key: _single(inner, item, f"{path}.{key}") for key, inner in value.items()}
    if field.is_repeated and isinstance(value, list):
        return [_single(inner, field, f"{path}[{at}]") for at, inner in enumerate(value)]
    return _single(value, field, path)


def _single(value: Any, field: Any, path: str) -> Any:
    if value is None:
        return None
    if field.message_type:
        return validated(value, field.message_type, path)
    if field.type == Field.TYPE_BYTES and not _BASE64.fullmatch(str(value)):
        raise Unencodable(f"at {path}, expected base64")
    is_number = _NUMBER.fullmatch(str(value))
    if field.cpp_type in _INTEGERS or (field.enum_type and not isinstance(value, str)):
        if not is_number or abs(number := Decimal(str(value))) > 2**64 or number != int(number):
            raise Unencodable(f"at {path}, expected a whole number that fits the field")
        return int(number)
    if field.cpp_type in (Field.CPPTYPE_FLOAT, Field.CPPTYPE_DOUBLE) and value not in NON_FINITE:
        if not is_number or not isfinite(fraction := float(str(value))):
            raise Unencodable(f"at {path}, expected a number that fits the field")
        # The largest float is shown rounded up, to a number that the library finds too large.
        is_largest = field.type == Field.TYPE_FLOAT and abs(fraction) == float_value(_LARGEST_FLOAT)
        return copysign(_LARGEST_FLOAT, fraction) if is_largest else fraction
    return value


def _untyped(value: Any, path: str) -> Any:
    """As in a `Struct`, whose every number is a double."""
    if isinstance(value, dict):
        return {name: _untyped(inner, f"{path}.{name}") for name, inner in value.items()}
    if isinstance(value, list):
        return [_untyped(inner, f"{path}[{at}]") for at, inner in enumerate(value)]
    if type(value) not in (int, Decimal):
        return value
    number = float(str(value))
    if not isfinite(number) or (isinstance(value, int) and number != value):
        raise Unencodable(f"at {path}, expected a number that a double can hold")
    return number

"""Avro's logical types: how each raw value is shown, and how what is shown is read back."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from struct import Struct
from typing import Any
from uuid import UUID

from clusters.codecs import scalars
from clusters.codecs.decoded import Undecodable
from clusters.codecs.framing import long_bytes, read_long

MAX_DECIMAL_DIGITS = 4000

_MAX_DECIMAL_BYTES = MAX_DECIMAL_DIGITS * 5 // 12
_DIGITS = {"millis": 3, "micros": 6, "nanos": 9}
_DURATION = Struct("<III")
_DURATION_TEXT = re.compile(r"P(\d+)M(\d+)DT(\d+)\.(\d{3})S", re.ASCII)


@dataclass(frozen=True)
class LogicalType:
    # Never raises: a value that the logical type cannot have is shown as the plain type.
    show: Callable[[Any], Any]
    # Raises ValueError with what it expected.
    parse: Callable[[Any], Any]
    # Of a timestamp: its digits after the seconds, and its zone.
    timestamp: tuple[int, str] | None = None


def bytes_text(raw: bytes) -> str:
    """One character for each byte, as in Avro's own JSON encoding."""
    return raw.decode("latin-1")


def logical_type(kind: str, schema: Mapping[str, Any]) -> LogicalType | None:
    """None for one that is unknown or invalid, which Avro says to read as the plain type."""
    name, size = str(schema.get("logicalType")), schema.get("size")
    family, _, unit = name.rpartition("-")
    digits = _DIGITS.get(unit, 0)
    match kind, name:
        case "bytes" | "fixed", "decimal":
            return _decimal(schema.get("precision"), schema.get("scale", 0), size)
        case "bytes", "big-decimal":
            return LogicalType(_big_decimal_text, _big_decimal_bytes)
        case "string", "uuid":
            return LogicalType(str, _checked_uuid)
        case "fixed", "uuid" if size == 16:
            return LogicalType(
                lambda raw: str(UUID(bytes=raw)), lambda x: UUID(_checked_uuid(x)).bytes
            )
        case "fixed", "duration" if size == 12:
            return LogicalType(_duration_text, _duration_bytes)
        case "int", "date":
            return _temporal(scalars.date_text, scalars.parse_date)
        case ("int", "time-millis") | ("long", "time-micros"):
            return _temporal(partial(_time_of_day, digits), lambda x: scalars.parse_time(x, digits))
        case "long", _ if digits and family in ("timestamp", "local-timestamp"):
            zone = "Z" if family == "timestamp" else ""
            temporal = _temporal(
                lambda ticks: scalars.timestamp_text(ticks, digits, zone),
                lambda text: scalars.parse_timestamp(text, digits, zone),
            )
            return replace(temporal, timestamp=(digits, zone))
    return None


def _temporal(show: Callable[[int], Any], parse: Callable[[str], int]) -> LogicalType:
    """A caller may also give the number that is stored."""
    return LogicalType(show, lambda value: parse(value) if isinstance(value, str) else value)


def _time_of_day(digits: int, ticks: int) -> str | int:
    within_day = 0 <= ticks < scalars.SECONDS_PER_DAY * 10**digits
    return scalars.time_text(ticks, digits) if within_day else ticks


def _decimal(precision: Any, scale: Any, size: int | None) -> LogicalType | None:
    if not (type(precision) is type(scale) is int and precision > 0):
        return None
    if not 0 <= scale <= min(precision, MAX_DECIMAL_DIGITS):
        return None

    def parse(value: Any) -> bytes:
        digits, exponent = _digits_and_exponent(value)
        if abs(exponent) <= MAX_DECIMAL_DIGITS:
            unscaled, lost = divmod(
                digits * 10 ** (scale + max(exponent, 0)), 10 ** -min(exponent, 0)
            )
            if not lost and len(str(abs(unscaled))) <= precision:
                return _twos_complement(unscaled, size)
        raise ValueError(f"expected at most {precision} digits, {scale} of them after the point")

    def show(raw: bytes) -> str:
        if len(raw) > _MAX_DECIMAL_BYTES:
            return bytes_text(raw)
        return scalars.decimal_text(int.from_bytes(raw, signed=True), scale)

    return LogicalType(show, parse)


def _digits_and_exponent(value: Any) -> tuple[int, int]:
    try:
        sign, digits, exponent = Decimal(str(value)).as_tuple()
        return int("-" * sign + "".join(map(str, digits))), int(exponent)
    except (ArithmeticError, ValueError):
        raise ValueError('expected a decimal such as "40.58"') from None


def _twos_complement(number: int, size: int | None = None) -> bytes:
    return number.to_bytes(size or max(number, ~number).bit_length() // 8 + 1, signed=True)


def _big_decimal_text(raw: bytes) -> str:
    """Its bytes hold the unscaled number as Avro bytes, then the scale as an Avro int."""
    with suppress(IndexError, Undecodable):
        length, at = read_long(raw, 0)
        scale, end = read_long(raw, at + max(length, 0))
        if 0 <= length <= _MAX_DECIMAL_BYTES and end == len(raw):
            unscaled = int.from_bytes(raw[at : at + length], signed=True)
            plain = 0 <= scale <= 100
            return scalars.decimal_text(unscaled, scale) if plain else f"{unscaled}E{-scale:+}"
    return bytes_text(raw)


def _big_decimal_bytes(value: Any) -> bytes:
    digits, exponent = _digits_and_exponent(value)
    if abs(exponent) >= 2**31:
        raise ValueError("expected an exponent that fits in 32 bits")
    unscaled = _twos_complement(digits)
    return long_bytes(len(unscaled)) + unscaled + long_bytes(-exponent)


def _checked_uuid(value: Any) -> str:
    if not (isinstance(value, str) and scalars.UUID_TEXT.fullmatch(value)):
        raise ValueError("expected a UUID of 36 characters")
    return value


def _duration_text(raw: bytes) -> str:
    months, days, milliseconds = _DURATION.unpack(raw)
    return f"P{months}M{days}DT{scalars.decimal_text(milliseconds, 3)}S"


def _duration_bytes(value: Any) -> bytes:
    found = _DURATION_TEXT.fullmatch(str(value))
    parts = (int(found[1]), int(found[2]), int(found[3] + found[4])) if found else ()
    if not parts or max(parts) >= 2**32:
        raise ValueError("expected a duration such as P1M2DT3.000S")
    return _DURATION.pack(*parts)

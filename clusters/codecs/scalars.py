"""Formats and parses the values that JSON has no type for, over their whole range."""

import re
from base64 import b64encode
from datetime import date
from functools import lru_cache
from math import isfinite
from struct import Struct

NON_FINITE = ("NaN", "Infinity", "-Infinity")
UUID_TEXT = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
SECONDS_PER_DAY = 86_400

_FLOAT = Struct("<f")
_FLOAT_OVERFLOW = 2.0**128 - 2.0**103
_EPOCH = date(1970, 1, 1).toordinal()
# The calendar repeats every 400 years, which carries `date` beyond its years 1 to 9999.
_DAYS_PER_ERA = 146_097
_MINUTES = [f"{hour:02}:{minute:02}:" for hour in range(24) for minute in range(60)]
_SECONDS = [f"{second:02}" for second in range(60)]
_TICKS: list[int] = [10**digits for digits in range(10)]

_DATE = re.compile(r"([+-]\d{4,12}|\d{4})-(\d\d)-(\d\d)", re.ASCII)
_TIME = re.compile(r"([01]\d|2[0-3]):([0-5]\d):([0-5]\d)(?:\.(\d{1,18}))?", re.ASCII)
_TIMESTAMP = re.compile(r"(.+)T([\d:.]+)(Z|([+-])([01]\d|2[0-3]):([0-5]\d))?", re.ASCII)


def base64_text(data: bytes) -> str:
    return b64encode(data).decode()


def text_or_base64(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64_text(data)


def double_value(number: float) -> float | str:
    if isfinite(number):
        return number
    return "NaN" if number != number else "Infinity" if number > 0 else "-Infinity"


def float_value(number: float) -> float | str:
    """The shortest decimal that is the same 32-bit float: 1.1, not 1.100000023841858."""
    if not isfinite(number):
        return double_value(number)
    for digits in (".6g", ".7g", ".8g"):
        short = float(format(number, digits))
        if abs(short) < _FLOAT_OVERFLOW and _FLOAT.unpack(_FLOAT.pack(short))[0] == number:
            return short
    return float(format(number, ".9g"))


def decimal_text(unscaled: int, scale: int) -> str:
    digits = str(abs(unscaled)).rjust(scale + 1, "0")
    text = f"{digits[:-scale]}.{digits[-scale:]}" if scale else digits
    return f"-{text}" if unscaled < 0 else text


@lru_cache(maxsize=4096)
def date_text(days: int) -> str:
    """ISO 8601, which gives a sign to years outside 0000 to 9999."""
    eras, ordinal = divmod(days + _EPOCH - 1, _DAYS_PER_ERA)
    day = date.fromordinal(ordinal + 1)
    year = day.year + 400 * eras
    return f"{year:{'04' if 0 <= year <= 9999 else '+05'}}-{day.month:02}-{day.day:02}"


def time_text(ticks: int, digits: int) -> str:
    """A time of day, from ticks of which 10**digits make a second."""
    seconds = ticks // _TICKS[digits]
    whole = _MINUTES[seconds // 60] + _SECONDS[seconds % 60]
    return f"{whole}.{str(ticks + 10**9)[-digits:]}" if digits else whole


def timestamp_text(ticks: int, digits: int = 3, zone: str = "Z") -> str:
    days, rest = divmod(ticks, SECONDS_PER_DAY * _TICKS[digits])
    return f"{date_text(days)}T{time_text(rest, digits)}{zone}"


def parse_date(text: str) -> int:
    year, month, day = map(int, _match(_DATE, text, "a date such as 2026-03-01").groups())
    eras, year = divmod(year - 1, 400)
    return date(year + 1, month, day).toordinal() + eras * _DAYS_PER_ERA - _EPOCH


def parse_time(text: str, digits: int) -> int:
    hour, minute, second, fraction = _match(_TIME, text, "a time such as 12:00:00.000").groups("")
    if len(fraction.rstrip("0")) > digits:
        raise ValueError(f"expected at most {digits} digits after the seconds")
    seconds = (int(hour) * 60 + int(minute)) * 60 + int(second)
    return int(f"{seconds}{fraction.ljust(digits, '0')[:digits]}")


def parse_timestamp(text: str, digits: int, zone: str) -> int:
    expected = f"a time such as 2026-03-01T12:00:00{zone}"
    day, time, stated_zone, sign, hours, minutes = _match(
        _TIMESTAMP, text.upper(), expected
    ).groups()
    if bool(stated_zone) != bool(zone):
        raise ValueError(f"expected {expected}")
    ahead = (int(sign + hours) * 60 + int(sign + minutes)) * 60 if sign else 0
    return (parse_date(day) * SECONDS_PER_DAY - ahead) * _TICKS[digits] + parse_time(time, digits)


def _match(pattern: re.Pattern[str], text: str, expected: str) -> re.Match[str]:
    if found := pattern.fullmatch(text):
        return found
    raise ValueError(f"expected {expected}")

"""Header values: text, the numbers that Spring writes as bytes, or bytes."""

import re

from clusters.codecs.decoded import Header, Unencodable
from clusters.codecs.framing import schema_header
from clusters.codecs.plain import IntegerCodec, parse_base64

# Dead-letter and retry headers that hold a big-endian number, and its possible sizes.
NUMERIC_HEADERS = {
    **{
        f"{prefix}-original-{name}": (size,)
        for prefix in ("kafka_dlt", "x")
        for name, size in (("partition", 4), ("offset", 8), ("timestamp", 8))
    },
    "kafka_original-partition": (4,),
    "kafka_original-offset": (8,),
    "kafka_original-timestamp": (8,),
    "kafka_deliveryAttempt": (4,),
    "retry_topic-attempts": (1, 4),
    "retry_topic-original-timestamp": (6,),
    "retry_topic-backoff-timestamp": (6,),
}
_INTEGERS = {f"int{size * 8}": IntegerCodec(size) for size in (1, 2, 4, 6, 8)}
_SCHEMA_HEADERS = (schema_header("key"), schema_header("value"))
# The base64 of a magic byte of 0 or 1, and more.
_SHOWN_SCHEMA_ID = re.compile(r"A[A-Za-f][A-Za-z0-9+/]{5,}={0,2}")


def decode_header(name: str, value: bytes | None) -> Header:
    if value is None:
        return Header(name, None, "null")
    # Other frameworks use the same names for digits.
    if name in NUMERIC_HEADERS and len(value) in NUMERIC_HEADERS[name] and not value.isdigit():
        return Header(name, str(int.from_bytes(value, signed=True)), f"int{len(value) * 8}")
    try:
        return Header(name, value.decode(), "utf8")
    except UnicodeDecodeError:
        return Header(name, value, "base64")


def encode_header(text: str | None, encoding: str) -> bytes | None:
    """The bytes of a header as it is shown. Raises `Unencodable`."""
    if encoding not in ("utf8", "base64", "null", *_INTEGERS):
        raise Unencodable(f"its encoding must be one of utf8, base64, null, {', '.join(_INTEGERS)}")
    if encoding == "null" and text:
        raise Unencodable("a null header has no value")
    if encoding == "null" or text is None:
        return None
    if encoding in _INTEGERS:
        return _INTEGERS[encoding].write(text).data
    return parse_base64(text) if encoding == "base64" else text.encode()


def is_display_text(name: str, text: str) -> bool:
    """Whether this is how a header that is binary by its name would be shown."""
    if name in _SCHEMA_HEADERS:
        return bool(_SHOWN_SCHEMA_ID.fullmatch(text))
    return name in NUMERIC_HEADERS and text.removeprefix("-").isdecimal()

"""Why a script could not evaluate a record. No explanation quotes the record."""

from typing import NamedTuple

from clusters.codecs.decoded import Decoded
from clusters.codecs.documents import OPENS_JSON
from clusters.scripting.kinds import TEXT, ValueKind, kinds_text

# In milliseconds, up to the end of the year 9999. A producer can store any 64-bit number.
REAL_TIMES = range(253_402_300_800_000)

_COMPRESSIONS = {
    "gzip": (b"\x1f\x8b\x08",),
    "zstd": (b"\x28\xb5\x2f\xfd",),
    "lz4": (b"\x04\x22\x4d\x18",),
    "snappy": (b"\x82SNAPPY\0", b"\xff\x06\0\0sNaPpY"),
    "zlib": (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"),
}
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


class DecodeProblem(NamedTuple):
    # One of a few, by which records are counted.
    name: str
    explanation: str


NO_REGISTRY = DecodeProblem("registry_unavailable", "The Schema Registry could not be reached.")
NO_TIME = DecodeProblem("timestamp", "It has no timestamp, or one that is not in milliseconds.")


def decoding_cause(variable: str, part: Decoded) -> DecodeProblem | None:
    if part.registry_unreachable:
        return NO_REGISTRY
    if part.error:
        name = "withheld" if part.withheld else "decode_error"
        return DecodeProblem(name, f"Its {variable}: {part.error}")
    if part.has_unknown_fields:
        return DecodeProblem(
            "unknown_fields",
            f"Its {variable} has fields that {part.message_type} lacks, so it is of another type "
            "or a newer version.",
        )
    return None


def kind_cause(variable: str, kind: ValueKind, payload: bytes) -> DecodeProblem:
    """For a key or value that was decoded and shown, but not as what the script reads."""
    if kind in (ValueKind.BYTES, ValueKind.NUL_TEXT):
        for name, magic in _COMPRESSIONS.items():
            if payload.startswith(magic):
                return DecodeProblem("compressed", f"Its {variable} is compressed with {name}.")
        if payload.startswith(_UTF16_MARKS) or (payload[1:4:2] == b"\0\0" and payload[0]):
            return DecodeProblem("utf16", f"Its {variable} is UTF-16 text.")
        return DecodeProblem(
            "binary", f"Its {variable} is binary, and no topic format says how to read it."
        )
    if kind in TEXT and variable == "key":
        return DecodeProblem(
            "text", "A key without a schema is a string, with no fields: use JSON.parse."
        )
    if kind in TEXT and OPENS_JSON.match(payload):
        return DecodeProblem("invalid_json", "Its value begins as JSON, but is read as text.")
    name = "text" if kind in TEXT else "not_an_object"
    return DecodeProblem(
        name, f"Its {variable} is {kinds_text(kind)}, and the script reads fields of it."
    )

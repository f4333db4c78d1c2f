"""Confluent's wire format: how a payload names its schema, in a prefix or in a header."""

from typing import NamedTuple
from uuid import UUID

from clusters.codecs.decoded import Undecodable
from clusters.kafka.records import Headers

MAX_MESSAGE_INDEXES = 100

_LOW_64_BITS = 2**64 - 1
# By magic byte: 0 is followed by a 4-byte id, 1 by a 16-byte GUID.
_LENGTHS = {b"\0": 5, b"\1": 17}


class EncodedSchemaId(NamedTuple):
    """A payload's schema id or GUID, and where it is stored."""

    # The magic byte with the id or GUID.
    name: bytes
    # The header's value or the payload itself. Protobuf's message indexes follow the name in it.
    data: bytes
    in_header: bool

    @property
    def schema_id(self) -> int | None:
        return None if self.name[0] else int.from_bytes(self.name[1:])

    @property
    def schema_guid(self) -> str:
        return str(UUID(bytes=self.name[1:])) if self.name[0] else ""

    @property
    def schema(self) -> int | str:
        return self.schema_guid or int.from_bytes(self.name[1:])


def schema_header(part: str) -> str:
    return f"__{part}_schema_id"


def find_schema_id(data: bytes, headers: Headers, header_name: str) -> EncodedSchemaId | None:
    """A header comes before a prefix, and the last of several counts, as in the Java client."""
    for name, value in reversed(headers):
        if name == header_name and value and len(value) >= _LENGTHS.get(value[:1], len(value) + 1):
            return EncodedSchemaId(value[: _LENGTHS[value[:1]]], value, True)
    if len(data) >= 5 and data[0] == 0:
        return EncodedSchemaId(data[:5], data, False)
    return None


def id_prefix(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(4)


def read_long(data: bytes, at: int) -> tuple[int, int]:
    """A zigzag varint and the position after it. Raises `IndexError` at the end of the data."""
    number = shift = 0
    while (byte := data[at]) > 127:
        if shift == 63:
            raise Undecodable("a number is longer than 64 bits")
        number += (byte - 128) << shift
        shift += 7
        at += 1
    number = (number + (byte << shift)) & _LOW_64_BITS
    return ~(number >> 1) if number & 1 else number >> 1, at + 1


def long_bytes(number: int) -> bytes:
    rest = (number << 1) ^ (number >> 63)
    written = bytearray()
    while rest > 127:
        written.append(rest & 127 | 128)
        rest >>= 7
    written.append(rest)
    return bytes(written)


def read_message_indexes(data: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """The path to a message type within its .proto file, and the position after it."""
    try:
        count, at = read_long(data, at)
        if count == 0:
            return (0,), at
        indexes = []
        for _ in range(count if count <= MAX_MESSAGE_INDEXES else 0):
            index, at = read_long(data, at)
            indexes.append(index)
    except IndexError:
        raise Undecodable("it ends inside its message indexes") from None
    if not indexes or min(indexes) < 0:
        raise Undecodable(
            "its message indexes are invalid; old Python and Go serializers wrote them without "
            "zigzag encoding"
        )
    return tuple(indexes), at


def message_index_bytes(indexes: tuple[int, ...]) -> bytes:
    return b"\0" if indexes == (0,) else b"".join(map(long_bytes, (len(indexes), *indexes)))

"""How a batch of records is laid out in bytes.

aiokafka's compiled parser makes the records. The rest is done here, since it would decompress a
batch to any size, misreads a log of mixed formats, and fails on a header name that is not UTF-8.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, cast

import google_crc32c
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecord, DefaultRecordBatch
from aiokafka.record.util import decode_varint

from clusters.kafka.client.settings import MAX_BATCH_BYTES
from clusters.kafka.fetch.compression import CannotDecompress, decompress
from clusters.kafka.records import NO_TIMESTAMP, ParsedRecord

# What splitting or iterating raises for a malformed batch.
MALFORMED = (CorruptRecordException, struct.error)

# Every format begins with an offset, the length of the rest, four bytes and the format's number.
_START = struct.Struct(">8xi4xB")
_LENGTH_END = 12
# Where format 2 has what its CRC covers, the low byte of its attributes, and its first record.
_CHECKED, _ATTRIBUTES, _RECORDS = 21, 22, 61
_CODEC, _APPEND_TIME = 0b0111, 0b1000


class UnreadableBatch(Exception):
    """Says which batch and why, to follow the words "the batch of records"."""


def split(data: bytes | bytearray) -> tuple[list[Any], list[memoryview]]:
    """Unopened batches and their bytes. A size limit may have cut the last, which is left out."""
    batches, frames, view = [], [], memoryview(data)
    while len(view) >= _START.size:
        length, number = _START.unpack_from(view)
        if (end := _LENGTH_END + length) > len(view):
            break
        if number > 2 or end < (_RECORDS if number == 2 else _START.size):
            raise CorruptRecordException
        frame, view = view[:end], view[end:]
        batches.append(DefaultRecordBatch(frame) if number == 2 else _OldBatch(frame))
        frames.append(frame)
    return batches, frames


def are_plain(batches: list[Any]) -> bool:
    """Whether all are in format 2, not compressed, and no part of a transaction."""
    return {batch.attributes for batch in batches} <= {0, _APPEND_TIME}


def are_intact(batches: list[Any], frames: list[memoryview]) -> bool:
    """For format 2. The parser's own check has no hardware CRC, and is slow."""
    found = [google_crc32c.value(frame[_CHECKED:]) for frame in frames]
    return found == [batch.crc for batch in batches]


def open_batch(
    batch: Any, frame: memoryview, *, lenient: bool
) -> tuple[Iterable[ParsedRecord], int]:
    """Its records, and its size once decompressed."""
    old = batch if isinstance(batch, _OldBatch) else None
    if not (old.is_intact() if old else google_crc32c.value(frame[_CHECKED:]) == batch.crc):
        raise _fault(batch, "fails its CRC check")
    try:
        if old:
            return old.open()
        if codec := batch.attributes & _CODEC:
            frame = memoryview(decompress(codec, frame[_RECORDS:], frame[:_RECORDS]))
            frame[_ATTRIBUTES] ^= codec
            batch = DefaultRecordBatch(frame)
    except CannotDecompress:
        limit = f"the limit of {MAX_BATCH_BYTES >> 20} MiB"
        raise _fault(batch, f"cannot be decompressed within {limit}") from None
    return _read_leniently(batch, frame) if lenient else batch, len(frame)


def _fault(batch: Any, fault: str) -> UnreadableBatch:
    return UnreadableBatch(f"that ends at offset {batch.next_offset - 1} {fault}")


def _read_leniently(batch: Any, frame: memoryview) -> Iterator[ParsedRecord]:
    """Repairs a header name that is not UTF-8, as Java does."""
    at = _RECORDS

    def number() -> int:
        nonlocal at
        if at >= len(frame):
            raise CorruptRecordException
        found, at = decode_varint(frame, at)
        return int(found)

    def field() -> bytes | None:
        nonlocal at
        if (size := number()) < 0:
            return None
        at += size
        return bytes(frame[at - size : at])

    while at < len(frame):
        _length, _attributes, time_delta, offset_delta = number(), number(), number(), number()
        key, value = field(), field()
        headers = [((field() or b"").decode(errors="replace"), field()) for _ in range(number())]
        appended = batch.attributes & _APPEND_TIME
        timestamp = batch.max_timestamp if appended else batch.first_timestamp + time_delta
        yield _stored(batch.base_offset + offset_delta, timestamp, key, value, headers)


class _OldBatch:
    """A message of format 0 or 1, as written before Kafka 0.11 and, on request, until Kafka 4.

    A compressed one holds other messages in its value, and has the offset of the last of them.
    """

    attributes = None
    is_transactional = is_control_batch = False

    def __init__(self, frame: memoryview) -> None:
        self._frame = frame
        self._offset, self._crc, has_time, self._flags = struct.unpack_from(">q4xIBB", frame)
        self.next_offset = self._offset + 1
        self._timestamp = struct.unpack_from(">q", frame, 18)[0] if has_time else NO_TIMESTAMP
        self._key, after = self._field(26 if has_time else 18)
        self._value, _ = self._field(after)

    def is_intact(self) -> bool:
        return bool(zlib.crc32(self._frame[16:]) == self._crc)

    def open(self) -> tuple[list[ParsedRecord], int]:
        messages, size = [self], len(self._frame)
        if codec := self._flags & _CODEC:
            decompressed = decompress(codec, memoryview(self._value or b""))
            messages, size = split(decompressed)[0], len(decompressed)
        # In format 1 the inner offsets count from zero.
        base = self._offset - messages[-1]._offset if messages else 0
        records = [
            _stored(base + each._offset, self._time_of(each), each._key, each._value, [])
            for each in messages
        ]
        return records, size

    def _time_of(self, inner: "_OldBatch") -> int:
        return int((self if self._flags & _APPEND_TIME else inner)._timestamp)

    def _field(self, start: int) -> tuple[bytes | None, int]:
        [size] = struct.unpack_from(">i", self._frame, start)
        end = start + 4 + max(0, size)
        return None if size < 0 else bytes(self._frame[start + 4 : end]), end


def _stored(offset: int, timestamp: int, *key_value_headers: Any) -> ParsedRecord:
    return cast(ParsedRecord, DefaultRecord(offset, timestamp, 0, *key_value_headers))

"""How a batch of records is laid out in bytes.

aiokafka's compiled parser makes the records. It would expand a batch to any size, and it fails on a
header name that is not UTF-8, so those two steps are done here.
"""

from collections.abc import Iterable, Iterator
from struct import Struct
from typing import Any, cast

from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecord, DefaultRecordBatch
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint

from clusters.kafka.compression import MAX_BATCH_BYTES, Unexpandable, expand
from clusters.kafka.records import NO_TIMESTAMP, Stored

# What iterating over a batch raises if it is malformed.
DAMAGE = CorruptRecordException

_INT32 = Struct(">i")
# Every format begins with an offset and the length of the rest, and has its number here.
_LENGTH, _FORMAT = 8, 16
# Where format 2 has the low byte of its attributes, and its first record.
_ATTRIBUTES, _RECORDS = 22, 61
_CODEC, _APPEND_TIME = 0b0111, 0b1000
# Where formats 0 and 1, which logs from before Kafka 4 may still hold, have attributes and a key.
_OLD_ATTRIBUTES, _OLD_KEY = 17, (18, 26)


class Unreadable(Exception):
    """Says which batch and why, to follow the words "the batch of records"."""


def split(data: bytes, offset: int) -> list[Any]:
    """The batches, still unopened. A size limit may have cut the last, which is then left out."""
    try:
        return list(iter(MemoryRecords(data).next_batch, None))
    except DAMAGE:
        raise Unreadable(f"at or after offset {offset} is malformed") from None


def frames(data: bytes) -> Iterator[memoryview]:
    """The bytes of each batch that `split` gives."""
    view, start = memoryview(data), 0
    while True:
        end = _after_sized(view, start + _LENGTH)
        yield view[start:end]
        start = end


def are_plain(batches: list[Any]) -> bool:
    """Whether all are in format 2, not compressed, and no part of a transaction."""
    return {getattr(batch, "attributes", None) for batch in batches} <= {0, _APPEND_TIME}


def open_batch(batch: Any, raw: memoryview, *, lenient: bool) -> tuple[Iterable[Stored], int]:
    """Its records, and its size once expanded."""
    if not batch.validate_crc():
        raise Unreadable(f"that ends at offset {batch.next_offset - 1} fails its CRC check")
    try:
        if raw[_FORMAT] < 2:
            return _open_old(batch, raw)
        if codec := batch.attributes & _CODEC:
            raw = memoryview(expand(codec, raw[_RECORDS:], raw[:_RECORDS]))
            raw[_ATTRIBUTES] ^= codec
            batch = DefaultRecordBatch(raw)
    except Unexpandable:
        raise Unreadable(
            f"that ends at offset {batch.next_offset - 1} cannot be decompressed within the limit "
            f"of {MAX_BATCH_BYTES >> 20} MiB"
        ) from None
    return _read_leniently(batch, raw) if lenient else batch, len(raw)


def _open_old(batch: Any, raw: memoryview) -> tuple[Iterable[Stored], int]:
    size = len(raw)
    if codec := raw[_OLD_ATTRIBUTES] & _CODEC:
        # Only to hold it to the limit, before the parser expands it again.
        value = _after_sized(raw, _OLD_KEY[raw[_FORMAT]]) + _INT32.size
        size = len(expand(codec, raw[value:]))
    return map(_from_old, batch), size


def _from_old(old: Any) -> Stored:
    timestamp = NO_TIMESTAMP if old.timestamp is None else old.timestamp
    return _stored(old.offset, timestamp, old.key, old.value, [])


def _after_sized(raw: memoryview, start: int) -> int:
    """Where a field ends that begins with its length, which is -1 for null."""
    length: int = _INT32.unpack_from(raw, start)[0]
    return start + _INT32.size + max(0, length)


def _read_leniently(batch: Any, raw: memoryview) -> Iterator[Stored]:
    """Mends a header name that is not UTF-8, as Java does."""
    at = _RECORDS

    def number() -> int:
        nonlocal at
        if at >= len(raw):
            raise DAMAGE
        found, at = decode_varint(raw, at)
        return int(found)

    def field() -> bytes | None:
        nonlocal at
        if (size := number()) < 0:
            return None
        at += size
        return bytes(raw[at - size : at])

    while at < len(raw):
        _length, _attributes, time_delta, offset_delta = number(), number(), number(), number()
        key, value = field(), field()
        headers = [((field() or b"").decode(errors="replace"), field()) for _ in range(number())]
        appended = batch.attributes & _APPEND_TIME
        timestamp = batch.max_timestamp if appended else batch.first_timestamp + time_delta
        yield _stored(batch.base_offset + offset_delta, timestamp, key, value, headers)


def _stored(offset: int, timestamp: int, *key_value_headers: Any) -> Stored:
    return cast(Stored, DefaultRecord(offset, timestamp, 0, *key_value_headers))

"""Record batches as bytes, built by a library that is not the one that parses them."""

import struct

from aiokafka.codec import gzip_encode, lz4_encode, snappy_encode, zstd_encode
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.util import calc_crc32, calc_crc32c

TRANSACTIONAL, CONTROL, APPEND_TIME = 0x10, 0x20, 0x08
CODECS = {
    "none": (0, bytes),
    "gzip": (1, gzip_encode),
    "snappy": (2, lambda data: snappy_encode(data, xerial_compatible=False)),
    "snappy in blocks": (2, lambda data: snappy_encode(data, xerial_blocksize=64)),
    "lz4": (3, lz4_encode),
    "zstd": (4, zstd_encode),
}


def batch(records, offsets, codec="none", flags=0, producer=-1):
    """`offsets` is what it spans, which after compaction is more than its `records` take."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
    for record in records:
        delta = record.offset - offsets.start
        builder.append(delta, record.timestamp, record.key, record.value, record.headers)
    plain = bytes(builder.build())
    number, compress = CODECS[codec]
    checked = b"".join(
        [
            struct.pack(">hi", number | flags, len(offsets) - 1),
            plain[27:43],
            struct.pack(">q", producer),
            plain[51:61],
            compress(plain[61:]),
        ]
    )
    head = struct.pack(">qiibI", offsets.start, len(checked) + 9, 0, 2, calc_crc32c(checked))
    return head + checked


def old_batch(records, magic, codec="none"):
    """In the format of Kafka before 0.11. The records' offsets follow each other."""

    def messages(records, base):
        builder = LegacyRecordBatchBuilder(magic, 0, 2**30)
        for record in records:
            builder.append(record.offset - base, record.timestamp or 0, record.key, record.value)
        return bytearray(builder.build())

    number, compress = CODECS[codec]
    if not number:
        return bytes(messages(records, 0))
    inner = compress(bytes(messages(records, records[0].offset if magic else 0)))
    wrapper = messages([records[-1]._replace(key=None, value=bytes(inner))], 0)
    wrapper[17] = number
    wrapper[12:16] = struct.pack(">I", calc_crc32(memoryview(wrapper)[16:]))
    return bytes(wrapper)

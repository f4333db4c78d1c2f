import tracemalloc
from random import Random

import pytest

from clusters.kafka.fetch import batches, compression
from clusters.kafka.fetch.batches import AbortedTransaction, Batches
from clusters.kafka.fetch.record_format import UnreadableBatch
from clusters.kafka.records import Record
from tests.support.batches import APPEND_TIME, CODECS, CONTROL, TRANSACTIONAL, batch, old_batch

EVERYTHING = range(10**9)


class NotText(str):
    def encode(self, *_):
        return b"\xff"


def read(data, span=EVERYTHING, stable=10**9, aborted=(), most=1000, committed=False):
    runs = Batches(0, data, span, stable, list(aborted)).runs(most, committed=committed)
    return [run.record(stored) for run in runs for stored in run.records]


def plain(offsets, value=b"v"):
    return [Record(0, offset, 1000 + offset, None, value, []) for offset in offsets]


def some_record(random, offset):
    def payload():
        return random.choice([None, b"", random.randbytes(random.randrange(200)), b"a" * 3000])

    names = ["a", "é", "", "a\0b", *[NotText("\ufffd")] * (random.random() < 0.05)]
    headers = [(random.choice(names), payload()) for _ in range(random.randrange(3))]
    return Record(0, offset, random.randrange(10**12), payload(), payload(), headers)


def some_log(random):
    """Its batches with their offsets, its records, its last stable offset and what was aborted."""
    log, records, aborted, running, end = [], [], [], {}, 0
    for _ in range(random.randrange(1, 25)):
        producer = random.choice([-1, -1, 1, 2, 3])
        start = end + random.choice([0, 0, 0, 5])
        if producer in running and random.random() < 0.5:
            offsets, (first, members) = range(start, start + 1), running.pop(producer)
            data = batch(plain(offsets), offsets, flags=TRANSACTIONAL | CONTROL, producer=producer)
            if random.random() < 0.5:
                aborted.append((AbortedTransaction(first, producer), start))
                for index in members:
                    records[index] = records[index]._replace(transaction="aborted")
        else:
            offsets = range(start, start + random.randrange(1, 8))
            kept = [some_record(random, offset) for offset in offsets if random.random() < 0.8]
            flags = TRANSACTIONAL * (producer > 0) | APPEND_TIME * (random.random() < 0.2)
            data = batch(kept, offsets, random.choice([*CODECS, *["none"] * 9]), flags, producer)
            if flags & APPEND_TIME:
                latest = max((record.timestamp for record in kept), default=0)
                kept = [record._replace(timestamp=latest) for record in kept]
            if producer > 0:
                members = running.setdefault(producer, (start, []))[1]
                members += range(len(records), len(records) + len(kept))
            records += kept
        log.append((offsets, data))
        end = offsets.stop
    stable = min((first for first, _ in running.values()), default=end)
    records = [
        each._replace(transaction="open") if each.offset >= stable else each for each in records
    ]
    return log, records, stable, aborted


@pytest.mark.parametrize("seed", range(4))
def test_any_part_of_any_log_gives_its_records_and_their_fates(seed, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr(batches, "MAX_DECOMPRESSED_BYTES", 5000)
    for _ in range(100):
        log, records, stable, aborted = some_log(random)
        start = random.randrange(log[-1][0].stop)
        span = range(start, start + random.randrange(1, 100))
        data = b"".join(data for offsets, data in log if offsets.stop > start)
        data = data[: random.choice([len(data), random.randrange(len(data))])]
        listed = [transaction for transaction, marker in aborted if marker >= start]
        end = Batches(0, data, span, stable, listed).end
        expected = [record for record in records if start <= record.offset < end]

        assert read(data, span, stable, listed, random.choice([1, 3, 1000])) == expected
        assert read(data, span, stable, listed, committed=True) == [
            record for record in expected if not record.transaction
        ]
        if len(data) == sum(len(data) for offsets, data in log if offsets.stop > start):
            assert end == min(span.stop, log[-1][0].stop)


def test_without_the_list_of_aborts_reading_stops_before_a_finished_transaction():
    data = batch(plain([0, 1]), range(2)) + batch(plain([2]), range(2, 3), "none", TRANSACTIONAL, 7)
    finished, running = (Batches(0, data, range(9), stable, None) for stable in (4, 2))
    assert (finished.end, finished.ends_at_transaction) == (2, True)
    assert (running.end, running.ends_at_transaction) == (3, False)


@pytest.mark.parametrize(
    ("magic", "codec"), [(0, "none"), (0, "gzip"), (1, "none"), (1, "snappy in blocks"), (1, "lz4")]
)
def test_old_formats_are_read_beside_the_new(magic, codec):
    old = plain(range(5, 9))
    data = old_batch(old, magic, codec) + batch(plain([9]), range(9, 10))
    expected = [record._replace(timestamp=record.timestamp if magic else None) for record in old]
    assert read(data, range(6, 10)) == [*expected[1:], *plain([9])]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_batch_never_expands_past_the_limit(codec, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BATCH_BYTES", 2**20)
    fitting, huge = (plain([0], bytes(size)) for size in (2**20 - 100, 20 * 2**20))
    assert read(batch(fitting, range(1), codec)) == fitting
    bombs = [batch(huge, range(1), codec), *[old_batch(huge, 1, codec)] * (codec != "zstd")]
    tracemalloc.start()
    for bomb in bombs:
        with pytest.raises(UnreadableBatch, match="ends at offset 0 cannot be decompressed within"):
            read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 2**20


def test_records_before_a_corrupt_batch_are_read_and_the_batch_is_named():
    good, bad = batch(plain([0, 1]), range(2)), batch(plain([2, 3]), range(2, 4))
    runs = Batches(0, good + bad.replace(b"v", b"w"), EVERYTHING, 9, []).runs(100)
    assert [stored.offset for stored in next(runs).records] == [0, 1]
    with pytest.raises(UnreadableBatch, match="ends at offset 3 fails its CRC check"):
        next(runs)


def test_damage_anywhere_is_an_error_or_changes_no_content():
    random = Random(0)
    records = plain(range(4), b"value")
    for _ in range(2000):
        data = bytearray(batch(records, range(4), random.choice(list(CODECS))))
        data[random.randrange(8, len(data))] ^= 1 << random.randrange(8)
        try:
            # A length that has grown makes the batch look cut short.
            assert read(bytes(data)) in (records, [])
        except UnreadableBatch:
            continue

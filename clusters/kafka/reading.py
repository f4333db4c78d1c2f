"""Small exact reads: a range, or its first records.

Spans are `range`s of offsets. Except in `read_range`, they must end by the high watermark.
"""

from collections.abc import Callable, Mapping
from time import monotonic

from clusters.connection import Connection
from clusters.errors import ClusterError, Unreachable
from clusters.kafka.answers import Moving, known
from clusters.kafka.clients import REQUEST_TIMEOUT
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.records import Record, Run

MAX_BYTES = 256 * 2**20
# Decoding takes many times a record's size.
MAX_RECORD_BYTES = 64 * 2**20
_PARSED_AT_ONCE = 200

Found = dict[int, list[Record] | ClusterError]
# Whether a partition's records so far will do, although they are fewer than were asked for.
Enough = Callable[[int, list[Record]], bool]


def _never(_partition: int, _records: list[Record]) -> bool:
    return False


def read_range(
    connection: Connection, topic: str, partition: int, span: range
) -> tuple[list[Record], OffsetRange]:
    """The records of as much of a span as the partition holds, and what it holds."""
    read = _Read(connection, topic, {partition: span}, {partition: len(span)}, or_to_the_end=True)
    return known(read.finish()[partition]), read.reader.held[partition]


def first_records(
    connection: Connection,
    topic: str,
    spans: Mapping[int, range],
    count: int | Mapping[int, int],
    *,
    committed: bool = False,
    enough: Enough = _never,
) -> Found:
    """Up to `count` records from the start of each span. Each partition fails alone."""
    counts = per_partition(spans, count)
    return _Read(connection, topic, spans, counts, enough, committed=committed).finish()


class _Read:
    def __init__(
        self,
        connection: Connection,
        topic: str,
        spans: Mapping[int, range],
        counts: Mapping[int, int],
        enough: Enough = _never,
        **options: bool,
    ) -> None:
        # It loads two libraries that take longer to import than the server may take to start.
        from clusters.kafka.scanning import RangeReader

        self._cluster, self._topic, self._counts = connection.name, topic, counts
        self._enough = enough
        spans = {number: span if counts[number] else range(0) for number, span in spans.items()}
        expected = max(counts.values(), default=0)
        self.reader = RangeReader(connection, topic, spans, expected=expected, **options)
        self._kept: dict[int, list[Record]] = {number: [] for number in spans}
        self._size = 0

    def finish(self) -> Found:
        reader, deadline = self.reader, monotonic() + REQUEST_TIMEOUT
        while not reader.done and monotonic() < deadline:
            for run in reader.read(_PARSED_AT_ONCE, 0.1):
                self._keep(run)
            for number, delay in reader.delays.items():
                if not isinstance(delay, Moving):
                    reader.fail(number, delay)
        late = {number: self._late(number) for number in reader.unfinished}
        return {**self._kept, **late, **reader.failures}

    def _keep(self, run: Run) -> None:
        kept, count = self._kept[run.partition], self._counts[run.partition]
        for record in map(run.record, run.records[: count - len(kept)]):
            kept.append(record)
            self._size += (size := record.size)
            if size > MAX_RECORD_BYTES:
                self.reader.fail(run.partition, self._too_large(record))
                return
            if self._size > MAX_BYTES:
                raise ClusterError(
                    f"Those records take more than {MAX_BYTES >> 20} MiB. Ask for fewer."
                )
        if len(kept) == count or self._enough(run.partition, kept):
            self.reader.abandon(run.partition)

    def _too_large(self, record: Record) -> ClusterError:
        return ClusterError(
            f"The record at offset {record.offset} of partition {record.partition} of topic "
            f"{self._topic!r} takes {record.size:,} bytes, over the limit of "
            f"{MAX_RECORD_BYTES >> 20} MiB."
        )

    def _late(self, partition: int) -> Unreachable:
        return self.reader.delays.get(partition) or Unreachable(
            f"Kafka cluster {self._cluster!r} did not send the records of partition {partition} "
            f"of topic {self._topic!r} in time."
        )


def per_partition(spans: Mapping[int, range], count: int | Mapping[int, int]) -> Mapping[int, int]:
    return dict.fromkeys(spans, count) if isinstance(count, int) else count

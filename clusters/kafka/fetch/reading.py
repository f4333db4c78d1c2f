"""Exact reads within a byte budget: a stream of records, a range, or its first records.

Spans are `range`s of offsets. Except with `or_to_the_end`, as in `read_range`, they must end by
the high watermark.
"""

from collections.abc import Callable, Iterator, Mapping
from time import monotonic

from clusters.connection import Connection
from clusters.errors import ClusterError, Throttled, Unreachable, unwrap_all
from clusters.kafka.client.responses import LeaderChange
from clusters.kafka.client.settings import REQUEST_TIMEOUT
from clusters.kafka.client.throttling import LONGEST_WAIT
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.records import Record, RecordRun

# Decoding takes many times a record's size.
MAX_RECORD_BYTES = 64 * 2**20
_PARSED_AT_ONCE = 200

Found = dict[int, list[Record] | ClusterError]
# Whether a partition's records so far will do, although they are fewer than were asked for.
Enough = Callable[[int, list[Record]], bool]


class RecordStream:
    """The records of one span in each of some partitions, ascending within each. None is kept.

    Once it has been iterated, `failures` says why any span was not read to its end. That is
    `OverBudget` if the budget ran out, and `Unreachable` if reading took over `seconds` in all.
    The other options are those of `RangeReader`.
    """

    def __init__(
        self,
        connection: Connection,
        topic: str,
        spans: Mapping[int, range],
        budget: ByteBudget | None = None,
        *,
        committed: bool = False,
        expected: int | None = None,
        or_to_the_end: bool = False,
        seconds: float = REQUEST_TIMEOUT,
    ) -> None:
        # It loads two libraries that take longer to import than the server may take to start.
        from clusters.kafka.fetch.range_reader import RangeReader

        self._cluster, self._topic, self._seconds_left = connection.name, topic, seconds
        self._quota_deadline = monotonic() + LONGEST_WAIT
        self._reader = RangeReader(
            connection,
            topic,
            spans,
            committed=committed,
            expected=expected,
            or_to_the_end=or_to_the_end,
            budget=budget or ByteBudget(),
        )
        self._stopped: set[int] = set()

    def __iter__(self) -> Iterator[Record]:
        while not self._reader.done:
            for run in self._read():
                for record in map(run.record, run.records):
                    if run.partition in self._stopped:
                        break
                    if record.size > MAX_RECORD_BYTES:
                        self.stop(run.partition, self._too_large(record))
                    else:
                        yield record

    def stop(self, partition: int, failure: ClusterError | None = None) -> None:
        """Give no more of a partition. What went wrong further on in it no longer matters."""
        self._stopped.add(partition)
        self._reader.abandon(partition)
        self.failures.pop(partition, None)
        if failure:
            self.failures[partition] = failure

    @property
    def failures(self) -> dict[int, ClusterError]:
        return self._reader.failures

    @property
    def log_ranges(self) -> dict[int, OffsetRange]:
        """Each partition's offsets when it last answered."""
        return self._reader.log_ranges

    def _read(self) -> list[RecordRun]:
        reader, began = self._reader, monotonic()
        runs = reader.read(_PARSED_AT_ONCE, 0.1)
        throttled = False
        for number in reader.delays.keys() & reader.unfinished:
            delay = reader.delays[number]
            if isinstance(delay, Throttled) and delay.until < self._quota_deadline:
                throttled = True
            elif not isinstance(delay, LeaderChange):
                reader.fail(number, delay)
        # Waiting out a quota has a limit of its own.
        if not throttled or began > self._quota_deadline:
            self._seconds_left -= monotonic() - began
        if self._seconds_left <= 0:
            for number in list(reader.unfinished):
                reader.fail(number, self._timeout_error(number))
        return runs

    def _too_large(self, record: Record) -> ClusterError:
        return ClusterError(
            f"The record at offset {record.offset} of partition {record.partition} of topic "
            f"{self._topic!r} takes {record.size:,} bytes, over the limit of "
            f"{MAX_RECORD_BYTES >> 20} MiB."
        )

    def _timeout_error(self, partition: int) -> Unreachable:
        return self._reader.delays.get(partition) or Unreachable(
            f"Kafka cluster {self._cluster!r} did not send the records of partition {partition} "
            f"of topic {self._topic!r} in time."
        )


def _never(_partition: int, _records: list[Record]) -> bool:
    return False


def read_range(
    connection: Connection,
    topic: str,
    partition: int,
    span: range,
    budget: ByteBudget | None = None,
) -> tuple[list[Record], OffsetRange]:
    """The records of as much of a span as the partition holds, and what it holds."""
    stream = RecordStream(
        connection, topic, {partition: span}, budget, expected=len(span), or_to_the_end=True
    )
    records = list(stream)
    unwrap_all(stream.failures)
    return records, stream.log_ranges[partition]


def first_records(
    connection: Connection,
    topic: str,
    spans: Mapping[int, range],
    count: int | Mapping[int, int],
    budget: ByteBudget | None = None,
    *,
    committed: bool = False,
    enough: Enough = _never,
) -> Found:
    """Up to `count` records from the start of each span. Each partition fails alone.

    One that the budget cuts short fails too. A `RecordStream` gives what there is of it.
    """
    counts = per_partition(spans, count)
    wanted = {number: span for number, span in spans.items() if counts[number]}
    expected = max(counts.values(), default=0)
    stream = RecordStream(connection, topic, wanted, budget, committed=committed, expected=expected)
    found: dict[int, list[Record]] = {number: [] for number in spans}
    for record in stream:
        (kept := found[record.partition]).append(record)
        if len(kept) == counts[record.partition] or enough(record.partition, kept):
            stream.stop(record.partition)
    return {**found, **stream.failures}


def per_partition(spans: Mapping[int, range], count: int | Mapping[int, int]) -> Mapping[int, int]:
    return dict.fromkeys(spans, count) if isinstance(count, int) else count

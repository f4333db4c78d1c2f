"""Records from places spread over a topic's log. Spans must end by the high watermark."""

from collections.abc import Iterator, Mapping

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.fetch.reading import RecordStream
from clusters.kafka.records import Record

MAX_PARTITIONS = 1000
# How many places and records to aim for. A wider topic gives one of each in every partition.
# A place costs a whole batch, which is often a megabyte.
_PLACES, _RECORDS = 20, 100
# One request reads one place in each partition.
_MAX_REQUESTS = 10
# One record of this size is enough for a place, or the first places would take the whole budget.
_LARGE_BYTES = 100_000


class SpreadRecords:
    """Once it has been iterated, `failure` says why any place was left unread."""

    def __init__(
        self, connection: Connection, topic: str, spans: Mapping[int, range], budget: ByteBudget
    ) -> None:
        self._connection, self._topic, self._budget = connection, topic, budget
        self._requests = places(spans)
        self.failure: ClusterError | None = None

    def __iter__(self) -> Iterator[Record]:
        count = max(1, _RECORDS // (sum(map(len, self._requests)) or 1))
        for spans in self._requests:
            stream = RecordStream(self._connection, self._topic, spans, self._budget, expected=1)
            wanted = dict.fromkeys(spans, count)
            for record in stream:
                wanted[record.partition] -= 1
                if not wanted[record.partition] or record.size > _LARGE_BYTES:
                    stream.stop(record.partition)
                yield record
            if stream.failures:
                self.failure = stream.failures[min(stream.failures)]
                return


def places(spans: Mapping[int, range]) -> list[dict[int, range]]:
    """For each request, a span in some partitions. No two spans overlap."""
    filled = [number for number, span in spans.items() if span]
    chosen = [filled[index] for index in _bit_reversed(len(filled))[:MAX_PARTITIONS]]
    parts = min(_MAX_REQUESTS, _PLACES // (len(chosen) or 1) or 1)

    def place(part: int, rank: int) -> range:
        # Each partition is read at other depths than the rest.
        span, depth = spans[chosen[rank]], part * len(chosen) + rank
        start = len(span) * depth // (parts * len(chosen))
        return span[start : len(span) * (depth + len(chosen)) // (parts * len(chosen))]

    requests = (
        {number: span for rank, number in enumerate(chosen) if (span := place(part, rank))}
        for part in _bit_reversed(parts)
    )
    return [request for request in requests if request]


def _bit_reversed(count: int) -> list[int]:
    """0 to `count` - 1 by reversed bits (0, 4, 2, 6, 1…), so that the first few lie far apart."""
    return sorted(range(count), key=lambda index: f"{index:032b}"[::-1])

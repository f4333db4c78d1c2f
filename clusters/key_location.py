"""Which partitions hold a key, found by reading the topic.

No hash can say: clients use different ones, a producer may choose a partition itself, and records
stay where they are when a topic gets more partitions. Nothing here is masked.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain
from time import monotonic
from typing import NamedTuple

from clusters.codecs.key_matching import KeyMatcher
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.reading import RecordStream
from clusters.kafka.offsets import offset_ranges
from clusters.kafka.partitioners import JAVA, PARTITIONERS, Partitioner, recognize_partitioner
from clusters.kafka.records import Headers, Record
from clusters.kafka.topics import Topic

# The first pass reads this many offsets from the end of each partition, and each later one more.
_FIRST_WINDOW, _GROWTH = 32, 8
# How many of the newest records show which partitioner is in use.
_SAMPLE_RECORDS = 100
_TOO_LARGE = "the topic is too large or too slow to read whole"


class SearchLimits(NamedTuple):
    bytes: int
    records: int
    seconds: float


class StoredKey(NamedTuple):
    """The last record with these key bytes in one partition. Compaction treats each separately."""

    partition: int
    data: bytes
    headers: Headers
    offset: int
    timestamp: int
    deleted: bool


@dataclass(frozen=True)
class KeyLocation:
    # Newest first.
    stored: list[StoredKey]
    # Why the key may also be elsewhere. Empty if every record was compared.
    incomplete: str
    # The one that the newest keys fit, or else Java's.
    partitioner: Partitioner
    partition_count: int

    def partition_of_new(self, key: bytes) -> int:
        return self.partitioner(key, self.partition_count)


class KeySearch:
    """Looks for all of a matcher's keys in one reading of a topic."""

    def __init__(
        self, connection: Connection, topic: Topic, matcher: KeyMatcher, limits: SearchLimits
    ) -> None:
        self._connection, self._topic, self._matcher = connection, topic, matcher
        # Each key may need a partition of its own read, but the caller waits for them all.
        scale = min(len(matcher.keys), len(topic.partitions))
        self._limits = limits._replace(bytes=limits.bytes * scale, records=limits.records * scale)
        self._reset()

    def _reset(self) -> None:
        self._found: list[dict[tuple[int, bytes], StoredKey]] = [{} for _ in self._matcher.keys]
        self._newest: list[tuple[int, bytes, int]] = []
        self._ends: dict[int, int] = {}
        self._incomplete = ""
        # A partition failed, or a key is in an open transaction.
        self._may_change = False

    def locate(self) -> list[KeyLocation]:
        """One for each key. A later call reads only the records that are new."""
        self._begin_reading()
        count = len(self._topic.partitions)
        everywhere = range(count)
        passes = (self._likely_partitions(PARTITIONERS), everywhere)
        ends = (
            record
            for partitions in passes
            for record in self._read_backwards(partitions, _FIRST_WINDOW)
        )
        keyed = ((it.timestamp or 0, it.key, it.partition) for it in ends if it.key)
        self._newest = nlargest(_SAMPLE_RECORDS, chain(self._newest, keyed))
        recognized = recognize_partitioner({(key, at) for _, key, at in self._newest}, count)
        self._read_all(self._likely_partitions([recognized] if recognized else PARTITIONERS))
        self._read_all(everywhere)
        unknown = "some stored keys could not be decoded" if self._matcher.missed_some else ""
        return [
            KeyLocation(
                sorted(found.values(), key=lambda it: (it.timestamp, it.offset), reverse=True),
                self._incomplete or unknown,
                recognized or JAVA,
                count,
            )
            for found in self._found
        ]

    def _begin_reading(self) -> None:
        ranges = offset_ranges(self._connection, self._topic.addresses)
        held = {at.partition: it for at, it in ranges.items() if not isinstance(it, ClusterError)}
        truncated = any(held[n].end < end for n, end in self._ends.items() if n in held)
        if truncated or self._may_change:
            self._reset()
        self._unread = {
            n: range(max(it.start, self._ends.get(n, 0)), it.end) for n, it in held.items()
        }
        self._ends |= {n: it.end for n, it in held.items()}
        for found in self._found:
            for (number, data), stored in list(found.items()):
                if number in held and stored.offset < held[number].start:
                    del found[number, data]
        for address, error in ranges.items():
            if isinstance(error, ClusterError):
                self._skip_partition(address.partition, error)
        self._bytes, self._records_left = ByteBudget(self._limits.bytes), self._limits.records
        # Only from here, so that one unresponsive leader does not use up the others' time.
        self._deadline = monotonic() + self._limits.seconds

    def _likely_partitions(self, partitioners: Iterable[Partitioner]) -> set[int]:
        """These partitions are read before the others."""
        known = [key.data for key in self._matcher.keys if key.data is not None]
        return {each(data, len(self._topic.partitions)) for each in partitioners for data in known}

    def _read_all(self, partitions: Iterable[int]) -> None:
        width = _FIRST_WINDOW
        while partitions := [number for number in partitions if self._unread.get(number)]:
            width *= _GROWTH
            deque(self._read_backwards(partitions, width), maxlen=0)

    def _read_backwards(self, partitions: Iterable[int], width: int) -> Iterator[Record]:
        """Compares and yields the last so many offsets of what is unread in each partition."""
        windows = {n: self._unread[n][-width:] for n in partitions if self._unread.get(n)}
        for number in windows:
            self._unread[number] = self._unread[number][:-width]
        if not windows:
            return
        name, seconds = self._topic.name, self._deadline - monotonic()
        stream = RecordStream(self._connection, name, windows, self._bytes, seconds=seconds)
        for record in stream:
            self._compare(record)
            yield record
            self._records_left -= 1
            if self._records_left < 0 or monotonic() > self._deadline:
                self._incomplete = _TOO_LARGE
                self._unread.clear()
                return
        for number, error in stream.failures.items():
            self._skip_partition(number, error)

    def _compare(self, record: Record) -> None:
        partition, offset, timestamp, key, value, headers, transaction = record
        # Compaction removes an aborted record, and an open tombstone may yet be aborted.
        if key is None or transaction == "aborted":
            return
        for index in self._matcher.matches(key, headers):
            known = self._found[index].get((partition, key))
            if known is None or known.offset < offset:
                deleted = value is None and not transaction
                stored = StoredKey(partition, key, headers, offset, timestamp or 0, deleted)
                self._found[index][partition, key] = stored
                self._may_change |= bool(transaction)

    def _skip_partition(self, partition: int, error: ClusterError) -> None:
        if isinstance(error, OverBudget):
            self._incomplete = _TOO_LARGE
            self._unread.clear()
        else:
            self._incomplete = f"partition {partition} could not be read ({str(error).rstrip('.')})"
            self._may_change = True
            self._unread.pop(partition, None)

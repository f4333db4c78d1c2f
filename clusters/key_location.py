"""Where a key lives in a topic, found by reading it.

No hash can say: clients use different ones, a producer may choose a partition itself, and records
stay where they are when a topic gets more partitions. Nothing here is masked.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest
from time import monotonic
from typing import NamedTuple

from clusters.codecs.key_matching import KeyMatcher
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.budget import ByteBudget, OverBudget
from clusters.kafka.offsets import offset_ranges
from clusters.kafka.partitioners import JAVA, PARTITIONERS, Partitioner, recognize_partitioner
from clusters.kafka.reading import RecordStream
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
    """The last record with these key bytes in one partition. Compaction treats each apart."""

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


def locate_key(
    connection: Connection, topic: Topic, key: KeyMatcher, limits: SearchLimits
) -> KeyLocation:
    """Reads newest first, and the partitions that hashes name before the others."""
    search = _Search(connection, topic, key, limits)
    everywhere, count = range(len(topic.partitions)), len(topic.partitions)

    def hashed(partitioners: Iterable[Partitioner]) -> set[int]:
        return {each(key.data, count) for each in partitioners if key.data is not None}

    passes = (hashed(PARTITIONERS), everywhere)
    ends = (record for partitions in passes for record in search.back(partitions, _FIRST_WINDOW))
    keyed = ((it.timestamp or 0, it.key, it.partition) for it in ends if it.key)
    newest = {(data, partition) for _, data, partition in nlargest(_SAMPLE_RECORDS, keyed)}
    recognized = recognize_partitioner(newest, count)
    search.read_all(hashed([recognized] if recognized else PARTITIONERS))
    search.read_all(everywhere)
    stored = sorted(search.found.values(), key=lambda it: (it.timestamp, it.offset), reverse=True)
    unknown = "some stored keys could not be decoded" if key.missed_some else ""
    return KeyLocation(stored, search.incomplete or unknown, recognized or JAVA, count)


class _Search:
    def __init__(
        self, connection: Connection, topic: Topic, key: KeyMatcher, limits: SearchLimits
    ) -> None:
        self._connection, self._topic, self._key = connection, topic.name, key
        self._bytes, self._records_left = ByteBudget(limits.bytes), limits.records
        self.found: dict[tuple[int, bytes], StoredKey] = {}
        self.incomplete = ""
        self._unread: dict[int, range] = {}
        for address, held in offset_ranges(connection, topic.addresses).items():
            if isinstance(held, ClusterError):
                self._give_up(address.partition, held)
            else:
                self._unread[address.partition] = range(held.start, held.end)
        # Only from here, so that one silent leader does not use up the others' time.
        self._deadline = monotonic() + limits.seconds

    def read_all(self, partitions: Iterable[int]) -> None:
        width = _FIRST_WINDOW
        while partitions := [number for number in partitions if self._unread.get(number)]:
            width *= _GROWTH
            deque(self.back(partitions, width), maxlen=0)

    def back(self, partitions: Iterable[int], width: int) -> Iterator[Record]:
        """Compares and yields the last so many offsets of what is unread in each partition."""
        windows = {n: self._unread[n][-width:] for n in partitions if self._unread.get(n)}
        for number in windows:
            self._unread[number] = self._unread[number][:-width]
        if not windows:
            return
        seconds = self._deadline - monotonic()
        stream = RecordStream(self._connection, self._topic, windows, self._bytes, seconds=seconds)
        for record in stream:
            self._compare(record)
            yield record
            self._records_left -= 1
            if self._records_left < 0 or monotonic() > self._deadline:
                self.incomplete = _TOO_LARGE
                self._unread.clear()
                return
        for number, error in stream.failures.items():
            self._give_up(number, error)

    def _compare(self, record: Record) -> None:
        partition, offset, timestamp, key, value, headers, transaction = record
        # Compaction removes an aborted record, and an open tombstone may yet be aborted.
        if key is None or transaction == "aborted" or not self._key.matches(key, headers):
            return
        known = self.found.get((partition, key))
        if known is None or known.offset < offset:
            deleted = value is None and not transaction
            stored = StoredKey(partition, key, headers, offset, timestamp or 0, deleted)
            self.found[partition, key] = stored

    def _give_up(self, partition: int, error: ClusterError) -> None:
        if isinstance(error, OverBudget):
            self.incomplete = _TOO_LARGE
            self._unread.clear()
        else:
            self.incomplete = f"partition {partition} could not be read ({str(error).rstrip('.')})"
            self._unread.pop(partition, None)

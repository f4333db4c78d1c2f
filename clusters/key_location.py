"""Where a key lives in a topic, found by reading it.

No hash can say: clients use different ones, a producer may choose a partition itself, and records
stay where they are when a topic gets more partitions. Nothing here is masked.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from heapq import nlargest
from operator import itemgetter
from time import monotonic
from typing import NamedTuple

from clusters.codecs.key_matching import KeyMatcher
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import Moving
from clusters.kafka.offsets import offset_ranges
from clusters.kafka.partitioners import JAVA, PARTITIONERS, Partitioner, recognize_partitioner
from clusters.kafka.records import Headers, Run
from clusters.kafka.topics import Topic

# The first pass reads this many offsets from the end of each partition, and each later one more.
_FIRST_WINDOW, _GROWTH = 32, 8
# How many of the newest keys show which partitioner is in use.
_SAMPLE_KEYS = 50
# A small record takes as long to compare as this many bytes take to read.
_LEAST_RECORD_BYTES = 256
# So many that a run is seldom part of its batches, all of whose bytes it counts.
_PARSED_AT_ONCE = 16_384


class Budget(NamedTuple):
    bytes: int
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
    connection: Connection, topic: Topic, key: KeyMatcher, budget: Budget
) -> KeyLocation:
    """Reads newest first, and the partitions that hashes name before the others."""
    search = _Search(connection, topic, key, budget)
    everywhere, count = range(len(topic.partitions)), len(topic.partitions)

    def hashed(partitioners: Iterable[Partitioner]) -> set[int]:
        return {each(key.data, count) for each in partitioners if key.data is not None}

    search.read_back(hashed(PARTITIONERS), _FIRST_WINDOW)
    search.read_back(everywhere, _FIRST_WINDOW)
    recognized = recognize_partitioner(search.newest_keys, count)
    search.read_all(hashed([recognized] if recognized else PARTITIONERS))
    search.read_all(everywhere)
    stored = sorted(search.found.values(), key=lambda it: (it.timestamp, it.offset), reverse=True)
    unknown = "some stored keys could not be decoded" if key.missed_some else ""
    return KeyLocation(stored, search.incomplete or unknown, recognized or JAVA, count)


class _Search:
    def __init__(
        self, connection: Connection, topic: Topic, key: KeyMatcher, budget: Budget
    ) -> None:
        self._connection, self._topic, self._key = connection, topic.name, key
        self._bytes_left, self._deadline = budget.bytes, monotonic() + budget.seconds
        self.found: dict[tuple[int, bytes], StoredKey] = {}
        self.incomplete = ""
        # By key and partition, each with its time.
        self.newest_keys: dict[tuple[bytes, int], int] = {}
        self._unread: dict[int, range] = {}
        for address, held in offset_ranges(connection, topic.addresses).items():
            if isinstance(held, ClusterError):
                self._give_up(address.partition, held)
            else:
                self._unread[address.partition] = range(held.start, held.end)

    def read_all(self, partitions: Iterable[int]) -> None:
        width = _FIRST_WINDOW
        while partitions := [number for number in partitions if self._unread.get(number)]:
            width *= _GROWTH
            self.read_back(partitions, width)

    def read_back(self, partitions: Iterable[int], width: int) -> None:
        """Read the last so many offsets of what is unread in each partition."""
        windows = {n: self._unread[n][-width:] for n in partitions if self._unread.get(n)}
        for number in windows:
            self._unread[number] = self._unread[number][:-width]
        self._read(windows, sample=width == _FIRST_WINDOW)

    def _read(self, windows: Mapping[int, range], *, sample: bool) -> None:
        # It loads two libraries that take longer to import than the server may take to start.
        from clusters.kafka.scanning import RangeReader

        reader = RangeReader(self._connection, self._topic, windows)
        while not reader.done:
            if self._bytes_left <= 0 or monotonic() > self._deadline:
                self.incomplete = "the topic is too large or too slow to read whole"
                self._unread.clear()
                return
            for run in reader.read(_PARSED_AT_ONCE, 0.1):
                self._compare(run)
                if sample:
                    self._sample(run)
            for number, delay in reader.delays.items():
                if not isinstance(delay, Moving):
                    reader.fail(number, delay)
        for number, error in reader.failures.items():
            self._give_up(number, error)

    def _compare(self, run: Run) -> None:
        self._bytes_left -= max(run.batch_bytes, len(run.records) * _LEAST_RECORD_BYTES)
        for record in run.records:
            key, headers = record.key, record.headers
            # Compaction removes an aborted record, and an open tombstone may yet be aborted.
            if key is None or run.transaction == "aborted" or not self._key.matches(key, headers):
                continue
            later = self.found.get((run.partition, key))
            if later is None or later.offset < record.offset:
                deleted = record.value is None and not run.transaction
                self.found[run.partition, key] = StoredKey(
                    run.partition, key, headers, record.offset, record.timestamp, deleted
                )

    def _sample(self, run: Run) -> None:
        seen = self.newest_keys | {
            (record.key, run.partition): record.timestamp for record in run.records if record.key
        }
        self.newest_keys = dict(nlargest(_SAMPLE_KEYS, seen.items(), key=itemgetter(1)))

    def _give_up(self, partition: int, error: ClusterError) -> None:
        self._unread.pop(partition, None)
        self.incomplete = f"partition {partition} could not be read ({str(error).rstrip('.')})"

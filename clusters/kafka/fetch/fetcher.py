"""Keeps one fetch under way to each leader, so that a silent broker holds up only its own."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from cachetools import LRUCache
from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound, unwrap
from clusters.kafka.client.addresses import Address, known_brokers
from clusters.kafka.client.causes import SocketFailure, Unsupported
from clusters.kafka.client.pool import pool
from clusters.kafka.client.requests import error_in, newest_version, protocol
from clusters.kafka.client.responses import PROBE_AFTER_SECONDS, LeaderChange, RequiredPermission
from clusters.kafka.fetch.batches import AbortedTransaction
from clusters.kafka.fetch.fetch_socket import send_fetch
from clusters.kafka.offsets import OffsetRange, leader_of, offset_ranges
from clusters.kafka.topics import LEGAL_NAME, TopicPartition, describe_topics

# Of one response. The broker goes past it rather than send no batch at all.
FETCH_BYTES = 4 * 2**20
# Between two attempts at the same thing. It doubles each time.
FIRST_BACKOFF, MAX_BACKOFF = 0.02, 0.5
REMEMBERED_TOPICS = 1024
# The first version with zstd, and the last that only a leader answers. A follower may trail.
_VERSION = 10
# What a broker says once a partition has been reassigned, or its disk has failed.
_HAS_NO_REPLICA = (KafkaError.REPLICA_NOT_AVAILABLE, KafkaError.KAFKA_STORAGE_ERROR)


class PartitionFetch(NamedTuple):
    offset: int
    # How many offsets from there on are worth fetching now.
    ahead: int
    # Only such a fetch names the aborted transactions, but it ends at the last stable offset.
    committed: bool


class Fetched(NamedTuple):
    """Has no data if the offset is outside the partition's log."""

    log_range: OffsetRange
    stable: int | None = None
    data: bytes = b""
    aborted: list[AbortedTransaction] | None = None


PartitionFetches = Mapping[int, PartitionFetch]
FetchResults = dict[int, Fetched | ClusterError]


@dataclass
class FetchHints:
    """What earlier fetches have shown of a topic. All of it may be out of date."""

    leaders: dict[int, Address] = field(default_factory=dict)
    batch_bytes: int = 16 * 2**10
    offset_bytes: float = 512

    def update(self, batch_bytes: int, offset_bytes: float) -> None:
        # A partition whose next batch does not fit gets nothing, so this shrinks only slowly.
        self.batch_bytes = max(batch_bytes, self.batch_bytes * 7 // 8, FetchHints.batch_bytes)
        self.offset_bytes = offset_bytes

    def bytes_for(self, offsets: int) -> int:
        # A span may begin and end in the middle of a batch.
        ends = min(offsets, 2) * self.batch_bytes
        return min(FETCH_BYTES, ends + int(offsets * self.offset_bytes))


class _Target(NamedTuple):
    """Where a request goes, one at a time. Without a leader, it is the metadata lookup."""

    leader: Address | None = None
    committed: bool = False


class Fetcher:
    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self.hints = _hints_for(connection, topic)
        self._done: SimpleQueue[tuple[_Target, FetchResults | Exception]] = SimpleQueue()
        self._began: dict[_Target, float] = {}
        self._last: dict[_Target, PartitionFetches] = {}
        self._backoffs: dict[_Target, float] = {}
        self._looked_up = 0.0

    def start(self, fetches: PartitionFetches) -> None:
        """Start what can be started. The partitions that come first are served first."""
        by_target: dict[_Target, dict[int, PartitionFetch]] = defaultdict(dict)
        silent_since = time.monotonic() - PROBE_AFTER_SECONDS
        for partition, fetch in fetches.items():
            leader = self.hints.leaders.get(partition)
            target = _Target(leader, fetch.committed) if leader else _Target()
            by_target[target][partition] = fetch
            # Kafka elects other leaders in place of a broker that is silent for long.
            if max(self._began.get(target, time.monotonic()), self._looked_up) < silent_since:
                by_target[_Target()][partition] = fetch
        for target, assigned in by_target.items():
            if target not in self._began:
                self._start(target, self._within_limit(assigned) if target.leader else assigned)

    def results(self, wait: float) -> list[tuple[int, PartitionFetch, Fetched | ClusterError]]:
        """What one request brought, with what was asked. Nothing if `wait` passes first."""
        try:
            target, results = self._done.get(timeout=wait)
        except Empty:
            return []
        del self._began[target]
        if not target.leader:
            self._looked_up = time.monotonic()
        if isinstance(results, Exception):
            raise results
        return [(number, self._last[target][number], found) for number, found in results.items()]

    def _within_limit(self, fetches: PartitionFetches) -> PartitionFetches:
        """Naming thousands of partitions would cost more than the few that fit the response."""
        chosen, size = {}, 0
        for partition, fetch in fetches.items():
            if size > 2 * FETCH_BYTES:
                break
            chosen[partition] = fetch
            size += self.hints.bytes_for(fetch.ahead)
        return chosen

    def _start(self, target: _Target, fetches: PartitionFetches) -> None:
        again = self._last.get(target) == fetches
        backoff = min(2 * self._backoffs[target] or FIRST_BACKOFF, MAX_BACKOFF) if again else 0
        self._began[target], self._last[target], self._backoffs[target] = (
            time.monotonic(),
            fetches,
            backoff,
        )
        work: Callable[[_Target, PartitionFetches], FetchResults] = (
            self._fetch if target.leader else self._find_leaders
        )

        def run() -> None:
            if backoff:
                time.sleep(backoff)
            try:
                self._done.put((target, work(target, fetches)))
            except ClusterError as error:
                self._done.put((target, dict.fromkeys(fetches, error)))
            except Exception as error:
                self._done.put((target, error))

        threading.Thread(target=run, name="kafka-fetch", daemon=True).start()

    def _find_leaders(self, _: _Target, fetches: PartitionFetches) -> FetchResults:
        topics = describe_topics(self._connection, [self._topic])
        addresses = known_brokers(self._connection).addresses
        leaderless: FetchResults = {}
        for partition in fetches:
            leader = leader_of(topics, TopicPartition(self._topic, partition))
            if isinstance(leader, ClusterError):
                leaderless[partition] = leader
            elif leader in addresses:
                self.hints.leaders[partition] = addresses[leader]
        return leaderless

    def _fetch(self, target: _Target, fetches: PartitionFetches) -> FetchResults:
        assert target.leader
        try:
            reply = send_fetch(self._connection, target.leader, self._request(target, fetches))
        except (OSError, SocketFailure) as error:
            detail = error.cause.detail if isinstance(error, SocketFailure) else error.strerror
            reason = f"failed ({detail or error})"
            return {
                partition: self._leader_changed(target, partition, reason) for partition in fetches
            }
        unwrap(error_in(self._connection, reply, self._need(None)))
        rows = {row.partition_index: row for topic in reply.responses for row in topic.partitions}
        outside = [number for number, row in rows.items() if _is_outside(fetches[number], row)]
        results = {n: self._answer(row, target) for n, row in rows.items() if n not in outside}
        return results | self._log_ranges(outside) if outside else results

    def _request(self, target: _Target, fetches: PartitionFetches) -> Any:
        request_class = protocol().FetchRequest
        if newest_version(self._connection, request_class) < _VERSION:
            raise Unsupported(
                f"Kafka cluster {self._connection.name!r} is too old to read from: it takes "
                "Kafka 2.1 or later."
            )
        partitions = [
            request_class.FetchTopic.FetchPartition(
                partition=partition,
                fetch_offset=fetch.offset,
                partition_max_bytes=self.hints.bytes_for(fetch.ahead),
            )
            for partition, fetch in fetches.items()
        ]
        return request_class(
            version=_VERSION,
            max_wait_ms=0,
            min_bytes=0,
            max_bytes=FETCH_BYTES,
            isolation_level=int(target.committed),
            topics=[request_class.FetchTopic(topic=self._topic, partitions=partitions)],
        )

    def _answer(self, row: Any, target: _Target) -> Fetched | ClusterError:
        if error := error_in(self._connection, row, self._need(row.partition_index)):
            # Only fresh metadata tells a topic that is gone from one that this broker lacks.
            moved = isinstance(error, LeaderChange | NotFound) or row.error_code in _HAS_NO_REPLICA
            return (
                self._leader_changed(target, row.partition_index, "does not serve it")
                if moved
                else error
            )
        aborted = [
            AbortedTransaction(it.first_offset, it.producer_id)
            for it in row.aborted_transactions or ()
        ]
        return Fetched(
            OffsetRange(row.log_start_offset, row.high_watermark),
            row.last_stable_offset,
            row.records or b"",
            aborted if target.committed else None,
        )

    def _log_ranges(self, partitions: list[int]) -> FetchResults:
        addresses = [TopicPartition(self._topic, number) for number in partitions]
        return {
            address.partition: log_range
            if isinstance(log_range, ClusterError)
            else Fetched(log_range)
            for address, log_range in offset_ranges(self._connection, addresses).items()
        }

    def _leader_changed(self, target: _Target, partition: int, reason: str) -> LeaderChange:
        self.hints.leaders.pop(partition, None)
        return LeaderChange(
            f"Kafka cluster {self._connection.name!r} cannot serve {self._need(partition).subject} "
            f"just now: its leader at {target.leader} {reason}."
        )

    def _need(self, partition: int | None) -> RequiredPermission:
        return RequiredPermission("READ", "topic", self._topic, partition)


def _is_outside(fetch: PartitionFetch, row: Any) -> bool:
    """It may only seem so. A new leader serves fetches before it knows its end, but no offsets."""
    at_the_end = not row.error_code and fetch.offset >= row.high_watermark
    return bool(at_the_end or row.error_code == KafkaError.OFFSET_OUT_OF_RANGE)


_hints_lock = threading.Lock()


def _hints_for(connection: Connection, topic: str) -> FetchHints:
    by_topic: LRUCache[str, FetchHints] = pool.shared(
        connection, "fetch hints", lambda: LRUCache(REMEMBERED_TOPICS)
    )
    with _hints_lock:
        return (
            by_topic.setdefault(topic, FetchHints())
            if LEGAL_NAME.fullmatch(topic)
            else FetchHints()
        )

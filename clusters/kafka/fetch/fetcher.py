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
from clusters.errors import ClusterError, NotFound
from clusters.kafka.client.addresses import Address, known_brokers
from clusters.kafka.client.causes import SocketFailure, Unsupported
from clusters.kafka.client.pool import pool
from clusters.kafka.client.requests import error_in, newest_version, protocol
from clusters.kafka.client.responses import (
    PROBE_AFTER_SECONDS,
    LeaderChange,
    RequiredPermission,
    unwrap,
)
from clusters.kafka.fetch.batches import Aborted
from clusters.kafka.fetch.fetch_socket import send_fetch
from clusters.kafka.offsets import OffsetRange, leader_of, offset_ranges
from clusters.kafka.topics import LEGAL_NAME, TopicPartition, describe_topics

# Of one response. The broker goes past it rather than send no batch at all.
FETCH_BYTES = 4 * 2**20
# Between two attempts at the same thing. It doubles each time.
FIRST_PAUSE, LONGEST_PAUSE = 0.02, 0.5
REMEMBERED_TOPICS = 1024
# The first version with zstd, and the last that only a leader answers. A follower may trail.
_VERSION = 10
# What a broker says once it has given a partition away, or has lost the disk that held it.
_HAS_NO_REPLICA = (KafkaError.REPLICA_NOT_AVAILABLE, KafkaError.KAFKA_STORAGE_ERROR)


class PartitionFetch(NamedTuple):
    offset: int
    # How many offsets from there on are worth fetching now.
    ahead: int
    # Only such a fetch names the aborted transactions, but it ends at the last stable offset.
    committed: bool


class Fetched(NamedTuple):
    """Has no data if the offset is outside what the partition holds."""

    held: OffsetRange
    stable: int | None = None
    data: bytes = b""
    aborted: list[Aborted] | None = None


PartitionFetches = Mapping[int, PartitionFetch]
Answers = dict[int, Fetched | ClusterError]


@dataclass
class Layout:
    """What earlier fetches have shown of a topic. All of it may be out of date."""

    leaders: dict[int, Address] = field(default_factory=dict)
    batch_bytes: int = 16 * 2**10
    offset_bytes: float = 512

    def learn(self, batch_bytes: int, offset_bytes: float) -> None:
        # A partition whose next batch does not fit gets nothing, so large ones are slow to forget.
        self.batch_bytes = max(batch_bytes, self.batch_bytes * 7 // 8, Layout.batch_bytes)
        self.offset_bytes = offset_bytes

    def bytes_for(self, offsets: int) -> int:
        # A span may begin and end in the middle of a batch.
        ends = min(offsets, 2) * self.batch_bytes
        return min(FETCH_BYTES, ends + int(offsets * self.offset_bytes))


class _Lane(NamedTuple):
    """Carries one request at a time. Without a leader, that is the search for leaders."""

    leader: Address | None = None
    committed: bool = False


class Fetcher:
    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self.layout = _layout(connection, topic)
        self._done: SimpleQueue[tuple[_Lane, Answers | Exception]] = SimpleQueue()
        self._began: dict[_Lane, float] = {}
        self._last: dict[_Lane, PartitionFetches] = {}
        self._pauses: dict[_Lane, float] = {}
        self._looked_up = 0.0

    def ask(self, wants: PartitionFetches) -> None:
        """Start what can be started. The partitions that come first are served first."""
        lanes: dict[_Lane, dict[int, PartitionFetch]] = defaultdict(dict)
        suspicious = time.monotonic() - PROBE_AFTER_SECONDS
        for partition, want in wants.items():
            leader = self.layout.leaders.get(partition)
            lane = _Lane(leader, want.committed) if leader else _Lane()
            lanes[lane][partition] = want
            # A broker that is silent for long loses its partitions to others.
            if max(self._began.get(lane, time.monotonic()), self._looked_up) < suspicious:
                lanes[_Lane()][partition] = want
        for lane, its in lanes.items():
            if lane not in self._began:
                self._start(lane, self._fitting(its) if lane.leader else its)

    def answers(self, wait: float) -> list[tuple[int, PartitionFetch, Fetched | ClusterError]]:
        """What one request brought, with what was asked. Nothing if `wait` passes first."""
        try:
            lane, answers = self._done.get(timeout=wait)
        except Empty:
            return []
        del self._began[lane]
        if not lane.leader:
            self._looked_up = time.monotonic()
        if isinstance(answers, Exception):
            raise answers
        return [(number, self._last[lane][number], found) for number, found in answers.items()]

    def _fitting(self, wants: PartitionFetches) -> PartitionFetches:
        """Naming thousands of partitions would cost more than the few that fit the response."""
        chosen, size = {}, 0
        for partition, want in wants.items():
            if size > 2 * FETCH_BYTES:
                break
            chosen[partition] = want
            size += self.layout.bytes_for(want.ahead)
        return chosen

    def _start(self, lane: _Lane, wants: PartitionFetches) -> None:
        again = self._last.get(lane) == wants
        pause = min(2 * self._pauses[lane] or FIRST_PAUSE, LONGEST_PAUSE) if again else 0
        self._began[lane], self._last[lane], self._pauses[lane] = time.monotonic(), wants, pause
        work: Callable[[_Lane, PartitionFetches], Answers] = (
            self._fetch if lane.leader else self._find_leaders
        )

        def run() -> None:
            if pause:
                time.sleep(pause)
            try:
                self._done.put((lane, work(lane, wants)))
            except ClusterError as error:
                self._done.put((lane, dict.fromkeys(wants, error)))
            except Exception as error:
                self._done.put((lane, error))

        threading.Thread(target=run, name="kafka-fetch", daemon=True).start()

    def _find_leaders(self, _: _Lane, wants: PartitionFetches) -> Answers:
        topics = describe_topics(self._connection, [self._topic])
        addresses = known_brokers(self._connection).addresses
        leaderless: Answers = {}
        for partition in wants:
            leader = leader_of(topics, TopicPartition(self._topic, partition))
            if isinstance(leader, ClusterError):
                leaderless[partition] = leader
            elif leader in addresses:
                self.layout.leaders[partition] = addresses[leader]
        return leaderless

    def _fetch(self, lane: _Lane, wants: PartitionFetches) -> Answers:
        assert lane.leader
        try:
            reply = send_fetch(self._connection, lane.leader, self._request(lane, wants))
        except (OSError, SocketFailure) as error:
            detail = error.cause.detail if isinstance(error, SocketFailure) else error.strerror
            reason = f"failed ({detail or error})"
            return {partition: self._moving(lane, partition, reason) for partition in wants}
        unwrap(error_in(self._connection, reply, self._need(None)))
        rows = {row.partition_index: row for topic in reply.responses for row in topic.partitions}
        outside = [number for number, row in rows.items() if _is_outside(wants[number], row)]
        answers = {n: self._answer(row, lane) for n, row in rows.items() if n not in outside}
        return answers | self._what_is_held(outside) if outside else answers

    def _request(self, lane: _Lane, wants: PartitionFetches) -> Any:
        request_class = protocol().FetchRequest
        if newest_version(self._connection, request_class) < _VERSION:
            raise Unsupported(
                f"Kafka cluster {self._connection.name!r} is too old to read from: it takes "
                "Kafka 2.1 or later."
            )
        partitions = [
            request_class.FetchTopic.FetchPartition(
                partition=partition,
                fetch_offset=want.offset,
                partition_max_bytes=self.layout.bytes_for(want.ahead),
            )
            for partition, want in wants.items()
        ]
        return request_class(
            version=_VERSION,
            max_wait_ms=0,
            min_bytes=0,
            max_bytes=FETCH_BYTES,
            isolation_level=int(lane.committed),
            topics=[request_class.FetchTopic(topic=self._topic, partitions=partitions)],
        )

    def _answer(self, row: Any, lane: _Lane) -> Fetched | ClusterError:
        if error := error_in(self._connection, row, self._need(row.partition_index)):
            # Only fresh metadata tells a topic that is gone from one that this broker lacks.
            moved = isinstance(error, LeaderChange | NotFound) or row.error_code in _HAS_NO_REPLICA
            return self._moving(lane, row.partition_index, "does not serve it") if moved else error
        aborted = [
            Aborted(it.first_offset, it.producer_id) for it in row.aborted_transactions or ()
        ]
        return Fetched(
            OffsetRange(row.log_start_offset, row.high_watermark),
            row.last_stable_offset,
            row.records or b"",
            aborted if lane.committed else None,
        )

    def _what_is_held(self, partitions: list[int]) -> Answers:
        addresses = [TopicPartition(self._topic, number) for number in partitions]
        return {
            address.partition: held if isinstance(held, ClusterError) else Fetched(held)
            for address, held in offset_ranges(self._connection, addresses).items()
        }

    def _moving(self, lane: _Lane, partition: int, reason: str) -> LeaderChange:
        self.layout.leaders.pop(partition, None)
        return LeaderChange(
            f"Kafka cluster {self._connection.name!r} cannot serve {self._need(partition).subject} "
            f"just now: its leader at {lane.leader} {reason}."
        )

    def _need(self, partition: int | None) -> RequiredPermission:
        return RequiredPermission("READ", "topic", self._topic, partition)


def _is_outside(want: PartitionFetch, row: Any) -> bool:
    """It may only seem so. A new leader serves fetches before it knows its end, but no offsets."""
    at_the_end = not row.error_code and want.offset >= row.high_watermark
    return bool(at_the_end or row.error_code == KafkaError.OFFSET_OUT_OF_RANGE)


_layouts_lock = threading.Lock()


def _layout(connection: Connection, topic: str) -> Layout:
    layouts: LRUCache[str, Layout] = pool.shared(
        connection, "layouts", lambda: LRUCache(REMEMBERED_TOPICS)
    )
    with _layouts_lock:
        return layouts.setdefault(topic, Layout()) if LEGAL_NAME.fullmatch(topic) else Layout()

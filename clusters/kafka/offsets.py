"""Where partitions start and end.

Each leader gets a request of its own, so a dead broker costs only the partitions that it leads.
Functions that take many partitions give each its offset or its error; the `topic_` forms raise.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound, Unreachable, unwrap
from clusters.kafka.client.requests import (
    BrokerRequest,
    error_in,
    protocol,
    retry_leader_changes,
    send_reads,
)
from clusters.kafka.client.responses import LeaderChange, RequiredPermission
from clusters.kafka.topics import Topic, TopicPartition, by_topic, describe_topic, describe_topics

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Pauses before asking again about a partition whose leader is only just taking over.
_BACKOFF_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


@dataclass(frozen=True)
class OffsetRange:
    """`[start, end)`, where `end` is the high watermark."""

    start: int
    end: int

    @property
    def count(self) -> int:
        """An upper bound: compaction and transaction markers leave offsets without a message."""
        return self.end - self.start


@dataclass(frozen=True)
class TimedOffset:
    offset: int
    timestamp_ms: int


class _OffsetSpec(NamedTuple):
    # A time in milliseconds, or one of Kafka's negative codes.
    timestamp: int
    committed: bool = False
    # The first version of the request that understands it.
    version: int = 1


_START = _OffsetSpec(-2)
_END = _OffsetSpec(-1)
_LAST_STABLE = _OffsetSpec(-1, committed=True, version=2)
_HIGHEST_TIMESTAMP = _OffsetSpec(-3, version=7)
_LOCAL_START = _OffsetSpec(-4, version=8)

Offsets = dict[TopicPartition, int | ClusterError]
_Found = dict[TopicPartition, TimedOffset | ClusterError]


def end_offsets(connection: Connection, partitions: Iterable[TopicPartition]) -> Offsets:
    """High watermarks: one past the last replicated record, committed or not."""
    return _offsets(connection, partitions, _END)


def last_stable_offsets(connection: Connection, partitions: Iterable[TopicPartition]) -> Offsets:
    """Where `read_committed` consumers stop: the first offset of the oldest open transaction."""
    return _offsets(connection, partitions, _LAST_STABLE)


def local_start_offsets(connection: Connection, partitions: Iterable[TopicPartition]) -> Offsets:
    """The first offset on the leader's disk. Those before it are only in remote storage."""
    return _offsets(connection, partitions, _LOCAL_START)


def offset_ranges(
    connection: Connection, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, OffsetRange | ClusterError]:
    starts, ends = _list_offsets(connection, partitions, [_START, _END])
    return {address: _range(start, ends[address]) for address, start in starts.items()}


def offsets_at(
    connection: Connection, partitions: Iterable[TopicPartition], moment: datetime
) -> dict[TopicPartition, TimedOffset | ClusterError | None]:
    """The first record stamped at or after a time, or None if there is none.

    At `EPOCH` that is the partition's first record, with its timestamp.
    """
    milliseconds = max(0, -((EPOCH - moment) // timedelta(milliseconds=1)))
    return _records(connection, partitions, _OffsetSpec(milliseconds))


def offsets_after(
    connection: Connection, partitions: Iterable[TopicPartition], timestamp_ms: int
) -> dict[TopicPartition, TimedOffset | ClusterError | None]:
    """The first record or marker stamped later than this, which may be beyond any `datetime`."""
    return _records(connection, partitions, _OffsetSpec(min(max(0, timestamp_ms + 1), 2**63 - 1)))


def highest_timestamps(
    connection: Connection, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, TimedOffset | ClusterError | None]:
    """The record with the latest timestamp, which need not be the last one. None if empty."""
    return _records(connection, partitions, _HIGHEST_TIMESTAMP)


def topic_ranges(
    connection: Connection, topic: str, partitions: Iterable[int] | None = None
) -> dict[int, OffsetRange]:
    """The range of each chosen partition, by default all. Raises unless every one is known."""
    addresses = (
        describe_topic(connection, topic).addresses
        if partitions is None
        else [TopicPartition(topic, number) for number in partitions]
    )
    ranges = offset_ranges(connection, addresses)
    return {address.partition: unwrap(found) for address, found in ranges.items()}


def topic_offsets_at(
    connection: Connection, topic: str, partitions: Iterable[int], moment: datetime
) -> dict[int, int | None]:
    found = offsets_at(connection, (TopicPartition(topic, number) for number in partitions), moment)
    firsts = {address.partition: unwrap(first) for address, first in found.items()}
    return {number: first.offset if first else None for number, first in firsts.items()}


def _offsets(
    connection: Connection, partitions: Iterable[TopicPartition], spec: _OffsetSpec
) -> Offsets:
    [found] = _list_offsets(connection, partitions, [spec])
    return {
        address: at if isinstance(at, ClusterError) else at.offset for address, at in found.items()
    }


def _records(
    connection: Connection, partitions: Iterable[TopicPartition], spec: _OffsetSpec
) -> dict[TopicPartition, TimedOffset | ClusterError | None]:
    [found] = _list_offsets(connection, partitions, [spec])
    return {
        address: None if isinstance(record, TimedOffset) and record.offset < 0 else record
        for address, record in found.items()
    }


def _range(
    start: TimedOffset | ClusterError, end: TimedOffset | ClusterError
) -> OffsetRange | ClusterError:
    if isinstance(start, ClusterError):
        return start
    if isinstance(end, ClusterError):
        return end
    return OffsetRange(start.offset, max(start.offset, end.offset))


def _list_offsets(
    connection: Connection, partitions: Iterable[TopicPartition], specs: Sequence[_OffsetSpec]
) -> list[_Found]:
    addresses = sorted({TopicPartition(*address) for address in partitions})
    keys = [(spec, address) for spec in specs for address in addresses]
    found = retry_leader_changes(partial(_list_offsets_once, connection), keys, _BACKOFF_SECONDS)
    return [{address: found[spec, address] for address in addresses} for spec in specs]


def _list_offsets_once(
    connection: Connection, keys: Sequence[tuple[_OffsetSpec, TopicPartition]]
) -> dict[tuple[_OffsetSpec, TopicPartition], TimedOffset | ClusterError]:
    # In the caller's order, so that a partition's start is read before its end.
    specs = dict.fromkeys(spec for spec, _ in keys)
    led_by, leaderless = by_leader(connection, sorted({address for _, address in keys}))
    requests = {
        (spec, leader): BrokerRequest(leader, _request(spec, led))
        for spec in specs
        for leader, led in led_by.items()
    }
    found: dict[_OffsetSpec, _Found] = {spec: {**leaderless} for spec in specs}
    replies = send_reads(
        connection, requests, lambda key: RequiredPermission("DESCRIBE", "broker", str(key[1]))
    )
    for (spec, leader), reply in replies.items():
        failed = isinstance(reply, ClusterError)
        found[spec] |= dict.fromkeys(led_by[leader], reply) if failed else _rows(connection, reply)
    return {(spec, address): found[spec][address] for spec in specs for address in found[spec]}


def by_leader(
    connection: Connection, addresses: Sequence[TopicPartition]
) -> tuple[dict[int, list[TopicPartition]], dict[TopicPartition, ClusterError]]:
    """The partitions of each leader, and why the others have none."""
    topics = describe_topics(connection, (address.topic for address in addresses))
    led_by, leaderless = defaultdict(list), {}
    for address in addresses:
        if isinstance(leader := leader_of(topics, address), ClusterError):
            leaderless[address] = leader
        else:
            led_by[leader].append(address)
    return led_by, leaderless


def leader_of(
    topics: Mapping[str, Topic | ClusterError], address: TopicPartition
) -> int | ClusterError:
    topic = topics[address.topic]
    if isinstance(topic, ClusterError):
        return topic
    try:
        leader = topic.partition(address.partition).leader
    except NotFound as error:
        return error
    if leader is None:
        return Unreachable(
            f"Partition {address.partition} of topic {address.topic!r} is offline: it has no "
            "leader. cluster_health shows which brokers are down."
        )
    return leader


def _request(spec: _OffsetSpec, addresses: Iterable[TopicPartition]) -> Any:
    request_class = protocol().ListOffsetsRequest
    topic_class = request_class.ListOffsetsTopic
    topics = [
        topic_class(
            name=topic,
            partitions=[
                topic_class.ListOffsetsPartition(partition_index=n, timestamp=spec.timestamp)
                for n in numbers
            ],
        )
        for topic, numbers in by_topic(addresses).items()
    ]
    return request_class(
        isolation_level=int(spec.committed), topics=topics, min_version=spec.version
    )


def _rows(connection: Connection, reply: Any) -> _Found:
    found: _Found = {}
    for topic in reply.topics:
        for row in topic.partitions:
            address = TopicPartition(topic.name, row.partition_index)
            error = row.error_code and error_in(
                connection, row, RequiredPermission("DESCRIBE", "topic", *address)
            )
            if isinstance(error, NotFound):
                # Another broker has just named this leader, which may be a moment behind.
                error = LeaderChange(
                    f"The leader of a partition of {topic.name!r} does not have it yet."
                )
            found[address] = error or TimedOffset(row.offset, row.timestamp)
    return found

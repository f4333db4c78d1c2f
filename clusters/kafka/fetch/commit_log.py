"""When a group last committed, which only the offsets topic tells. Reading it needs READ."""

import struct
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from clusters.connection import Connection
from clusters.errors import ClusterError, unwrap
from clusters.kafka.fetch.reading import first_records
from clusters.kafka.groups import OFFSETS_TOPIC
from clusters.kafka.offsets import topic_offsets_at, topic_ranges
from clusters.kafka.topics import TopicPartition, describe_topic

# In epoch seconds, oldest first.
CommitTimes = dict[TopicPartition, list[float]]

_LOOK_BACK = timedelta(hours=1)
_MOST_RECORDS = 20_000
# Other groups' commits can fill the records that are read. They must still reach back this far.
_LEAST_SECONDS = 60
# A key starts with its type. The others describe the group's members.
_COMMIT_TYPES = (b"\0\0", b"\0\1")


def recent_commit_times(connection: Connection, group: str) -> CommitTimes:
    """The commits made since the group's members last changed."""
    partitions = len(describe_topic(connection, OFFSETS_TOPIC).partitions)
    number, now = offsets_partition(group, partitions), datetime.now(UTC)
    first = topic_offsets_at(connection, OFFSETS_TOPIC, [number], now - _LOOK_BACK)[number]
    if first is None:
        return {}
    end = topic_ranges(connection, OFFSETS_TOPIC, [number])[number].end
    span = range(first, end)[-_MOST_RECORDS:]
    records = unwrap(first_records(connection, OFFSETS_TOPIC, {number: span}, len(span))[number])

    name = struct.pack(">h", len(group.encode())) + group.encode()
    times: CommitTimes = defaultdict(list)
    for record in records:
        if not record.key or not record.key.startswith(name, 2):
            continue
        if not record.key.startswith(_COMMIT_TYPES):
            times.clear()
        elif record.value is not None and record.timestamp:
            topic, partition = record.key[len(name) + 4 : -4], record.key[-4:]
            address = TopicPartition(topic.decode(errors="replace"), int.from_bytes(partition))
            times[address].append(record.timestamp / 1000)
    oldest = (records[0].timestamp or 0) / 1000 if records else 0
    if not times and span.start > first and now.timestamp() - oldest < _LEAST_SECONDS:
        raise ClusterError(f"{OFFSETS_TOPIC} is too busy to find the group's last commits in.")
    return times


def offsets_partition(group: str, partitions: int) -> int:
    """As the broker places it: by the absolute value of Java's `String.hashCode`."""
    code = 0
    for (unit,) in struct.iter_unpack(">H", group.encode("utf-16-be")):
        code = (31 * code + unit) % 2**32
    return min(code, 2**32 - code) % 2**31 % partitions

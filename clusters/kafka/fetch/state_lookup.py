"""Looks at a topic to learn whether another system keeps its state there."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.configs import topic_settings
from clusters.kafka.fetch.reading import first_records
from clusters.kafka.offsets import OffsetRange, offset_ranges
from clusters.kafka.records import Record
from clusters.kafka.state_topics import StateKind, state_by_name, state_by_record
from clusters.kafka.topics import Topic

Ranges = Mapping[int, OffsetRange | ClusterError]

_PARTITIONS_READ, _RECORDS_READ, _LARGE_RECORD = 3, 5, 2**16
# offset.storage.partitions, unless its operator sets it.
_CONNECT_OFFSETS_PARTITIONS = 25
_CONNECT_WORDS = {
    StateKind.CONNECT_OFFSETS: {"offset", "offsets"},
    StateKind.CONNECT_CONFIGS: {"config", "configs"},
    StateKind.CONNECT_STATUS: {"status", "statuses"},
}


def state_of(
    connection: Connection, topic: Topic, ranges: Ranges | None = None
) -> StateKind | None:
    """By its name, else by its first records, else by how it is set up. It never raises."""
    if state := state_by_name(topic.name):
        return state
    with suppress(ClusterError):
        if records := _sample(connection, topic, ranges):
            return next(filter(None, (state_by_record(r.key, r.value) for r in records)), None)
        return _by_setup(connection, topic)
    return None


def _sample(connection: Connection, topic: Topic, ranges: Ranges | None) -> list[Record]:
    if ranges is None:
        found = offset_ranges(connection, topic.addresses)
        ranges = {address.partition: offsets for address, offsets in found.items()}
    filled = (
        (number, range(offsets.start, offsets.end))
        for number, offsets in ranges.items()
        if isinstance(offsets, OffsetRange) and offsets.count
    )
    if not (spans := dict(islice(filled, _PARTITIONS_READ))):
        return []
    firsts = first_records(connection, topic.name, spans, _RECORDS_READ, enough=_has_large)
    return [record for read in firsts.values() if isinstance(read, list) for record in read]


def _has_large(_partition: int, records: list[Record]) -> bool:
    return any(record.size > _LARGE_RECORD for record in records)


def _by_setup(connection: Connection, topic: Topic) -> StateKind | None:
    """For a topic without a record to read: a worker makes its topics before it fills them."""
    words = set(re.split(r"[._-]", topic.name.lower()))
    state = next((state for state, known in _CONNECT_WORDS.items() if words & known), None)
    if state is None and len(topic.partitions) == _CONNECT_OFFSETS_PARTITIONS:
        state = StateKind.CONNECT_OFFSETS
    if state is None:
        return None
    policy = topic_settings(connection, [topic.name], "cleanup.policy")[topic.name]
    return state if policy == "compact" else None

"""Looks at a topic to learn whether another system keeps its state there."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from threading import Lock

from cachetools import TTLCache

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.configs import UNLISTED, Configs, topic_configs, topic_settings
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
_KEEPING_KEYS = ["cleanup.policy", "retention.ms"]
_TEN_YEARS_MS = 10 * 365 * 86_400_000
# Whether a topic holds state records, by its brokers, id and name.
_verdicts: TTLCache[tuple[tuple[str, ...], str, str], bool, float] = TTLCache(
    maxsize=200_000, ttl=300
)
_verdicts_lock = Lock()


def state_of(
    connection: Connection, topic: Topic, ranges: Ranges | None = None
) -> StateKind | None:
    """By its name, else by its first records, else by how it is set up. It never raises."""
    if state := state_by_name(topic.name):
        return state
    with suppress(ClusterError):
        if records := _sample(connection, topic, ranges):
            return _by_records(records)
        return _by_setup(connection, topic)
    return None


def with_state_records(connection: Connection, topics: Iterable[Topic]) -> set[str]:
    """The names of those whose first records are another system's state. Answers are cached."""
    keys = {(connection.brokers, topic.id, topic.name): topic for topic in topics}
    with _verdicts_lock:
        verdicts = {key: _verdicts.get(key) for key in keys}
    if unknown := [keys[key] for key, verdict in verdicts.items() if verdict is None]:
        found = _read_verdicts(connection, unknown)
        fresh = {key: found[topic.name] for key, topic in keys.items() if topic.name in found}
        verdicts |= fresh
        with _verdicts_lock:
            _verdicts.update(fresh)
    return {keys[key].name for key, verdict in verdicts.items() if verdict}


def _read_verdicts(connection: Connection, topics: list[Topic]) -> dict[str, bool]:
    """Leaves out a topic that could hold state, and has no record that can be read yet."""
    configs = topic_configs(connection, (topic.name for topic in topics), _KEEPING_KEYS)
    verdicts = {name: False for name, config in configs.items() if not _may_keep_state(config)}
    candidates = [topic for topic in topics if topic.name not in verdicts]
    if candidates:
        found = offset_ranges(connection, [at for topic in candidates for at in topic.addresses])
        for topic in candidates:
            ranges = {address.partition: found[address] for address in topic.addresses}
            with suppress(ClusterError):
                if records := _sample(connection, topic, ranges):
                    verdicts[topic.name] = _by_records(records) is not None
    return verdicts


def _may_keep_state(configs: Configs | ClusterError) -> bool:
    """These systems need a topic that is compacted, or whose records never expire."""
    if isinstance(configs, ClusterError):
        return True
    policy, retention = (configs.get(key, UNLISTED).value for key in _KEEPING_KEYS)
    return policy != "delete" or not 0 <= int(retention or -1) < _TEN_YEARS_MS


def _by_records(records: list[Record]) -> StateKind | None:
    return next(filter(None, (state_by_record(r.key, r.value) for r in records)), None)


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

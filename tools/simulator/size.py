"""The `size` parameter: brokers and topics, as `3x3x3` and a tail of numbered slots."""

from collections.abc import Sequence
from dataclasses import dataclass

# Every playground has this topic. It cannot be renamed or removed.
PRIMARY = "orders"
MAX_EXTRA_TOPICS = 6
MAX_NAME_LENGTH = 40
CLEANUP_CODES = {"delete": "d", "compact": "c", "compact,delete": "cd"}

EXTRAS_SLOT, RACK_AWARE_SLOT, PRIMARY_SLOT, DISKLESS_SLOT = 0, 3, 10, 17
# Slots come in blocks, and the tail runs to the end of the last block in use.
TAIL_LENGTHS = {EXTRAS_SLOT: 1, RACK_AWARE_SLOT: 5, PRIMARY_SLOT: 11, DISKLESS_SLOT: 18}


@dataclass(frozen=True)
class TopicSize:
    name: str
    partitions: int
    replication_factor: int
    min_in_sync_replicas: int | None = None
    cleanup_policy: str = "delete"
    retention_ms: int | None = None
    retention_bytes: int | None = None
    diskless_enable: bool = False


def write_size(
    zones: Sequence[int],
    primary: TopicSize,
    extras: Sequence[TopicSize] = (),
    *,
    rack_aware: bool = False,
    diskless_timing: tuple[int | None, int | None] = (None, None),
) -> str:
    timing = _joined(".", *diskless_timing) if any(diskless_timing) else ""
    slots = {
        EXTRAS_SLOT: "!".join(map(_extra, extras)),
        RACK_AWARE_SLOT: "1" if rack_aware else "",
        PRIMARY_SLOT: _primary(primary),
        DISKLESS_SLOT: ("d" if primary.diskless_enable else "") + timing,
    }
    length = max((TAIL_LENGTHS[slot] for slot, text in slots.items() if text), default=0)
    tail = [slots.get(slot) for slot in range(length)]
    return _joined("x", _joined("-", *zones), primary.partitions, primary.replication_factor, *tail)


def _extra(topic: TopicSize) -> str:
    fields = _joined(
        "~",
        topic.name.replace("x", "*"),
        topic.partitions,
        topic.replication_factor,
        # Left empty, the playground would lose the whole topic.
        topic.min_in_sync_replicas or 1,
        CLEANUP_CODES[topic.cleanup_policy],
        topic.retention_ms,
        topic.retention_bytes,
    )
    return f"{fields}~~{'~1' if topic.diskless_enable else ''}"


def _primary(topic: TopicSize) -> str:
    """Only what differs from the playground's defaults."""
    usual = topic.min_in_sync_replicas == max(1, topic.replication_factor - 1)
    fields = (
        None if usual else topic.min_in_sync_replicas,
        None if topic.cleanup_policy == "delete" else CLEANUP_CODES[topic.cleanup_policy],
        topic.retention_ms,
        topic.retention_bytes,
    )
    return f"{_joined('~', *fields)}~" if any(fields) else ""


def _joined(separator: str, *fields: str | int | None) -> str:
    return separator.join(str(field or "") for field in fields)

"""What a `commit_offset` item asks for, and the move that this means on each partition."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from pydantic import PrivateAttr

from clusters.errors import RequestError
from clusters.kafka.commits import Commit
from clusters.kafka.offsets import EPOCH, OffsetRange
from clusters.kafka.topics import TopicPartition
from clusters.scoped.cluster import ScopedCluster
from tools.arguments import (
    GroupId,
    Input,
    Offset,
    PartitionNumber,
    TimeText,
    TopicName,
    parse_time,
    require,
)
from tools.groups.offset_moves import UNCOMMITTED, OffsetMove
from tools.groups.packed_commits import unpack

# The protocol's limit. A broker's own is offset.metadata.max.bytes.
LONGEST_METADATA = 32_767
POSITIONS = ("earliest", "latest", UNCOMMITTED)

_MICROSECOND = timedelta(microseconds=1)
# Among the pins, beside each partition's end.
_RECEIVED = "received"


class OffsetChange(Input):
    topic: TopicName
    group: GroupId
    partition: PartitionNumber | None = None
    """Omitted: all."""
    offset: Offset | None = None
    """The next offset to read: 43 skips 42. Needs partition."""
    timestamp: TimeText | None = None
    position: str | None = None
    """earliest, latest, or uncommitted to remove the commit."""
    metadata: str | None = None
    """Stored with offset, as in undo."""
    restore: str | None = None
    """From undo."""
    allow_active_members: bool = False
    """Only for a job that commits without joining."""

    # So that `-1h` is one moment in every preview of the item.
    _received: datetime = PrivateAttr(default_factory=lambda: datetime.now(UTC))
    # Once approved, it goes no further than each partition's end as it was when asked for.
    _ends: Mapping[int, int] = PrivateAttr(default={})

    @property
    def moment(self) -> datetime | None:
        return parse_time("timestamp", self.timestamp, self._received) if self.timestamp else None

    @property
    def scope(self) -> str:
        part = "every partition" if self.partition is None else f"partition {self.partition}"
        return f"{'partitions' if self.restore else part} of topic {self.topic}"

    @property
    def goal(self) -> str:
        if self.restore:
            return "the offsets of an undo"
        if moment := self.moment:
            return moment.isoformat(timespec="seconds")
        return self.position or f"offset {self.offset}" + (
            ", with metadata" if self.metadata else ""
        )


def pins_of(item: OffsetChange, moves: list[OffsetMove]) -> dict[str, int]:
    if item.offset is not None or item.restore:
        return {}
    ends = {str(move.partition): move.log.end for move in moves}
    return ends | {_RECEIVED: (item._received - EPOCH) // _MICROSECOND}


def pinned(item: OffsetChange, pins: Mapping[str, int]) -> OffsetChange:
    item = item.model_copy()
    item._ends = {int(name): end for name, end in pins.items() if name != _RECEIVED}
    if _RECEIVED in pins:
        item._received = EPOCH + pins[_RECEIVED] * _MICROSECOND
    return item


def check(item: OffsetChange) -> None:
    require("topic", item.topic)
    require("group", item.group)
    targets = (item.offset, item.timestamp, item.position, item.restore)
    if sum(target not in (None, "") for target in targets) != 1:
        raise RequestError("Give exactly one of offset, timestamp and position, or undo's restore.")
    if item.offset is not None and item.partition is None:
        raise RequestError("offset needs a partition: each partition numbers its own records.")
    if item.restore and item.partition is not None:
        raise RequestError("restore names its own partitions: leave partition out.")
    if item.metadata and item.offset is None:
        raise RequestError("metadata needs an offset: it describes one partition's commit.")
    if len((item.metadata or "").encode()) > LONGEST_METADATA:
        raise RequestError(f"metadata cannot be longer than {LONGEST_METADATA:,} bytes.")
    if item.position and item.position not in POSITIONS:
        raise RequestError(f"position must be one of {', '.join(POSITIONS)}, in lower case.")


def moves_of(cluster: ScopedCluster, item: OffsetChange) -> list[OffsetMove]:
    moment, ends = item.moment, item._ends
    saved = unpack(item.group, item.topic, item.restore) if item.restore else None
    commits = cluster.groups.commits(item.group)
    logs = cluster.topics.ranges(item.topic, saved if item.partition is None else [item.partition])
    firsts = cluster.topics.first_offsets_at(item.topic, logs, moment) if moment else {}

    def move(number: int, log: OffsetRange) -> OffsetMove:
        note, metadata = "", None if item.offset is None else item.metadata
        if saved:
            target, metadata = saved[number]
            if target is not None and not log.start <= target <= log.end:
                target = min(max(target, log.start), log.end)
                note = "The earlier commit now lies outside the log, so this is the nearest offset."
        elif moment:
            if (target := firsts[number]) is None:
                target = log.end
                note = "No record is that late, so the target is the partition's end."
        else:
            target = _target(item, log)
        if ends and target is not None and target > (end := max(ends[number], log.start)):
            target, note = end, "Messages written since the approval was asked for are not skipped."
        old = commits.get(TopicPartition(item.topic, number), Commit())
        return OffsetMove(number, log, old.offset, target, note, old.metadata, metadata)

    return [move(number, log) for number, log in logs.items() if not ends or number in ends]


def _target(item: OffsetChange, log: OffsetRange) -> int | None:
    if item.offset is None:
        return {"earliest": log.start, "latest": log.end}.get(item.position or "")
    if not log.start <= item.offset <= log.end:
        raise RequestError(
            f"offset {item.offset} is out of range: on {item.scope} a commit must lie "
            f"between {log.start} and {log.end}."
        )
    return item.offset

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.commits import Commit, commit_offsets, group_commits
from clusters.kafka.groups import describe_group
from clusters.kafka.offsets import OffsetRange, topic_offsets_at, topic_ranges
from clusters.kafka.topics import TopicPartition
from tools.context import ToolContext
from tools.cutting import cut_notice, only_first
from tools.errors import ToolError
from tools.groups.moves import UNCOMMITTED, Move, Undo, consequences, undo
from tools.groups.positions import or_minus_one
from tools.shapes import Input, Integer, Output, TimeText, parse_time, require
from tools.writes import Preview, WriteResult, write_tool

MAX_ITEMS = 100
# The protocol's limit. A broker's own is offset.metadata.max.bytes.
LONGEST_METADATA = 32_767
POSITIONS = ("earliest", "latest", UNCOMMITTED)


class OffsetChange(Input):
    topic: str
    group: str
    partition: Integer | None = None
    """Omitted: all."""
    offset: Integer | None = None
    """The next offset to read: 43 skips 42. Needs partition."""
    timestamp: TimeText | None = None
    position: str | None = None
    """earliest, latest, or uncommitted to remove the commit."""
    metadata: str | None = None
    """Stored with offset, as in undo."""
    allow_active_members: bool = False


class ApprovedChange(OffsetChange):
    """It goes no further than each partition's end as the approver saw it."""

    ends: Mapping[int, int]


class MovedPartition(Output):
    partition: int
    current_offset: int
    has_commit: bool
    target_offset: int
    resulting_offset: int | None = None
    partition_start_offset: int
    partition_end_offset: int
    skipped_messages: int = 0
    replayed_messages: int = 0
    note: str = ""


class CommittedOffsets(WriteResult):
    topic: str
    group: str
    state: str
    members: int | None
    partitions: Annotated[list[MovedPartition], only_first(MAX_ITEMS)]
    skipped_messages: int = 0
    replayed_messages: int = 0
    applied: bool
    undo: Undo | None = None
    warnings: list[str]

    def audit_facts(self) -> dict[str, Any]:
        before = {
            str(at.partition): at.current_offset if at.has_commit else -1 for at in self.partitions
        }
        after = {str(at.partition): at.resulting_offset for at in self.partitions}
        return {"offsets": {"before": before, "after": after}}


@dataclass(frozen=True, kw_only=True)
class Plan(Preview[CommittedOffsets]):
    targets: dict[TopicPartition, Commit]
    undo: Undo | None


def _preview(context: ToolContext, item: OffsetChange) -> Plan:
    connection = context.here.connection
    _check(item)
    group = describe_group(connection, item.group)
    if group.type == "share" or not group.consumes:
        raise ToolError(
            f"Group {group.name!r} is a {group.protocol_type} group: it has no commits."
        )
    moves = _moves(connection, item)
    targets = {
        TopicPartition(item.topic, m.partition): Commit(m.target, m.new_metadata or "")
        for m in moves
        if m.changes
    }
    warnings = consequences(moves, MAX_ITEMS)
    summary = " ".join([f"Move group {group.name} on {_scope(item)} to {_goal(item)}.", *warnings])
    blocker = ""
    if group.active and targets:
        warnings.append(
            "The group has active members: Kafka refuses outside commits while they run, "
            "or they will probably overwrite this one."
        )
        if not item.allow_active_members:
            blocker = (
                f"Group {group.name!r} has active members. Stop its consumers first, "
                "or set allow_active_members."
            )
    rest = "The totals cover them all; describe_consumer_group has every commit."
    warnings += cut_notice("partitions", len(moves), MAX_ITEMS, rest)
    # Half an undo would do harm, so a long one is given whole, and only once it can be used.
    way_back, wide = undo(item.topic, group.name, moves), len(targets) > MAX_ITEMS
    result = CommittedOffsets(
        topic=item.topic,
        group=group.name,
        state=group.state,
        members=group.member_count,
        partitions=[_partition(move) for move in moves],
        skipped_messages=sum(move.skipped for move in moves),
        replayed_messages=sum(move.replayed for move in moves),
        applied=False,
        undo=None if wide else way_back,
        note="undo is long, and comes when the move is applied." if wide else "",
        warnings=warnings,
    )
    return Plan(
        result=result,
        summary=summary,
        changes=bool(targets),
        blocker=blocker,
        stakes={
            "skipped messages": result.skipped_messages,
            "replayed messages": result.replayed_messages,
        },
        pins={
            str(m.partition): m.log.end
            for m in moves
            if m.target is not None and item.offset is None
        },
        targets=targets,
        undo=way_back,
    )


@write_tool(
    max_items=MAX_ITEMS,
    preview=_preview,
    pin=lambda item, ends: ApprovedChange.model_validate(dict(item, ends=ends)),
    identity=lambda _, item: (
        (item.group, item.topic)
        if item.partition is None
        else (item.group, item.topic, item.partition)
    ),
    destructive=True,
    idempotent=False,
)
def commit_offset(context: ToolContext, item: OffsetChange, plan: Plan) -> CommittedOffsets:
    """Move a group forward to skip messages, or back to replay them. Give one of offset, timestamp
    and position. Skipped messages are never processed, so show the user the preview. Stop the
    group's consumers first. `undo` holds the call that restores the earlier commits.
    """
    connection = context.here.connection
    commit_offsets(connection, item.group, plan.targets)
    result = plan.result.model_copy(
        update={"applied": True, "undo": plan.undo, "note": ""}, deep=True
    )
    try:
        after = group_commits(connection, item.group)
    except ClusterError as error:
        result.warnings.append(f"Kafka accepted the commit, but it could not be read back. {error}")
        return result
    for moved in result.partitions:
        commit = after.get(TopicPartition(item.topic, moved.partition), Commit())
        moved.resulting_offset = or_minus_one(commit.offset)
    return result


def _check(item: OffsetChange) -> None:
    require("topic", item.topic)
    require("group", item.group)
    if (
        sum(target not in (None, "") for target in (item.offset, item.timestamp, item.position))
        != 1
    ):
        raise ToolError("Give exactly one of offset, timestamp and position.")
    if item.offset is not None and item.partition is None:
        raise ToolError("offset needs a partition: each partition numbers its own records.")
    if item.metadata and item.offset is None:
        raise ToolError("metadata needs an offset: it describes one partition's commit.")
    if len((item.metadata or "").encode()) > LONGEST_METADATA:
        raise ToolError(f"metadata cannot be longer than {LONGEST_METADATA:,} bytes.")
    if item.position and item.position not in POSITIONS:
        raise ToolError(f"position must be one of {', '.join(POSITIONS)}, in lower case.")


def _moves(connection: Connection, item: OffsetChange) -> list[Move]:
    moment = parse_time("timestamp", item.timestamp) if item.timestamp else None
    commits = group_commits(connection, item.group)
    logs = topic_ranges(
        connection, item.topic, None if item.partition is None else [item.partition]
    )
    firsts = topic_offsets_at(connection, item.topic, logs, moment) if moment else {}
    ends = item.ends if isinstance(item, ApprovedChange) else {}

    def move(number: int, log: OffsetRange) -> Move:
        target, note = firsts[number] if moment else _target(item, log), ""
        if moment and target is None:
            target, note = log.end, "No record is that late, so the target is the partition's end."
        if ends and target is not None and target > (end := max(ends[number], log.start)):
            target, note = end, "Messages written since the approval was asked for are not skipped."
        old = commits.get(TopicPartition(item.topic, number), Commit())
        new_metadata = None if item.offset is None else item.metadata
        return Move(number, log, old.offset, target, note, old.metadata, new_metadata)

    return [move(number, log) for number, log in logs.items() if not ends or number in ends]


def _target(item: OffsetChange, log: OffsetRange) -> int | None:
    if item.offset is None:
        return {"earliest": log.start, "latest": log.end}.get(item.position or "")
    if not log.start <= item.offset <= log.end:
        raise ToolError(
            f"offset {item.offset} is out of range: on {_scope(item)} a commit must lie "
            f"between {log.start} and {log.end}."
        )
    return item.offset


def _scope(item: OffsetChange) -> str:
    part = "every partition" if item.partition is None else f"partition {item.partition}"
    return f"{part} of topic {item.topic}"


def _goal(item: OffsetChange) -> str:
    offset = f"offset {item.offset}" + (", with metadata" if item.metadata else "")
    return item.position or item.timestamp or offset


def _partition(move: Move) -> MovedPartition:
    return MovedPartition(
        partition=move.partition,
        current_offset=move.current,
        has_commit=move.committed is not None,
        target_offset=or_minus_one(move.target),
        partition_start_offset=move.log.start,
        partition_end_offset=move.log.end,
        skipped_messages=move.skipped,
        replayed_messages=move.replayed,
        note=move.note,
    )

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from pydantic_core import to_json

from clusters.errors import ClusterError, RequestError
from clusters.kafka.commits import Commit
from clusters.kafka.groups import Group
from clusters.kafka.topics import TopicPartition
from clusters.lag.commit_activity import CommitActivity
from clusters.lag.positions import HIDDEN_TOPICS, or_minus_one
from clusters.results import Output
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import LISTED_CHARACTERS, counted, cut, listed
from tools.context import ToolContext
from tools.groups.offset_moves import OffsetMove, Undo, move_warnings, undo
from tools.groups.offset_targets import OffsetChange, check, moves_of, pinned, pins_of
from tools.groups.write_checks import activity_of, begin, commits_condition
from tools.state_warnings import state_warnings
from tools.writes import Preview, WriteResult, topic_identity, write_tool

_METADATA_LIMIT = "offset.metadata.max.bytes"
_UNDO_ITEM_BYTES = 200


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
    partitions: list[MovedPartition]
    skipped_messages: int = 0
    replayed_messages: int = 0
    applied: bool
    undo: Undo | None = None
    warnings: list[str]

    long_lists: ClassVar[Mapping[str, str]] = {
        "partitions": "The totals cover them all; describe_consumer_group has every commit."
    }

    def shortened(self, entries: int) -> Self:
        """Half an undo would do harm, so a long one is packed, and given once it can be used."""
        shown = super().shortened(entries)
        if self.undo and (
            len(self.undo.items) > entries
            or len(to_json(self.undo.as_json())) > entries * _UNDO_ITEM_BYTES
        ):
            shown.undo = self.undo.packed() if self.applied else None
            if not self.applied:
                shown.note = f"undo is long, and comes when the move is applied. {self.note}"
        return shown

    def audit_facts(self) -> dict[str, Any]:
        before = {
            str(at.partition): at.current_offset if at.has_commit else -1 for at in self.partitions
        }
        # What was written, since what is read back may be unknown or someone else's.
        after = {str(at.partition): at.target_offset for at in self.partitions}
        return {"offsets": {"before": before, "after": after}}


@dataclass(frozen=True, kw_only=True)
class CommitPlan(Preview[CommittedOffsets]):
    targets: dict[TopicPartition, Commit]


def _preview(context: ToolContext, item: OffsetChange) -> CommitPlan:
    cluster = context.here.cluster
    check(item)
    group = cluster.groups.describe(item.group, write=True)
    if group.type == "share" or not group.consumes:
        raise RequestError(
            f"Group {group.name!r} is a {group.protocol_type} group: it has no commits."
        )
    # Before the offsets are read, since it may wait.
    activity = activity_of(context, group)
    topic = cluster.topics.describe(item.topic)
    moves = moves_of(cluster, item)
    targets = {
        TopicPartition(item.topic, m.partition): Commit(m.target, m.new_metadata or "")
        for m in moves
        if m.changes
    }
    warnings = move_warnings(moves)
    if targets:
        _check_accepted(cluster, group, item, warnings)
        warnings += _running_warnings(item, activity, targets)
        state = context.once(("state", topic.name), lambda: cluster.topics.state(topic))
        warnings += state_warnings(topic.name, state)
    if group.hidden_topics:
        warnings.append(HIDDEN_TOPICS)
    steps = listed(_move_text(move) for move in moves if move.changes)
    name = cut(group.name, LISTED_CHARACTERS)
    summary = " ".join([f"Move group {name} on {item.scope} to {item.goal} ({steps}).", *warnings])
    result = CommittedOffsets(
        topic=item.topic,
        group=group.name,
        state=group.state,
        members=group.member_count,
        partitions=[_partition(move) for move in moves],
        skipped_messages=sum(move.skipped for move in moves),
        replayed_messages=sum(move.replayed for move in moves),
        applied=False,
        undo=undo(item.topic, group.name, moves),
        warnings=warnings,
    )
    return CommitPlan(
        result=result,
        summary=summary,
        changes=bool(targets),
        loss_counts={
            "skipped messages": result.skipped_messages,
            "replayed messages": result.replayed_messages,
        },
        conditions=topic_identity(topic)
        | commits_condition([(f"partition {move.partition}", move.committed) for move in moves]),
        pins=pins_of(item, moves),
        targets=targets,
    )


@write_tool(
    max_items=100,
    preview=_preview,
    begin=begin,
    pin=pinned,
    identity=lambda _, item: (
        (item.group, item.topic)
        if item.partition is None
        else (item.group, item.topic, item.partition)
    ),
    destructive=True,
    idempotent=False,
)
def commit_offset(context: ToolContext, item: OffsetChange, plan: CommitPlan) -> CommittedOffsets:
    """Move a group forward to skip messages, or back to replay them. Give one of offset, timestamp
    and position. Skipped messages are never processed, so show the user the preview. Stop the
    group's consumers first. `undo` holds the call that restores the earlier commits.
    """
    cluster = context.here.cluster
    cluster.groups.commit(item.group, plan.targets)
    result = plan.result.model_copy(update={"applied": True}, deep=True)
    try:
        after = cluster.groups.commits(item.group)
    except ClusterError as error:
        result.warnings.append(f"Kafka accepted the commit, but it could not be read back. {error}")
        return result
    for moved in result.partitions:
        commit = after.get(TopicPartition(item.topic, moved.partition), Commit())
        moved.resulting_offset = or_minus_one(commit.offset)
    if others := sum(at.resulting_offset != at.target_offset for at in result.partitions):
        result.warnings.append(
            f"Another commit has already replaced this one on {counted(others, 'partition')}: "
            "something is still running as this group."
        )
    return result


def _check_accepted(
    cluster: ScopedCluster, group: Group, item: OffsetChange, effects: list[str]
) -> None:
    """Kafka cannot validate a commit, so this refuses what it would."""
    if group.active:
        raise RequestError(
            f"Group {group.name!r} has active members, and Kafka lets only them commit. Stop its "
            "consumers first; describe_consumer_group names them."
            + (f" As it stands, once moved: {' '.join(effects)}" if effects else "")
        )
    cluster.groups.require_permission(group, "READ")
    cluster.topics.require_permission(item.topic, "READ")
    if item.metadata:
        limit = cluster.brokers.settings([_METADATA_LIMIT]).get(_METADATA_LIMIT)
        if limit and len(item.metadata) > int(limit):
            raise RequestError(
                f"metadata is longer than the broker's {_METADATA_LIMIT}, {limit} "
                "(OFFSET_METADATA_TOO_LARGE)."
            )


def _running_warnings(
    item: OffsetChange, activity: CommitActivity, moved: Iterable[TopicPartition]
) -> list[str]:
    if not any(address in activity.partitions for address in moved):
        return list(activity.warnings)
    if not item.allow_active_members:
        raise RequestError(
            f"Group {item.group!r} is running: it has no members, but keeps committing, as Flink "
            "and Spark do. Its next commit would undo this one. Stop it first. If it keeps its "
            "own offsets in checkpoints, they must be changed there."
        )
    return ["The group keeps committing, so its next commit will undo this one."]


def _move_text(move: OffsetMove) -> str:
    old, new = ("no commit" if at is None else at for at in (move.committed, move.target))
    return f"partition {move.partition}: {old} to {new}"


def _partition(move: OffsetMove) -> MovedPartition:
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

from collections.abc import Mapping
from typing import Any, ClassVar

from clusters.errors import RequestError, unwrap
from clusters.kafka.state_topics import state_by_name
from clusters.lag.positions import lag_caveats, total_lag
from clusters.results import Output
from clusters.wording import LISTED_CHARACTERS, LISTED_ITEMS, counted, cut
from tools.arguments import GroupId, Input, require
from tools.context import ToolContext
from tools.groups.write_checks import activity_of, begin, commits_condition
from tools.state_warnings import state_warnings
from tools.writes import Preview, WriteResult, write_tool


class GroupDeletion(Input):
    group: GroupId


class DroppedOffset(Output):
    topic: str
    partition: int
    committed_offset: int
    end_offset: int
    lag: int | None


class DeletedGroup(WriteResult):
    group: str
    state: str
    members: int
    topics: list[str]
    offsets: list[DroppedOffset]
    total_lag: int | None
    would_delete: bool = False
    deleted: bool
    warnings: list[str]

    long_lists: ClassVar[Mapping[str, str]] = {
        "topics": "They are those of the offsets.",
        "offsets": "Until the deletion describe_consumer_group has them all, then the audit log.",
    }

    def audit_facts(self) -> dict[str, Any]:
        before = {f"{at.topic}:{at.partition}": at.committed_offset for at in self.offsets}
        return {"offsets": {"before": before, "after": {}}}

    def audit_subjects(self) -> list[tuple[str, str]]:
        return [("topic", topic) for topic in self.topics]


def _preview(context: ToolContext, item: GroupDeletion) -> Preview[DeletedGroup]:
    groups = context.here.cluster.groups
    group = groups.describe(require("group", item.group), write=True)
    found = unwrap(groups.offsets({group.name: group})[group.name])
    if group.active:
        raise RequestError(
            f"Group {group.name!r} is {group.state} and has active members, so it cannot be "
            "deleted. Stop its consumers first; describe_consumer_group names them."
        )
    groups.require_permission(group, "DELETE")
    activity = activity_of(context, group)
    if activity.partitions:
        raise RequestError(
            f"Group {group.name!r} is running: it has no members, but keeps committing, as Flink "
            "and Spark do. Its next commit would bring it back. Stop it first."
        )
    positions = [position for position in found.positions if position.committed is not None]
    topics = sorted({position.topic for position in positions})
    lag = total_lag(positions)
    state = [text for topic in topics for text in state_warnings(topic, state_by_name(topic))]
    warnings = [
        "A consumer that uses this group id again starts from its auto.offset.reset, "
        "so it may skip or repeat messages.",
        *([f"A lag of {lag} disappears without being processed."] if lag else []),
        *lag_caveats(positions),
        *activity.warnings,
        *state[:LISTED_ITEMS],
    ]
    if not group.protocol_type and not activity.warnings:
        warnings.append(
            "This group commits without joining, as Flink and Spark do, so it may be in use."
        )
    offsets = [DroppedOffset(**at.address_fields, **at.offset_fields) for at in positions]
    return Preview(
        result=DeletedGroup(
            group=group.name,
            state=group.state,
            members=0,
            topics=topics,
            offsets=offsets,
            total_lag=lag,
            would_delete=True,
            deleted=False,
            warnings=warnings,
        ),
        summary=f"Delete group {cut(group.name, LISTED_CHARACTERS)} with "
        f"{counted(len(offsets), 'committed offset')} on "
        f"{counted(len(topics), 'topic')}. "
        f"Its lag is {'unknown' if lag is None else lag}.",
        # Lag grows by itself on a live topic. Commits that advance mean that the group is in use.
        conditions=commits_condition(
            [(f"{at.topic}:{at.partition}", at.committed_offset) for at in offsets]
        ),
    )


@write_tool(
    max_items=100,
    begin=begin,
    preview=_preview,
    identity=lambda _, item: (item.group,),
    destructive=True,
    idempotent=True,
)
def delete_consumer_group(
    context: ToolContext, item: GroupDeletion, plan: Preview[DeletedGroup]
) -> DeletedGroup:
    """Delete an abandoned group and its committed offsets, for good. Refused while it has members.
    Its lag vanishes unprocessed, and a consumer that reuses the id starts from auto.offset.reset.
    To skip or replay messages, use commit_offset instead.
    """
    context.here.cluster.groups.delete(item.group)
    return plan.result.model_copy(update={"would_delete": False, "deleted": True})

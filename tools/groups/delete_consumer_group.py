from typing import Annotated, Any

from clusters.kafka.groups import delete_group
from tools.context import ToolContext
from tools.cutting import cut_notice, only_first
from tools.errors import ToolError
from tools.groups.positions import gaps, or_minus_one, total_lag
from tools.groups.survey import standing_of
from tools.shapes import Input, Output, require
from tools.wording import counted
from tools.writes import Preview, WriteResult, write_tool

SHOWN = 100


class GroupDeletion(Input):
    group: str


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
    topics: Annotated[list[str], only_first(SHOWN)]
    offsets: Annotated[list[DroppedOffset], only_first(SHOWN)]
    total_lag: int | None
    would_delete: bool = False
    deleted: bool
    warnings: list[str]

    def audit_facts(self) -> dict[str, Any]:
        before = {f"{at.topic}:{at.partition}": at.committed_offset for at in self.offsets}
        return {"offsets": {"before": before, "after": {}}}


def _preview(context: ToolContext, item: GroupDeletion) -> Preview[DeletedGroup]:
    standing = standing_of(context.here.connection, require("group", item.group))
    group = standing.group
    if group.active:
        raise ToolError(
            f"Group {group.name!r} is {group.state} and has active members, so it cannot be "
            "deleted. Stop its consumers first; describe_consumer_group names them."
        )
    positions = [position for position in standing.positions if position.committed is not None]
    topics = sorted({position.topic for position in positions})
    lag = total_lag(positions)
    warnings = [
        "A consumer that uses this group id again starts from its auto.offset.reset, "
        "so it may skip or repeat messages.",
        *([f"A lag of {lag} disappears without being processed."] if lag else []),
        *gaps(positions),
        *cut_notice("topics", len(topics), SHOWN, "They are those of the offsets."),
        *cut_notice(
            "offsets",
            len(positions),
            SHOWN,
            "Until the deletion describe_consumer_group has them all, and then the audit log.",
        ),
    ]
    if not group.protocol_type:
        warnings.append(
            "This group commits without joining, as Flink and Spark do, so it may be in use."
        )
    offsets = [
        DroppedOffset(
            topic=position.topic,
            partition=position.partition,
            committed_offset=or_minus_one(position.committed),
            end_offset=or_minus_one(position.end),
            lag=position.lag,
        )
        for position in positions
    ]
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
        summary=f"Delete group {group.name} with {counted(len(offsets), 'committed offset')} on "
        f"{counted(len(topics), 'topic')}. Its lag is {'unknown' if lag is None else lag}.",
        # Lag grows by itself on a live topic. Commits that advance mean that the group is in use.
        stakes={
            "committed partitions": len(offsets),
            "offsets consumed": sum(offset.committed_offset for offset in offsets),
        },
    )


@write_tool(
    max_items=100,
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
    delete_group(context.here.connection, item.group)
    return plan.result.model_copy(update={"would_delete": False, "deleted": True})

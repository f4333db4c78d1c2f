from contextlib import suppress
from typing import Annotated, Any

from clusters.errors import ClusterError
from clusters.kafka import topic_changes
from clusters.kafka.offsets import topic_ranges
from clusters.kafka.topics import Topic, TopicPartition
from tools.context import ToolContext
from tools.cutting import only_first
from tools.errors import ToolError
from tools.shapes import Input, Integer, Output
from tools.topics.checks import delete_permission_warnings, find_ordinary_topic
from tools.topics.readers import GROUPS_SHOWN, groups_cut, readers_of
from tools.topics.retention import cleanup_policies
from tools.topics.survey import begin, configs_of
from tools.wording import LISTED_CHARACTERS, LISTED_ITEMS, counted, cut
from tools.writes import Preview, WriteResult, same_topic, write_tool


class Cut(Input):
    topic: str
    partition: Integer
    before_offset: Integer
    """Becomes the first readable offset."""
    acknowledge_data_loss: bool = False


class AffectedGroup(Output):
    group: str
    committed_offset: int
    unprocessed_lost: int


class DeletedRecords(WriteResult):
    topic: str
    partition: int
    start_offset: int
    end_offset: int
    before_offset: int
    messages_deleted: int
    affected_groups: Annotated[list[AffectedGroup], only_first(GROUPS_SHOWN)]
    resulting_start_offset: int | None = None
    would_delete: bool
    deleted: bool
    warnings: list[str]

    def audit_facts(self) -> dict[str, Any]:
        return {
            "start_offset": {"before": self.start_offset, "after": self.resulting_start_offset},
            "affected_groups": [affected.group for affected in self.affected_groups],
        }


def preview(context: ToolContext, item: Cut) -> Preview[DeletedRecords]:
    topic = find_ordinary_topic(context, item.topic)
    held = topic_ranges(context.here.connection, topic.name, [item.partition])[item.partition]
    where = f"partition {item.partition} of topic {topic.name}"
    if not held.count:
        raise ToolError(f"Nothing to delete: {where} is empty, and starts and ends at {held.end}.")
    if not held.start < item.before_offset <= held.end:
        raise ToolError(
            f"before_offset must be above {held.start} and at most {held.end}, the start and end "
            f"offsets of {where}."
        )
    readers = readers_of(context, topic.name)
    affected = [
        AffectedGroup(group=group, committed_offset=at, unprocessed_lost=item.before_offset - at)
        for group, commits in readers.commits.items()
        if (at := commits.get(item.partition, held.end)) < item.before_offset
    ]
    if len(affected) > LISTED_ITEMS:
        affected.sort(key=lambda group: -group.unprocessed_lost)
    count = item.before_offset - held.start
    deletion = (
        f"Offsets {held.start} to {item.before_offset - 1} of {where} "
        f"({counted(count, 'message')}) are deleted for good."
    )
    behind = [f"{counted(len(affected), 'group')} will lose unread messages."] if affected else []
    return Preview(
        result=DeletedRecords(
            topic=topic.name,
            partition=item.partition,
            start_offset=held.start,
            end_offset=held.end,
            before_offset=item.before_offset,
            messages_deleted=count,
            affected_groups=affected,
            would_delete=True,
            deleted=False,
            warnings=[
                deletion,
                *map(_group_warning, affected[:LISTED_ITEMS]),
                *(behind if len(affected) > LISTED_ITEMS else []),
                *groups_cut("affected_groups (those that lose most)", len(affected)),
                *readers.warnings,
                *_compaction_warnings(context, topic),
                *delete_permission_warnings(context, topic),
            ],
        ),
        summary=" ".join([deletion, *behind, *readers.warnings]),
        blocker=""
        if item.acknowledge_data_loss
        else "Deleting records cannot be undone, so it needs acknowledge_data_loss=true.",
        stakes={
            **same_topic(topic),
            "messages": count,
            "unprocessed messages": sum(group.unprocessed_lost for group in affected),
        },
    )


@write_tool(
    max_items=100,
    begin=begin,
    preview=preview,
    identity=lambda context, item: (item.topic, item.partition),
    destructive=True,
    idempotent=True,
)
def delete_records(
    context: ToolContext, item: Cut, plan: Preview[DeletedRecords]
) -> DeletedRecords:
    """Delete a partition's oldest messages for good; its end offset (see describe_topic) empties
    it. The topic and its groups stay. Always needs acknowledge_data_loss: show the user the
    preview's affected_groups first. To skip a message without deleting, use commit_offset.
    """
    address = TopicPartition(item.topic, item.partition)
    start = topic_changes.delete_records(context.here.connection, address, item.before_offset)
    return plan.result.model_copy(
        update={"deleted": True, "would_delete": False, "resulting_start_offset": start}
    )


def _group_warning(affected: AffectedGroup) -> str:
    return (
        f"Group {cut(affected.group, LISTED_CHARACTERS)} will never process "
        f"{counted(affected.unprocessed_lost, 'message')}. It resumes at the new start only if "
        "its auto.offset.reset is earliest."
    )


def _compaction_warnings(context: ToolContext, topic: Topic) -> list[str]:
    with suppress(ClusterError):
        if cleanup_policies(configs_of(context, topic)) == {"compact"}:
            return ["Kafka will probably refuse: the topic's cleanup.policy is compact alone."]
    return []

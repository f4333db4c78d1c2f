from collections.abc import Mapping
from typing import Any, ClassVar

from clusters.errors import RequestError, unwrap
from clusters.kafka.topics import Topic
from clusters.results import Output
from clusters.wording import LISTED_CHARACTERS, LISTED_ITEMS, counted, cut, listed
from tools.arguments import Input, Offset, PartitionNumber, TopicName
from tools.context import ToolContext
from tools.state_warnings import STATE_TOPICS
from tools.topics.batch_reads import cleanup_policies_of, operations_on, ranges_of, start_batch
from tools.topics.checks import find_user_topic, state_warnings_of
from tools.topics.readers import ALL_GROUPS, GroupName, group_loss_counts, readers_of
from tools.writes import Preview, WriteResult, topic_identity, write_tool


class RecordDeletion(Input):
    topic: TopicName
    partition: PartitionNumber
    before_offset: Offset
    """Becomes the first readable offset."""
    acknowledge_data_loss: bool = False


class AffectedGroup(Output):
    group: GroupName
    committed_offset: int
    unprocessed_lost: int


class DeletedRecords(WriteResult):
    topic: str
    partition: int
    start_offset: int
    end_offset: int
    before_offset: int
    messages_deleted: int
    affected_groups: list[AffectedGroup]
    resulting_start_offset: int | None = None
    would_delete: bool
    deleted: bool
    warnings: list[str]

    long_lists: ClassVar[Mapping[str, str]] = {
        "affected_groups": f"They are those that lose most. {ALL_GROUPS}"
    }

    def audit_facts(self) -> dict[str, Any]:
        return {
            "start_offset": {"before": self.start_offset, "after": self.resulting_start_offset},
            "affected_groups": [affected.group for affected in self.affected_groups],
        }

    def audit_subjects(self) -> list[tuple[str, str]]:
        return [("group", affected.group) for affected in self.affected_groups]


def preview(context: ToolContext, item: RecordDeletion) -> Preview[DeletedRecords]:
    topic = find_user_topic(context, item.topic)
    _check_deletable(context, topic)
    held = unwrap(ranges_of(context, topic)[topic.partition(item.partition).number])
    where = f"partition {item.partition} of topic {topic.name}"
    if not held.count:
        raise RequestError(
            f"Nothing to delete: {where} is empty, and starts and ends at {held.end}."
        )
    if not held.start < item.before_offset <= held.end:
        raise RequestError(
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
    uncommitted = [
        group
        for group in sorted({*readers.commits, *readers.running})
        if item.partition not in readers.commits.get(group, {})
    ]
    state = state_warnings_of(context, topic)
    others = [*state, *readers.warnings]
    if uncommitted:
        others.append(
            "These groups read the topic but have no commit on this partition, so they may lose "
            f"all of those messages: {listed(uncommitted)}."
        )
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
                *others,
            ],
        ),
        summary=" ".join([deletion, *behind, *others]),
        blocker=""
        if item.acknowledge_data_loss
        else "Deleting records cannot be undone, so it needs acknowledge_data_loss=true.",
        loss_counts={
            "messages": count,
            "unprocessed messages": sum(group.unprocessed_lost for group in affected),
            STATE_TOPICS: len(state),
            **group_loss_counts([*(group.group for group in affected), *uncommitted]),
            **readers.hidden,
        },
        conditions=topic_identity(topic),
    )


@write_tool(
    max_items=100,
    begin=start_batch,
    preview=preview,
    identity=lambda context, item: (item.topic, item.partition),
    destructive=True,
    idempotent=True,
)
def delete_records(
    context: ToolContext, item: RecordDeletion, plan: Preview[DeletedRecords]
) -> DeletedRecords:
    """Delete a partition's oldest messages for good; its end offset (see describe_topic) empties
    it. The topic and its groups stay. Always needs acknowledge_data_loss: show the user the
    preview's affected_groups first. To skip a message without deleting, use commit_offset.
    """
    topics = context.here.cluster.topics
    start = topics.delete_records(item.topic, item.partition, item.before_offset)
    return plan.result.model_copy(
        update={"deleted": True, "would_delete": False, "resulting_start_offset": start}
    )


def _group_warning(affected: AffectedGroup) -> str:
    return (
        f"Group {cut(affected.group, LISTED_CHARACTERS)} will never process "
        f"{counted(affected.unprocessed_lost, 'message')}. It resumes at the new start only if "
        "its auto.offset.reset is earliest."
    )


def _check_deletable(context: ToolContext, topic: Topic) -> None:
    context.here.cluster.topics.check_may_delete(topic.name, operations_on(context, topic))
    if cleanup_policies_of(context, topic) == {"compact"}:
        raise RequestError(
            f"Kafka deletes no records of topic {topic.name!r} (POLICY_VIOLATION), since its "
            "cleanup.policy is compact alone. To remove a key, produce a tombstone."
        )

from typing import Any

from clusters.errors import ClusterError, NotFound
from clusters.kafka import topic_changes
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.topic_changes import read_back
from clusters.kafka.topics import describe_topics
from tools.context import ToolContext
from tools.shapes import Input
from tools.topics.checks import (
    NOT_YET_VISIBLE,
    delete_permission_warnings,
    find_ordinary_topic,
)
from tools.topics.readers import GroupNames, groups_cut, readers_of
from tools.topics.survey import begin, ranges_of
from tools.wording import counted
from tools.writes import Preview, WriteResult, same_topic, write_tool


class TopicToDelete(Input):
    topic: str
    acknowledge_data_loss: bool = False


class DeletedTopic(WriteResult):
    topic: str
    partitions: int
    message_count: int | None
    consumer_groups: GroupNames = []
    deleted: bool
    would_delete: bool

    def audit_facts(self) -> dict[str, Any]:
        facts = ("partitions", "message_count", "consumer_groups")
        return {name: getattr(self, name) for name in facts}


def preview(context: ToolContext, item: TopicToDelete) -> Preview[DeletedTopic]:
    topic = find_ordinary_topic(context, item.topic)
    readers = readers_of(context, topic.name)
    refusals = delete_permission_warnings(context, topic)
    # Counted last, so that as little as possible can be written between the count and the delete.
    ranges = ranges_of(context, topic).values()
    count = sum(held.count for held in ranges if isinstance(held, OffsetRange))
    unread = [error for error in ranges if isinstance(error, ClusterError)]

    losses = []
    if unread:
        losses.append(
            "An unknown number of messages are lost for good: "
            f"{counted(len(unread), 'partition')} could not be counted, and the rest hold "
            f"{count:,}. {unread[0]}"
        )
    elif count:
        losses.append(f"{counted(count, 'message')} will be lost for good.")
    unacknowledged = bool(losses) and not item.acknowledge_data_loss
    if readers.commits:
        losses.append(f"These groups have commits on the topic and will break: {readers.names}.")
    losses += readers.warnings
    holds = "may hold messages" if unread else f"holds {counted(count, 'message')}"
    return Preview(
        result=DeletedTopic(
            topic=topic.name,
            partitions=len(topic.partitions),
            message_count=None if unread else count,
            consumer_groups=list(readers.commits),
            deleted=False,
            would_delete=True,
            warnings=losses + refusals + groups_cut("consumer_groups", len(readers.commits)),
        ),
        summary=" ".join([f"Delete topic {topic.name}.", *(losses or ["It is empty."])]),
        blocker=f"The topic {holds}, so deleting it needs acknowledge_data_loss=true."
        if unacknowledged
        else "",
        stakes={
            **same_topic(topic),
            "messages": count,
            "uncounted partitions": len(unread),
            "consumer groups": len(readers.commits),
        },
    )


@write_tool(
    max_items=100,
    begin=begin,
    preview=preview,
    identity=lambda context, item: (item.topic,),
    destructive=True,
    idempotent=True,
)
def delete_topic(
    context: ToolContext, item: TopicToDelete, plan: Preview[DeletedTopic]
) -> DeletedTopic:
    """The most destructive tool: deletes a topic, its messages and its groups' offsets for good.
    Show the user the preview first. A topic that is not empty also needs acknowledge_data_loss.
    To drop only old messages, use delete_records.
    """
    connection = context.here.connection
    topic_changes.delete_topic(connection, item.topic)
    gone = read_back(
        lambda: describe_topics(connection, [item.topic])[item.topic],
        lambda topic: isinstance(topic, NotFound),
    )
    return plan.result.model_copy(
        update={"deleted": True, "would_delete": False, "note": "" if gone else NOT_YET_VISIBLE}
    )

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import PrivateAttr

from clusters.errors import ClusterError, NotFound, RequestError
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.topic_changes import read_back
from clusters.kafka.topics import Topic
from clusters.wording import counted, listed
from clusters.write_rates import SOON, written_in
from tools.arguments import Input, TopicName
from tools.context import ToolContext
from tools.state_warnings import STATE_TOPICS
from tools.topics.batch_reads import (
    cleanup_policies_of,
    operations_on,
    ranges_of,
    start_batch,
    write_rate_of,
)
from tools.topics.checks import NOT_YET_VISIBLE, find_user_topic, state_warnings_of
from tools.topics.readers import ALL_GROUPS, GroupName, Readers, readers_of
from tools.writes import Preview, WriteResult, topic_identity, write_tool

_EVER_WRITTEN = "messages ever written, expired ones included"
_DELETE_ENABLE = "delete.topic.enable"


class TopicToDelete(Input):
    topic: TopicName
    acknowledge_data_loss: bool = False


class DeletedTopic(WriteResult):
    topic: str
    partitions: int
    message_count: int | None
    consumer_groups: list[GroupName] = []
    deleted: bool
    would_delete: bool

    long_lists: ClassVar[Mapping[str, str]] = {"consumer_groups": ALL_GROUPS}

    _readers: Readers = PrivateAttr()

    def audit_facts(self) -> dict[str, Any]:
        facts = {name: getattr(self, name) for name in ("partitions", "message_count")}
        before = {
            group: {str(partition): offset for partition, offset in commits.items()}
            for group, commits in self._readers.commits.items()
        }
        facts["consumer_groups"] = self.consumer_groups
        facts["offsets"] = {"before": before, "after": {}}
        return facts | ({"groups_missing": True} if self._readers.warnings else {})

    def audit_subjects(self) -> list[tuple[str, str]]:
        return [("group", group) for group in self.consumer_groups]


def preview(context: ToolContext, item: TopicToDelete) -> Preview[DeletedTopic]:
    topic = find_user_topic(context, item.topic)
    _check_deletable(context, topic)
    readers = readers_of(context, topic.name)
    # Counted late, so that as little as possible can be written between the count and the delete.
    ranges = ranges_of(context, topic).values()
    logs = [held for held in ranges if isinstance(held, OffsetRange)]
    count = sum(held.count for held in logs)
    unread = [error for error in ranges if isinstance(error, ClusterError)]
    arriving = written_in(SOON, write_rate_of(context, topic)) if count else 0

    losses = []
    if unread:
        losses.append(
            "An unknown number of messages are lost for good: "
            f"{counted(len(unread), 'partition')} could not be counted, and the rest hold "
            f"{count:,}. {unread[0]}"
        )
    elif count:
        losses.append(f"{counted(count, 'message')} will be lost for good.")
        if "compact" in cleanup_policies_of(context, topic):
            losses[0] += " That is an upper bound, since the topic is compacted."
    unacknowledged = bool(losses) and not item.acknowledge_data_loss
    if arriving:
        losses.append(
            f"It is still being written to, at about {counted(arriving, 'message')} an hour, which "
            "are lost too. Its producers will fail, or the broker will make it anew for them."
        )
    state = state_warnings_of(context, topic)
    effects = [*state, *_group_warnings(readers)]
    result = DeletedTopic(
        topic=topic.name,
        partitions=len(topic.partitions),
        message_count=None if unread else count,
        consumer_groups=list(readers.commits),
        deleted=False,
        would_delete=True,
        warnings=losses + effects,
    )
    result._readers = readers
    holds = "may hold messages" if unread else f"holds {counted(count, 'message')}"
    return Preview(
        result=result,
        summary=" ".join([f"Delete topic {topic.name}.", *(losses or ["It is empty."]), *effects]),
        blocker=f"The topic {holds}, so deleting it needs acknowledge_data_loss=true."
        if unacknowledged
        else "",
        loss_counts={
            "messages": count,
            # New messages can take the place of those that retention has since deleted.
            _EVER_WRITTEN: sum(held.end for held in logs),
            "uncounted partitions": len(unread),
            STATE_TOPICS: len(state),
            **readers.loss_counts,
        },
        upcoming_losses={"messages": arriving, _EVER_WRITTEN: arriving},
        conditions=topic_identity(topic),
    )


@write_tool(
    max_items=100,
    begin=start_batch,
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
    topics = context.here.cluster.topics
    topics.delete(item.topic)
    gone = read_back(
        lambda: topics.describe_many([item.topic])[item.topic],
        lambda topic: isinstance(topic, NotFound),
    )
    return plan.result.model_copy(
        update={"deleted": True, "would_delete": False, "note": "" if gone else NOT_YET_VISIBLE}
    )


def _check_deletable(context: ToolContext, topic: Topic) -> None:
    cluster = context.here.cluster
    cluster.topics.check_may_delete(topic.name, operations_on(context, topic), whole=True)
    settings = context.once(_DELETE_ENABLE, lambda: cluster.brokers.settings([_DELETE_ENABLE]))
    if settings.get(_DELETE_ENABLE) == "false":
        raise RequestError(f"Cluster {cluster.name!r} deletes no topic: {_DELETE_ENABLE} is off.")


def _group_warnings(readers: Readers) -> list[str]:
    warnings = []
    if readers.commits:
        warnings.append(
            f"These groups have commits on the topic and will break: {listed(readers.commits)}."
        )
    if readers.uncommitted:
        warnings.append(f"These groups read it without a commit: {listed(readers.uncommitted)}.")
    return warnings + readers.warnings

from collections.abc import Mapping
from typing import Any, ClassVar

from clusters.errors import ClusterError, RequestError, unwrap_all
from clusters.kafka.topic_changes import MAX_PARTITIONS, read_back
from clusters.sampling import NEWEST_BYTES
from clusters.wording import counted, listed
from tools.arguments import Input, Integer, TopicName, amount
from tools.budget import budget_of
from tools.context import ToolContext
from tools.state_warnings import STATE_TOPICS
from tools.topics.batch_reads import cleanup_policies_of, ranges_of, start_batch
from tools.topics.checks import NOT_YET_VISIBLE, find_user_topic, state_warnings_of
from tools.topics.readers import ALL_GROUPS, GroupName, Readers, readers_of
from tools.writes import Preview, WriteResult, topic_identity, write_tool


class PartitionIncrease(Input):
    topic: TopicName
    partitions: Integer
    """The final count."""
    acknowledge_key_ordering: bool = False
    sample_size: Integer = amount(20, ceiling=1000)


class AddedPartitions(WriteResult):
    topic: str
    current_partitions: int
    requested_partitions: int
    resulting_partitions: int | None = None
    applied: bool
    would_apply: bool
    # None if the topic could not be sampled.
    keyed_messages: bool | None
    sampled_messages: int
    consumer_groups: list[GroupName] = []

    long_lists: ClassVar[Mapping[str, str]] = {"consumer_groups": ALL_GROUPS}

    def audit_facts(self) -> dict[str, Any]:
        after = self.resulting_partitions or self.requested_partitions
        return {"partitions": {"before": self.current_partitions, "after": after}}


def preview(context: ToolContext, item: PartitionIncrease) -> Preview[AddedPartitions]:
    cluster = context.here.cluster
    if not 0 < item.partitions <= MAX_PARTITIONS:
        raise RequestError(f"partitions is the final count, from 1 to {MAX_PARTITIONS}.")
    topic = find_user_topic(context, item.topic)
    current = len(topic.partitions)
    if item.partitions < current:
        raise RequestError(
            f"Topic {item.topic!r} has {counted(current, 'partition')}, and Kafka cannot shrink a "
            "topic. partitions is the final count, not the number to add."
        )
    grows = item.partitions > current
    if grows:
        cluster.topics.add_partitions(item.topic, item.partitions, validate_only=True)

    warnings = ["Adding partitions cannot be undone."]
    try:
        ranges = unwrap_all(ranges_of(context, topic))
        budget = budget_of(context).read.part(NEWEST_BYTES)
        sampled, keyed = cluster.records.sample_keys(topic.name, ranges, item.sample_size, budget)
    except ClusterError as error:
        sampled, keyed = 0, None
        warnings.append(f"Whether messages have keys is unknown. {error}")
    if keyed is not False:
        warnings.append(
            "Keys will hash to other partitions, so a key's new messages can overtake its old ones."
        )
        if "compact" in cleanup_policies_of(context, topic):
            warnings.append(
                "The topic is compacted: a key that moves leaves its old value behind, where no "
                "later value or tombstone removes it."
            )
    readers = readers_of(context, item.topic)
    warnings += _group_warnings(readers)
    if state := state_warnings_of(context, topic):
        warnings += [*state, "Such a system may stop, or misread it, if its partitions change."]
    return Preview(
        result=AddedPartitions(
            topic=item.topic,
            current_partitions=current,
            requested_partitions=item.partitions,
            applied=False,
            would_apply=grows,
            keyed_messages=keyed,
            sampled_messages=sampled,
            consumer_groups=list(readers.commits),
            warnings=warnings if grows else [],
        ),
        summary=" ".join(
            [f"Grow topic {item.topic} from {current} to {item.partitions} partitions.", *warnings]
        ),
        changes=grows,
        blocker=""
        if keyed is False or item.acknowledge_key_ordering
        else f"Messages {'have' if keyed else 'may have'} keys, whose ordering would break, so "
        "this needs acknowledge_key_ordering=true.",
        loss_counts={"topics whose key ordering breaks": int(keyed is not False)}
        | {STATE_TOPICS: len(state)}
        | readers.loss_counts,
        conditions=topic_identity(topic) | {"partitions": str(current)},
    )


@write_tool(
    max_items=100,
    begin=start_batch,
    preview=preview,
    identity=lambda context, item: (item.topic,),
    destructive=True,
    idempotent=True,
)
def add_partitions(
    context: ToolContext, item: PartitionIncrease, plan: Preview[AddedPartitions]
) -> AddedPartitions:
    """Raise a topic's partition count, which cannot be undone. It helps only when lag grows and a
    group already has as many members as partitions (see consumer_lag). Keys move to other
    partitions, so a keyed topic also needs acknowledge_key_ordering.
    """
    topics = context.here.cluster.topics
    topics.add_partitions(item.topic, item.partitions)
    count = read_back(
        lambda: len(topics.describe(item.topic).partitions),
        lambda count: count >= item.partitions,
    )
    return plan.result.model_copy(
        update={
            "applied": True,
            "resulting_partitions": count,
            "note": "" if count else NOT_YET_VISIBLE,
        }
    )


def _group_warnings(readers: Readers) -> list[str]:
    warnings = []
    if readers.running:
        warnings.append(f"These groups will rebalance: {listed(readers.running)}.")
    if groups := sorted({*readers.commits, *readers.running}):
        warnings.append(
            "With auto.offset.reset=latest, these groups miss what reaches a new partition before "
            f"they do: {listed(groups)}."
        )
    return warnings + readers.warnings

from clusters.errors import ClusterError, Failure, unwrap
from clusters.kafka.topics import Topic
from clusters.lag.open_transactions import BlockedPartition, OpenProducer
from clusters.results import Output
from clusters.wording import LISTED_ITEMS, counted
from tools.arguments import Input, Integer, TopicName, amount, require
from tools.batch import attempt, bulk_tool
from tools.context import ToolContext
from tools.cutting import cut_notice


class TransactionQuery(Input):
    topic: TopicName
    max_partitions: Integer = amount(100, ceiling=100_000)


class HeldPartition(Output):
    partition: int
    last_stable_offset: int
    high_watermark: int
    unreadable_messages: int | None
    producers: list[OpenProducer]
    error: str = ""


class TopicTransactions(Output):
    topic: str
    blocked: bool | None
    partitions: list[HeldPartition]
    warnings: list[str]


@bulk_tool(max_items=100)
def open_transactions(
    context: ToolContext, items: list[TransactionQuery]
) -> list[TopicTransactions | Failure]:
    """Find open transactions that hold back a topic's read_committed consumers, which then look
    stalled. One open for a moment is normal: check open_for. To clear one, restart or fence its
    producer, or wait for timeout_ms to abort it. Moving offsets does not help.
    """
    cluster = context.here.cluster
    topics = cluster.topics.describe_many(item.topic for item in items)
    by_address = cluster.lag.blocked_partitions(t for t in topics.values() if isinstance(t, Topic))

    def report(item: TransactionQuery) -> TopicTransactions:
        topic = unwrap(topics[require("topic", item.topic)])
        found = {at.partition: by_address[at] for at in topic.addresses if at in by_address}
        held = [blocked for blocked in found.values() if isinstance(blocked, BlockedPartition)]
        warnings = list(dict.fromkeys(text for blocked in held for text in blocked.warnings))
        # There may be one for each producer, and `partitions` lists those.
        del warnings[LISTED_ITEMS:]
        if unchecked := len(found) - len(held):
            warnings.append(
                f"{counted(unchecked, 'partition')} could not be checked, and may be blocked."
            )
        partitions = [_partition(number, blocked) for number, blocked in found.items()]
        partitions.sort(key=lambda partition: -(partition.unreadable_messages or 0))
        shown = sorted(partitions[: item.max_partitions], key=lambda each: each.partition)
        warnings += cut_notice(
            "partitions (those most held back)",
            len(partitions),
            len(shown),
            "Raise max_partitions.",
        )
        return TopicTransactions(
            topic=topic.name,
            blocked=None if unchecked and not held else bool(held),
            partitions=shown,
            warnings=warnings,
        )

    return [attempt(report, item) for item in items]


def _partition(number: int, found: BlockedPartition | ClusterError) -> HeldPartition:
    if isinstance(found, ClusterError):
        return HeldPartition(
            partition=number,
            last_stable_offset=-1,
            high_watermark=-1,
            unreadable_messages=None,
            producers=[],
            error=str(found),
        )
    return HeldPartition(
        partition=number,
        last_stable_offset=found.last_stable,
        high_watermark=found.end,
        unreadable_messages=found.end - found.last_stable,
        producers=found.producers,
    )

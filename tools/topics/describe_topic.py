from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from clusters.codecs.scalars import timestamp_text
from clusters.errors import ClusterError, Failure
from clusters.kafka.configs import Configs
from clusters.kafka.fetch.time_span import TimeSpan
from clusters.kafka.offsets import OffsetRange
from clusters.results import Output
from clusters.wording import counted
from tools.arguments import Input, Integer, TopicName, amount
from tools.batch import bulk_tool, for_each
from tools.budget import budget_of
from tools.context import ToolContext
from tools.topics.batch_reads import configs_of, find_topic, ranges_of, start_batch
from tools.topics.retention import cleanup_policies

T = TypeVar("T")


class TopicToDescribe(Input):
    topic: TopicName
    max_partitions: Integer = amount(200, ceiling=100_000)


class PartitionOffsets(Output):
    partition: int
    start_offset: int | None
    end_offset: int | None
    message_count: int | None
    error: str = ""


class Setting(Output):
    key: str
    value: str
    source: str
    is_default: bool
    sensitive: bool = False


class TopicDescription(Output):
    topic: str
    partition_count: int
    message_count: int | None
    size_bytes: int | None = None
    # In place of size_bytes, if some records are only in remote storage.
    local_size_bytes: int | None = None
    partitions: list[PartitionOffsets]
    oldest_timestamp: str = ""
    newest_timestamp: str = ""
    configs: list[Setting]
    warnings: list[str] = []


@dataclass
class _OptionalReads:
    """Reads that the answer can do without: a failure becomes a warning."""

    warnings: list[str] = field(default_factory=list)

    def read(self, fields: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ClusterError as error:
            self.warnings.append(f"Unknown: {fields}. {error}")
            return None


@bulk_tool(max_items=20)
def describe_topic(
    context: ToolContext, items: list[TopicToDescribe]
) -> list[TopicDescription | Failure]:
    """Show a topic's offsets, time span, size and effective configs. Call it before
    search_messages: retention.ms and cleanup.policy (compact keeps one value per key) decide
    whether a message can still exist. Counts are offset spans, so they can overstate.
    """
    start_batch(context, items)
    return for_each(partial(_describe, context), items)


def _describe(context: ToolContext, item: TopicToDescribe) -> TopicDescription:
    cluster = context.here.cluster
    topic = find_topic(context, item.topic)
    ranges = ranges_of(context, topic)
    spans = {n: range(at.start, at.end) for n, at in ranges.items() if isinstance(at, OffsetRange)}
    count = sum(map(len, spans.values()))
    complete = len(spans) == len(ranges)

    optional = _OptionalReads()
    configs = optional.read("configs", lambda: configs_of(context, topic)) or {}
    find_times = partial(cluster.records.time_span, topic.name, spans, budget_of(context).read)
    times = optional.read("timestamps", find_times) or TimeSpan()
    # Asking a broker that has just failed to answer would double the wait.
    sizes = partial(cluster.topics.partition_sizes, topic)
    size = optional.read("size_bytes", lambda: sum(sizes().values())) if complete else None
    # How many offsets are in remote storage only.
    remote: int | None = 0
    if size is not None and _may_be_tiered(configs):
        local = optional.read("size_bytes", partial(cluster.topics.local_start_offsets, topic))
        remote = sum(max(0, local[n] - span.start) for n, span in spans.items()) if local else None

    warnings = optional.warnings
    if remote:
        warnings.append(
            "size_bytes is unknown: Kafka does not tell the size of remote storage, which alone "
            f"holds {counted(remote, 'offset')}. local_size_bytes leaves them out."
        )
    if not complete:
        unread = [error for error in ranges.values() if isinstance(error, ClusterError)]
        warnings.append(
            f"{counted(len(unread), 'partition')} could not be read, so message_count and "
            f"size_bytes are unknown. The others hold {counted(count, 'message')}, and the "
            f"timestamps cover only them. {unread[0]}"
        )
    if "compact" in cleanup_policies(configs):
        warnings.append("The topic is compacted, so message counts are upper bounds.")
    elif times.ends_in_gap:
        warnings.append("Transaction markers take up offsets, so message counts are upper bounds.")
    warnings += _time_warnings(times)
    if len(ranges) > item.max_partitions:
        warnings.append(
            f"Only {item.max_partitions} of {len(ranges)} partitions are shown; the totals cover "
            "all. Raise max_partitions for the rest."
        )
    return TopicDescription(
        topic=topic.name,
        partition_count=len(ranges),
        message_count=count if complete else None,
        size_bytes=size if remote == 0 else None,
        local_size_bytes=None if remote == 0 else size,
        partitions=[_offsets(*entry) for entry in list(ranges.items())[: item.max_partitions]],
        oldest_timestamp=_moment(times.oldest),
        newest_timestamp=_moment(times.newest),
        configs=[
            Setting(
                key=key,
                value=config.value,
                source=config.source,
                is_default=not config.overridden,
                sensitive=config.sensitive,
            )
            for key, config in configs.items()
        ],
        warnings=warnings,
    )


def _offsets(number: int, held: OffsetRange | ClusterError) -> PartitionOffsets:
    if isinstance(held, ClusterError):
        return PartitionOffsets(
            partition=number,
            start_offset=None,
            end_offset=None,
            message_count=None,
            error=str(held),
        )
    return PartitionOffsets(
        partition=number, start_offset=held.start, end_offset=held.end, message_count=held.count
    )


def _time_warnings(times: TimeSpan) -> Iterator[str]:
    if times.may_have_older:
        yield (
            "Timestamps are out of order, and Kafka cannot look up the smallest: oldest_timestamp "
            "is that of the partitions' first records, and others may be older."
        )
    if times.may_have_newer:
        yield (
            "newest_timestamp is the largest among the records that were read, and others may be "
            "newer: the broker cannot look up the largest, or counts transaction markers in it."
        )


def _may_be_tiered(configs: Configs) -> bool:
    """Also if the configs could not be read."""
    tiered = configs.get("remote.storage.enable")
    return tiered.value.lower() == "true" if tiered else not configs


def _moment(timestamp: int | None) -> str:
    return "" if timestamp is None else timestamp_text(timestamp)

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from clusters.codecs.scalars import moment_text
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import all_known
from clusters.kafka.disks import topic_size
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.reading import first_records
from clusters.kafka.tails import last_records
from tools.batch import bulk_tool, for_each
from tools.context import ToolContext
from tools.errors import Failure
from tools.shapes import Input, Integer, Output, amount
from tools.topics.retention import cleanup_policies
from tools.topics.survey import begin, configs_of, find_topic, ranges_of
from tools.wording import counted

T = TypeVar("T")


class TopicName(Input):
    topic: str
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
    partitions: list[PartitionOffsets]
    oldest_timestamp: str = ""
    newest_timestamp: str = ""
    configs: list[Setting]
    warnings: list[str] = []


@dataclass(frozen=True)
class _Edges:
    """What the first and last record of each partition tell."""

    oldest: str = ""
    newest: str = ""
    # Some offsets at an edge hold no message.
    gaps: bool = False


@dataclass
class _Optional:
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
    context: ToolContext, items: list[TopicName]
) -> list[TopicDescription | Failure]:
    """Show a topic's offsets, time span, size and effective configs. Call it before
    search_messages: retention.ms and cleanup.policy (compact keeps one value per key) decide
    whether a message can still exist. Counts are offset spans, so they can overstate.
    """
    begin(context, items)
    return for_each(partial(_describe, context), items)


def _describe(context: ToolContext, item: TopicName) -> TopicDescription:
    connection = context.here.connection
    topic = find_topic(context, item.topic)
    ranges = ranges_of(context, topic)
    known = {number: held for number, held in ranges.items() if isinstance(held, OffsetRange)}
    count = sum(held.count for held in known.values())
    complete = len(known) == len(ranges)

    optional = _Optional()
    configs = optional.read("configs", lambda: configs_of(context, topic)) or {}
    edges = optional.read("timestamps", lambda: _edges(connection, topic.name, known)) or _Edges()
    # Asking a broker that has just failed to answer would double the wait.
    size = optional.read("size_bytes", lambda: topic_size(connection, topic)) if complete else None

    warnings = optional.warnings
    if not complete:
        unread = [error for error in ranges.values() if isinstance(error, ClusterError)]
        warnings.append(
            f"{counted(len(unread), 'partition')} could not be read, so message_count and "
            f"size_bytes are unknown. The others hold {counted(count, 'message')}, and the "
            f"timestamps cover only them. {unread[0]}"
        )
    if "compact" in cleanup_policies(configs):
        warnings.append("The topic is compacted, so message counts are upper bounds.")
    elif edges.gaps:
        warnings.append("Transaction markers take up offsets, so message counts are upper bounds.")
    if len(ranges) > item.max_partitions:
        warnings.append(
            f"Only {item.max_partitions} of {len(ranges)} partitions are shown; the totals cover "
            "all. Raise max_partitions for the rest."
        )
    return TopicDescription(
        topic=topic.name,
        partition_count=len(ranges),
        message_count=count if complete else None,
        size_bytes=size,
        partitions=[_offsets(*entry) for entry in list(ranges.items())[: item.max_partitions]],
        oldest_timestamp=edges.oldest,
        newest_timestamp=edges.newest,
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


def _edges(connection: Connection, topic: str, ranges: Mapping[int, OffsetRange]) -> _Edges:
    spans = {number: range(held.start, held.end) for number, held in ranges.items() if held.count}
    if not spans:
        return _Edges()
    firsts = all_known(first_records(connection, topic, spans, 1))
    lasts = all_known(last_records(connection, topic, spans, 1))
    oldest, newest = (
        [
            record.timestamp
            for one in edge.values()
            for record in one
            if record.timestamp is not None
        ]
        for edge in (firsts, lasts)
    )
    return _Edges(
        oldest=moment_text(min(oldest)) if oldest else "",
        newest=moment_text(max(newest)) if newest else "",
        gaps=any(not last or last[0].offset < spans[number][-1] for number, last in lasts.items()),
    )

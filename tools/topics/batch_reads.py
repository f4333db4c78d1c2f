"""Metadata, configuration and offsets, read once for all the topics of a batch.

The re-check before a write follows `context.refresh()`, so it reads its own topic again.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from clusters.errors import ClusterError, unwrap
from clusters.kafka.configs import Configs
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.permissions import Operations
from clusters.kafka.topics import Topic, TopicPartition
from clusters.scoped.topics import ScopedTopics
from tools.arguments import require
from tools.context import ToolContext
from tools.topics.retention import cleanup_policies

T = TypeVar("T")

_NAMES = "topics of the batch"


def start_batch(context: ToolContext, items: Sequence[Any]) -> None:
    context.once(_NAMES, lambda: [item.topic for item in items if item.topic.strip()])


def find_topic(context: ToolContext, name: str) -> Topic:
    return unwrap(_described(context, require("topic", name))[name])


def configs_of(context: ToolContext, topic: Topic) -> Configs:
    return unwrap(_for_batch(context, topic, _configs)[topic.name])


def cleanup_policies_of(context: ToolContext, topic: Topic) -> set[str]:
    """Empty if its configuration cannot be read."""
    configs = _for_batch(context, topic, _configs)[topic.name]
    return set() if isinstance(configs, ClusterError) else cleanup_policies(configs)


def ranges_of(context: ToolContext, topic: Topic) -> dict[int, OffsetRange | ClusterError]:
    ranges = _for_batch(context, topic, _ranges)
    return {address.partition: ranges[address] for address in topic.addresses}


def operations_on(context: ToolContext, topic: Topic) -> Operations:
    return _for_batch(context, topic, ScopedTopics.operations).get(topic.name)


def write_rate_of(context: ToolContext, topic: Topic) -> float:
    return _for_batch(context, topic, ScopedTopics.write_rates)[topic.name]


def _described(context: ToolContext, name: str) -> dict[str, Topic | ClusterError]:
    names = context.once(_NAMES, lambda: [name])
    return context.once(_described, lambda: context.here.cluster.topics.describe_many(names))


def _for_batch(
    context: ToolContext, topic: Topic, read: Callable[[ScopedTopics, Mapping[str, Topic]], T]
) -> T:
    def read_all() -> T:
        described = _described(context, topic.name).items()
        found = {name: one for name, one in described if isinstance(one, Topic)}
        return read(context.here.cluster.topics, found)

    return context.once(read, read_all)


def _configs(topics: ScopedTopics, batch: Mapping[str, Topic]) -> dict[str, Configs | ClusterError]:
    return topics.configs(batch, synonyms=True)


def _ranges(
    topics: ScopedTopics, batch: Mapping[str, Topic]
) -> dict[TopicPartition, OffsetRange | ClusterError]:
    return topics.offset_ranges(at for topic in batch.values() for at in topic.addresses)

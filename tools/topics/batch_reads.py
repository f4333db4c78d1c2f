"""What Kafka says of a topic, read once for all the topics of a batch.

The re-check before a write follows `context.refresh()`, so it reads its own topic afresh.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.client.responses import unwrap
from clusters.kafka.configs import Configs, topic_configs
from clusters.kafka.offsets import OffsetRange, offset_ranges
from clusters.kafka.permissions import Operations, topic_operations
from clusters.kafka.topics import Topic, TopicPartition, describe_topics
from clusters.write_rates import steady_write_rates
from tools.arguments import require
from tools.context import ToolContext
from tools.topics.retention import cleanup_policies

T = TypeVar("T")

_NAMES = "topics of the batch"


def begin(context: ToolContext, items: Sequence[Any]) -> None:
    context.once(_NAMES, lambda: [item.topic for item in items])


def find_topic(context: ToolContext, name: str) -> Topic:
    return unwrap(_described(context, require("topic", name))[name])


def configs_of(context: ToolContext, topic: Topic) -> Configs:
    return unwrap(_shared(context, topic, _all_configs)[topic.name])


def known_policies(context: ToolContext, topic: Topic) -> set[str]:
    """Its cleanup policies; none if its configuration cannot be read."""
    configs = _shared(context, topic, _all_configs)[topic.name]
    return set() if isinstance(configs, ClusterError) else cleanup_policies(configs)


def ranges_of(context: ToolContext, topic: Topic) -> dict[int, OffsetRange | ClusterError]:
    ranges = _shared(context, topic, _all_ranges)
    return {address.partition: ranges[address] for address in topic.addresses}


def operations_on(context: ToolContext, topic: Topic) -> Operations:
    return _shared(context, topic, topic_operations).get(topic.name)


def write_rate_of(context: ToolContext, topic: Topic) -> float:
    return _shared(context, topic, steady_write_rates)[topic.name]


def _described(context: ToolContext, name: str) -> dict[str, Topic | ClusterError]:
    names = context.once(_NAMES, lambda: [name])
    return context.once(describe_topics, lambda: describe_topics(context.here.connection, names))


def _shared(
    context: ToolContext, topic: Topic, read: Callable[[Connection, Mapping[str, Topic]], T]
) -> T:
    def read_all() -> T:
        described = _described(context, topic.name).items()
        found = {name: one for name, one in described if isinstance(one, Topic)}
        return read(context.here.connection, found)

    return context.once(read, read_all)


def _all_configs(
    connection: Connection, topics: Mapping[str, Topic]
) -> dict[str, Configs | ClusterError]:
    return topic_configs(connection, topics, synonyms=True)


def _all_ranges(
    connection: Connection, topics: Mapping[str, Topic]
) -> dict[TopicPartition, OffsetRange | ClusterError]:
    return offset_ranges(connection, [at for topic in topics.values() for at in topic.addresses])

"""Topics: their partitions, configuration, offsets and size."""

from collections.abc import Iterable
from datetime import datetime

from clusters.errors import ClusterError
from clusters.kafka import configs, log_dirs, offsets, topics
from clusters.kafka.configs import Configs
from clusters.kafka.offsets import OffsetRange, Offsets, TimedOffset
from clusters.kafka.topics import Topic, TopicPartition
from clusters.scoped.base import ScopedApi


class ScopedTopics(ScopedApi):
    """A method that takes one topic raises. One that takes many gives each its result or error."""

    def describe(self, name: str, *, write: bool = False) -> Topic:
        self._scope.check("topic", name, write=write)
        return topics.describe_topic(self._connection, name)

    def describe_many(self, names: Iterable[str]) -> dict[str, Topic | ClusterError]:
        return topics.describe_topics(self._connection, self._scope.check_all("topic", names))

    def all(self) -> dict[str, Topic | ClusterError]:
        return self._scope.visible("topic", topics.list_topics(self._connection))

    def config(self, name: str) -> Configs:
        return configs.topic_config(self._connection, self._scope.check("topic", name))

    def configs(
        self, names: Iterable[str], keys: list[str] | None = None, *, synonyms: bool = False
    ) -> dict[str, Configs | ClusterError]:
        return configs.topic_configs(self._connection, self._names(names), keys, synonyms=synonyms)

    def overrides(self, names: Iterable[str]) -> dict[str, dict[str, str] | ClusterError]:
        return configs.topic_overrides(self._connection, self._names(names))

    def config_values(self, names: Iterable[str], key: str) -> dict[str, str | ClusterError]:
        return configs.topic_settings(self._connection, self._names(names), key)

    def ranges(self, name: str, partitions: Iterable[int] | None = None) -> dict[int, OffsetRange]:
        return offsets.topic_ranges(self._connection, self._scope.check("topic", name), partitions)

    def first_offsets_at(
        self, name: str, partitions: Iterable[int], moment: datetime
    ) -> dict[int, int | None]:
        self._scope.check("topic", name)
        return offsets.topic_offsets_at(self._connection, name, partitions, moment)

    def offset_ranges(
        self, partitions: Iterable[TopicPartition]
    ) -> dict[TopicPartition, OffsetRange | ClusterError]:
        return offsets.offset_ranges(self._connection, self._partitions(partitions))

    def end_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        return offsets.end_offsets(self._connection, self._partitions(partitions))

    def last_stable_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        return offsets.last_stable_offsets(self._connection, self._partitions(partitions))

    def offsets_at(
        self, partitions: Iterable[TopicPartition], moment: datetime
    ) -> dict[TopicPartition, TimedOffset | ClusterError | None]:
        return offsets.offsets_at(self._connection, self._partitions(partitions), moment)

    def partition_sizes(self, topic: Topic) -> dict[int, int]:
        self._scope.check("topic", topic.name)
        return log_dirs.partition_sizes(self._connection, topic)

    def _names(self, names: Iterable[str]) -> list[str]:
        """For names from `describe_many` or `all`, so that a listing adds no audit target."""
        return [
            name if self._scope.allows("topic", name) else self._scope.check("topic", name)
            for name in names
        ]

    def _partitions(self, partitions: Iterable[TopicPartition]) -> list[TopicPartition]:
        addresses = list(partitions)
        self._names({address.topic for address in addresses})
        return addresses

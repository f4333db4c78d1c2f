"""Topics: their partitions, configuration, offsets and size, and changes to them."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime

from clusters.errors import ClusterError, Denied, OutOfScope, PolicyError, RequestError, unwrap_all
from clusters.kafka import configs, log_dirs, offsets, permissions, topic_changes, topics
from clusters.kafka.client.responses import AlreadyExists, RequiredPermission
from clusters.kafka.configs import Config, Configs
from clusters.kafka.fetch.state_lookup import Ranges, state_of
from clusters.kafka.offsets import OffsetRange, Offsets
from clusters.kafka.permissions import Operations
from clusters.kafka.state_topics import StateKind
from clusters.kafka.topic_changes import TopicSettings
from clusters.kafka.topics import Topic, TopicPartition
from clusters.scoped.topic_access import TopicApi
from clusters.wording import quoted
from clusters.write_rates import steady_write_rates


class ScopedTopics(TopicApi):
    """A method that takes one topic raises. One that takes many gives each its result or error."""

    def describe(self, name: str, *, write: bool = False) -> Topic:
        return self._describe(name, write=write)

    def describe_many(self, names: Iterable[str]) -> dict[str, Topic | ClusterError]:
        found: dict[str, Topic | ClusterError] = {}
        allowed = []
        for name in names:
            try:
                allowed.append(self._scope.check("topic", name))
            except ClusterError as error:
                found[name] = error
        found |= self._as_seen(topics.describe_topics(self._connection, allowed))
        return dict(sorted(found.items()))

    def describe_unlisted(self, names: Iterable[str]) -> dict[str, Topic | ClusterError]:
        """For names that another cluster listed, which are not audit targets."""
        allowed = (name for name in names if self._scope.allows("topic", name))
        return self._as_seen(topics.describe_topics(self._connection, allowed))

    def all(self) -> dict[str, Topic | ClusterError]:
        listed = self._scope.visible("topic", topics.list_topics(self._connection))
        for name in self._unnamed_state(listed):
            del listed[name]
        return listed

    def config(self, name: str) -> Configs:
        return configs.topic_config(self._connection, self._check_topic(name))

    def configs(
        self, names: Iterable[str], keys: list[str] | None = None, *, synonyms: bool = False
    ) -> dict[str, Configs | ClusterError]:
        return configs.topic_configs(self._connection, self._names(names), keys, synonyms=synonyms)

    def overrides(self, names: Iterable[str]) -> dict[str, dict[str, str] | ClusterError]:
        return configs.topic_overrides(self._connection, self._names(names))

    def config_values(self, names: Iterable[str], key: str) -> dict[str, str | ClusterError]:
        return configs.topic_settings(self._connection, self._names(names), key)

    def inherited_value(self, key: str, config: Config) -> str | None:
        return configs.inherited_value(self._connection, key, config)

    def ranges(self, name: str, partitions: Iterable[int] | None = None) -> dict[int, OffsetRange]:
        return offsets.topic_ranges(self._connection, self._check_topic(name), partitions)

    def first_offsets_at(
        self, name: str, partitions: Iterable[int], moment: datetime
    ) -> dict[int, int | None]:
        return offsets.topic_offsets_at(
            self._connection, self._check_topic(name), partitions, moment
        )

    def offset_ranges(
        self, partitions: Iterable[TopicPartition]
    ) -> dict[TopicPartition, OffsetRange | ClusterError]:
        return offsets.offset_ranges(self._connection, self._partitions(partitions))

    def end_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        return offsets.end_offsets(self._connection, self._partitions(partitions))

    def local_start_offsets(self, topic: Topic) -> dict[int, int]:
        starts = offsets.local_start_offsets(self._connection, self._partitions(topic.addresses))
        return {address.partition: start for address, start in unwrap_all(starts).items()}

    def partition_sizes(self, topic: Topic) -> dict[int, int]:
        self._names([topic.name])
        return log_dirs.partition_sizes(self._connection, topic)

    def write_rates(self, described: Mapping[str, Topic]) -> dict[str, float]:
        self._names(described)
        return steady_write_rates(self._connection, described)

    def state(self, topic: Topic, ranges: Ranges | None = None) -> StateKind | None:
        self._names([topic.name])
        return state_of(self._connection, topic, ranges)

    def operations(self, names: Iterable[str]) -> dict[str, Operations]:
        return permissions.topic_operations(self._connection, self._names(names))

    def require_permission(self, name: str, permission: str) -> None:
        allowed = self.operations([name]).get(name)
        need = RequiredPermission(permission, "topic", name)
        permissions.require_permission(self._connection, allowed, need)

    def check_may_delete(self, name: str, allowed: Operations, *, whole: bool = False) -> None:
        """Its records, or with `whole` the topic itself. `allowed` comes from `operations`."""
        need = RequiredPermission("DELETE", "topic", self._writable(name))
        try:
            permissions.require_permission(self._connection, allowed, need)
        except Denied:
            if not (whole and permissions.may_delete_any_topic(self._connection)):
                raise

    def create(
        self, name: str, layout: TopicSettings, *, validate_only: bool = False
    ) -> TopicSettings:
        try:
            self._scope.check("topic", name, write=True)
            return topic_changes.create_topic(
                self._connection, name, *layout, validate_only=validate_only
            )
        except OutOfScope:
            raise PolicyError(
                f"This endpoint's scope does not allow creating the topic {quoted(name)}. "
                "server_config shows the scope."
            ) from None
        except AlreadyExists:
            self._check_no_hidden_clash(name, [name])
            raise RequestError(
                f"Topic {name!r} already exists on cluster {self._connection.name!r} and was left "
                "as it is. To change it, use add_partitions or alter_topic_config."
            ) from None
        except ClusterError as error:
            # To Kafka "." and "_" are the same, and its error names the colliding topic.
            spellings = "[._]".join(map(re.escape, re.split("[._]", name)))
            self._check_no_hidden_clash(name, set(re.findall(spellings, str(error))) - {name})
            raise

    def add_partitions(self, name: str, total: int, *, validate_only: bool = False) -> None:
        self._writable(name)
        topic_changes.add_partitions(self._connection, name, total, validate_only=validate_only)

    def alter_config(
        self, name: str, values: Mapping[str, str | None], *, validate_only: bool = False
    ) -> None:
        self._writable(name)
        topic_changes.alter_config(self._connection, name, values, validate_only=validate_only)

    def delete(self, name: str) -> None:
        topic_changes.delete_topic(self._connection, self._writable(name))

    def delete_records(self, name: str, partition: int, before_offset: int) -> int:
        address = TopicPartition(self._writable(name), partition)
        return topic_changes.delete_records(self._connection, address, before_offset)

    def _writable(self, name: str) -> str:
        return self._check_topic(name, write=True)

    def _check_no_hidden_clash(self, name: str, existing: Iterable[str]) -> None:
        for other in existing if self._scope.limited else ():
            if not self._scope.allows("topic", other) or isinstance(
                self.describe_unlisted([other])[other], OutOfScope
            ):
                raise PolicyError(
                    f"The name {name!r} clashes with something outside this endpoint's scope. "
                    "Choose another."
                ) from None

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

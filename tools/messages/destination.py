"""The topic that a record is sent to, and what the broker would refuse of it."""

from contextlib import suppress
from dataclasses import dataclass

from clusters.errors import Denied, RequestError, Unreachable
from clusters.kafka.configs import topic_config
from clusters.kafka.fetch.state_lookup import state_of
from clusters.kafka.partitioners import JAVA
from clusters.kafka.produce import check_may_write, stored_size
from clusters.kafka.records import Record
from clusters.kafka.state_topics import State
from clusters.kafka.topics import Partition, Topic, describe_topic
from tools.context import Access, ToolContext


@dataclass(frozen=True)
class Destination:
    access: Access
    topic: Topic
    # Empty if the principal may not read it. The broker then has the last word.
    config: dict[str, str]
    state: State | None

    @property
    def compacted(self) -> bool | None:
        return "compact" in self.config.get("cleanup.policy", "") if self.config else None

    @property
    def masked(self) -> bool:
        return self.access.masking.for_topic(self.topic.name) is not None

    def partition_without_key(self, value: bytes | None) -> int:
        """Any will do, but it should be the one that the preview showed."""
        usable = [it.number for it in self.topic.partitions if not self._obstacle(it)] or [0]
        return usable[JAVA(value or b"", len(usable))]

    def check_partition(self, number: int) -> None:
        if obstacle := self._obstacle(self.topic.partition(number)):
            raise Unreachable(
                f"Partition {number} of topic {self.topic.name!r} {obstacle}, so nothing was "
                "written."
            )

    def check_record(self, record: Record, *, compress: bool) -> None:
        size, name = stored_size(record, compress=compress), self.topic.name
        if size > (limit := int(self.config.get("max.message.bytes") or size)):
            raise RequestError(
                f"The record takes {size:,} bytes, and topic {name!r} accepts at most {limit} "
                "(max.message.bytes)."
            )
        if self.compacted and record.key is None:
            raise RequestError(
                f"Topic {name!r} is compacted, so it accepts only records with a key."
            )

    def _obstacle(self, partition: Partition) -> str:
        if partition.leader is None:
            return "has no leader"
        # Kafka asks for no more in-sync replicas than there are replicas.
        needed = min(int(self.config.get("min.insync.replicas") or 0), len(partition.replicas))
        if len(partition.isr) < needed:
            return f"has {len(partition.isr)} of the {needed} replicas of min.insync.replicas"
        return ""


def find_destination(context: ToolContext, access: Access, name: str) -> Destination:
    return context.once((Destination, access.cluster.name, name), lambda: _describe(access, name))


def _describe(access: Access, name: str) -> Destination:
    connection, config = access.connection, {}
    topic = describe_topic(connection, name)
    if topic.internal:
        raise RequestError(f"Topic {name!r} is internal: only Kafka itself writes to it.")
    check_may_write(connection, name)
    with suppress(Denied):
        config = {key: entry.value for key, entry in topic_config(connection, name).items()}
    return Destination(access, topic, config, state_of(connection, topic))

"""The topic that a record is sent to, and what the broker would refuse of it."""

from contextlib import suppress
from dataclasses import dataclass

from clusters.connection import Connection
from clusters.errors import Denied, RequestError, Unreachable
from clusters.kafka.configs import topic_config
from clusters.kafka.fetch.state_lookup import state_of
from clusters.kafka.partitioners import JAVA
from clusters.kafka.produce import check_may_write, stored_size
from clusters.kafka.records import Record
from clusters.kafka.state_topics import StateKind
from clusters.kafka.topics import Partition, Topic, describe_topic


@dataclass(frozen=True)
class Destination:
    cluster: str
    topic: Topic
    # Empty if the principal may not read it. Only the broker then checks the record.
    config: dict[str, str]
    state: StateKind | None
    masked: bool
    # Who writes the record, or "" if that is not known.
    principal: str

    @property
    def compacted(self) -> bool | None:
        return "compact" in self.config.get("cleanup.policy", "") if self.config else None

    def partition_without_key(self, value: bytes | None) -> int:
        """Any will do, but it should be the one that the preview showed."""
        usable = [it.number for it in self.topic.partitions if not self._unwritable_reason(it)] or [
            0
        ]
        return usable[JAVA(value or b"", len(usable))]

    def check_partition(self, number: int) -> None:
        if reason := self._unwritable_reason(self.topic.partition(number)):
            raise Unreachable(
                f"Partition {number} of topic {self.topic.name!r} {reason}, so nothing was written."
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

    def _unwritable_reason(self, partition: Partition) -> str:
        if partition.leader is None:
            return "has no leader"
        # Kafka asks for no more in-sync replicas than there are replicas.
        needed = min(int(self.config.get("min.insync.replicas") or 0), len(partition.replicas))
        if len(partition.isr) < needed:
            return f"has {len(partition.isr)} of the {needed} replicas of min.insync.replicas"
        return ""


def describe_destination(connection: Connection, name: str, *, masked: bool) -> Destination:
    config = {}
    topic = describe_topic(connection, name)
    if topic.internal:
        raise RequestError(f"Topic {name!r} is internal: only Kafka itself writes to it.")
    check_may_write(connection, name)
    with suppress(Denied):
        config = {key: entry.value for key, entry in topic_config(connection, name).items()}
    state = state_of(connection, topic)
    return Destination(connection.name, topic, config, state, masked, connection.principal)

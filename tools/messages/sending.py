"""What copy_message and produce_message share: the destination, provenance and the write."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clusters.codecs.registry import Registry, registry_for
from clusters.codecs.scalars import moment_text
from clusters.errors import Denied, Unreachable
from clusters.kafka.configs import topic_config
from clusters.kafka.records import Headers, Record
from clusters.kafka.topics import Topic, describe_topic
from clusters.kafka.writing import append, partition_for, stored_size
from tools.context import Access, ToolContext
from tools.errors import ToolError
from tools.shapes import Output
from tools.writes import topic_identity

# A large record may have fitted its own topic only because its producer compressed it.
COMPRESS_COPIES_FROM = 100_000


class SchemaReport(Output):
    format: str
    schema_id: int | None = None
    subject: str = ""
    version: int | None = None
    message_type: str = ""


@dataclass(frozen=True)
class Outgoing:
    """A record that is ready to be written. Its offset is 0 until it has been."""

    destination: Access
    topic: str
    record: Record
    compress: bool
    provenance_headers: list[str]
    warnings: list[str]
    stakes: dict[str, int]
    conditions: dict[str, str]

    def send(self, record: Record | None = None) -> Record:
        connection = self.destination.connection
        return append(connection, self.topic, record or self.record, compress=self.compress)


def registry_of(access: Access) -> Registry:
    if access.decoding.registry is None:
        raise ToolError(f"The cluster {access.cluster} has no Schema Registry configured.")
    return registry_for(access.decoding.registry)


def destination_topic(destination: Access, name: str) -> Topic:
    topic = describe_topic(destination.connection, name)
    if topic.internal:
        raise ToolError(f"Topic {name!r} is internal: only Kafka itself writes to it.")
    return topic


def provenance(context: ToolContext, destination: Access, verb: str, tool: str) -> dict[str, str]:
    facts = {
        "at": moment_text(_now()),
        "by-tool": tool,
        "by-user": context.caller.user,
        "by-principal": destination.connection.principal,
        "by-client": context.caller.client,
    }
    return {f"kafka-mcp-{verb}-{name}": fact for name, fact in facts.items() if fact}


def prepare(
    destination: Access,
    topic: Topic,
    *,
    key: bytes | None,
    value: bytes | None,
    headers: Headers,
    stamps: Mapping[str, str],
    partition: int | None = None,
    may_compress: bool = False,
) -> Outgoing:
    own = {name for name, _ in headers}
    added = [(name, fact.encode()) for name, fact in stamps.items() if name not in own]
    number = _place(topic, key, value, partition)
    record = Record(number, 0, _now(), key, value, [*headers, *added])
    compress = may_compress and record.size >= COMPRESS_COPIES_FROM
    compacted = _check_topic_takes(destination, topic.name, record, compress)
    warnings = []
    if compacted:
        effect = "deletes every earlier value" if value is None else "replaces the earlier value"
        warnings.append(f"Topic {topic.name!r} is compacted: this record {effect} of its key.")
    if clashes := [name for name in stamps if name in own]:
        warnings.append(
            f"The message already has these headers, which keep their values: {', '.join(clashes)}."
        )
    stakes = {"keys that lose earlier values to compaction": int(compacted)}
    names = [name for name, _ in added]
    conditions = topic_identity(topic)
    return Outgoing(destination, topic.name, record, compress, names, warnings, stakes, conditions)


def fingerprint(destination: Access, topic: Topic, *parts: object) -> bytes:
    """Equal for two records whose destination and parts, as the caller gave them, are equal."""
    whole = (destination.cluster_id, topic.name, str(topic.id), *parts)
    return hashlib.sha256(ascii(whole).encode()).digest()


def written_facts(result: Any) -> dict[str, Any]:
    return {"partition": result.written_partition, "offset": result.written_offset}


def _place(topic: Topic, key: bytes | None, value: bytes | None, partition: int | None) -> int:
    if partition is None and key is not None:
        partition = partition_for(key, len(topic.partitions))
    if partition is None:
        # Any partition will do, but it should be the one that the preview showed.
        led = [each.number for each in topic.partitions if each.leader is not None] or [0]
        partition = led[partition_for(value or b"", len(led))]
    if topic.partition(partition).leader is None:
        raise Unreachable(
            f"Partition {partition} of topic {topic.name!r} has no leader, so nothing was written."
        )
    return partition


def _check_topic_takes(destination: Access, topic: str, record: Record, compress: bool) -> bool:
    """Refuse in the preview what the broker would refuse later. True if the topic is compacted."""
    try:
        config = topic_config(destination.connection, topic)
    except Denied:
        # Writing does not need DESCRIBE_CONFIGS, and the broker still has the last word.
        return False
    values = {name: entry.value or "" for name, entry in config.items()}
    size = stored_size(record, compress=compress)
    if size > int(values.get("max.message.bytes") or size):
        raise ToolError(
            f"The record takes {size:,} bytes, and topic {topic!r} accepts at most "
            f"{values['max.message.bytes']} (max.message.bytes)."
        )
    compacted = "compact" in values.get("cleanup.policy", "")
    if compacted and record.key is None:
        raise ToolError(f"Topic {topic!r} is compacted, so it accepts only records with a key.")
    return compacted


def _now() -> int:
    return time.time_ns() // 1_000_000

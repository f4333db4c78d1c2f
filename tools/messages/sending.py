"""What copy_message and produce_message share: provenance, the preview's facts and the write."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.utils.crypto import salted_hmac

from clusters.codecs.scalars import timestamp_text
from clusters.kafka.records import Headers, Record
from clusters.producing.destination import Destination
from clusters.producing.placement import GivenKey, Placement
from clusters.scoped.cluster import ScopedCluster
from tools.context import ToolContext
from tools.messages.keys import key_warnings, place
from tools.writes import RecordResult, topic_identity

# A large record may have fitted its own topic only because its producer compressed it.
COMPRESS_COPIES_FROM = 100_000
PREVIEW_NOTE = "A written record cannot be withdrawn, and consumers will process it."
# Waiting approvals hold digests that were made with it.
_DIGEST_SALT = "tools.messages.sending"


class SentResult(RecordResult):
    def audit_facts(self) -> dict[str, Any]:
        return {name: getattr(self, f"written_{name}") for name in ("partition", "offset")}


@dataclass(frozen=True, kw_only=True)
class OutgoingRecord:
    """A record that is ready to be written. Its own partition and offset mean nothing yet."""

    cluster: ScopedCluster
    destination: Destination
    record: Record
    key: GivenKey | None
    # None for a masked key, which is looked up only when the record is sent.
    placement: Placement | None
    # None if that is decided only when the record is sent.
    partition: int | None
    compress: bool
    provenance_headers: list[str]
    warnings: list[str]

    @property
    def address(self) -> str:
        """For a summary."""
        destination = self.destination
        partition = "" if self.partition is None else f"partition {self.partition} of "
        state = f", which appears to hold {destination.state.holds}" if destination.state else ""
        topic, cluster = destination.topic.name, destination.cluster
        return f"{partition}topic {topic} on cluster {cluster}{state}"

    @property
    def loss_counts(self) -> dict[str, int]:
        # Only a tombstone's preview says that nothing is lost.
        harmless = self.record.value is None and self.placement and self.placement.replaces_no_value
        loses = self.destination.compacted is not False and self.key is not None and not harmless
        return {"keys that lose earlier values to compaction": int(loses)}

    @property
    def pins(self) -> dict[str, int]:
        return {} if self.partition is None else {"partition": self.partition}

    def fingerprint(self, *parts: object) -> bytes:
        """Equal for two records with the same destination and parts, as the caller gave them."""
        topic = self.destination.topic
        whole = (self.cluster.id, topic.name, topic.id, *parts)
        return hashlib.sha256(ascii(whole).encode()).digest()

    def conditions(self, fingerprint: bytes) -> dict[str, str]:
        destination = self.destination
        # Keyed, because conditions are stored in clear and a plain digest would confirm a guess.
        digest = salted_hmac(_DIGEST_SALT, fingerprint, algorithm="sha256").hexdigest()[:16]
        return topic_identity(destination.topic) | {
            "partition": "not yet known" if self.partition is None else str(self.partition),
            "compacted": {True: "yes", False: "no", None: "unknown"}[destination.compacted],
            "state of another system": destination.state.holds if destination.state else "none",
            "digest of the record's bytes": digest,
        }

    def send(self, context: ToolContext, record: Record) -> Record:
        """Takes `self.record`, in which a translation may have changed schema ids."""
        cluster, destination, partition = self.cluster, self.destination, self.partition
        if self.key:
            placement = self.placement or place(context, cluster, destination, self.key, partition)
            record = placement.with_stored_key(record)
            partition = placement.partition(record.key)
        assert partition is not None
        record = record._replace(partition=partition)
        return cluster.records.append(destination.topic.name, record, compress=self.compress)


def find_destination(context: ToolContext, cluster: ScopedCluster, topic: str) -> Destination:
    key = (Destination, cluster.name, topic)
    return context.once(key, lambda: cluster.records.destination(topic))


def provenance(
    context: ToolContext, destination: Destination, verb: str, tool: str
) -> dict[str, str]:
    principal = destination.principal
    facts = {
        "at": timestamp_text(_now()),
        "by-tool": tool,
        "by-user": context.caller.user,
        # That is Kafka's name for any client without a login.
        "by-principal": "" if principal == "anonymous" else principal,
        "by-client": context.caller.client,
    }
    return {f"kafka-mcp-{verb}-{name}": fact for name, fact in facts.items() if fact}


def prepare_record(
    context: ToolContext,
    cluster: ScopedCluster,
    destination: Destination,
    *,
    key: GivenKey | None,
    value: bytes | None,
    headers: Headers,
    provenance_headers: Mapping[str, str],
    partition: int | None = None,
    approved_partition: int | None,
    may_compress: bool = False,
) -> OutgoingRecord:
    own = {name for name, _ in headers}
    added = [(name, fact.encode()) for name, fact in provenance_headers.items() if name not in own]
    record = Record(0, 0, _now(), key.data if key else None, value, [*headers, *added])
    placement = None
    if key and not key.masked:
        placement = place(context, cluster, destination, key, partition, approved_partition)
        record, partition = placement.with_stored_key(record), placement.partition(key.final_data)
    elif not key and partition is None:
        partition = destination.partition_without_key(value)
    if partition is not None:
        destination.check_partition(partition)
    compress = may_compress and record.size >= COMPRESS_COPIES_FROM
    destination.check_record(record, compress=compress)
    warnings = key_warnings(destination, placement, tombstone=value is None) if key else []
    if state := destination.state:
        warnings.append(
            f"Topic {destination.topic.name!r} appears to hold {state.holds}. That system will "
            "take this record for one of its own, which can corrupt its state or stop it."
        )
    if clashes := [name for name in provenance_headers if name in own]:
        warnings.append(
            f"The message already has these headers, which keep their values: {', '.join(clashes)}."
        )
    return OutgoingRecord(
        cluster=cluster,
        destination=destination,
        record=record,
        key=key,
        placement=placement,
        partition=partition,
        compress=compress,
        provenance_headers=[name for name, _ in added],
        warnings=warnings,
    )


def _now() -> int:
    return time.time_ns() // 1_000_000

from dataclasses import dataclass
from functools import partial

from clusters.call_budget import fit_messages
from clusters.codecs.framing import EncodedSchemaId
from clusters.codecs.rendering import MAX_VALUE_BYTES, RenderedMessage
from clusters.codecs.translation import Translation
from clusters.errors import ClusterError, RequestError
from clusters.kafka.records import Record
from clusters.producing.destination import Destination
from clusters.producing.payloads import SchemaReport
from clusters.producing.placement import GivenKey
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import listed
from tools.arguments import (
    ClusterName,
    DestinationTopic,
    Integer,
    Offset,
    PartitionNumber,
    TopicName,
    amount,
    require,
)
from tools.budget import budget_of
from tools.context import ToolContext
from tools.messages.keys import share_key_searches
from tools.messages.sending import (
    PREVIEW_NOTE,
    OutgoingRecord,
    SentResult,
    find_destination,
    prepare_record,
    provenance,
)
from tools.writes import Preview, RecordInput, topic_identity, write_tool


class MessageCopy(RecordInput):
    source_topic: TopicName
    source_partition: PartitionNumber
    source_offset: Offset
    destination_topic: DestinationTopic
    destination_cluster: ClusterName = ""
    translate_schema: bool = False
    """Register the schema in the destination's registry and rewrite its id."""
    max_value_bytes: Integer = amount(4096, ceiling=MAX_VALUE_BYTES)


class Copied(SentResult):
    source_cluster: str
    destination_cluster: str
    source_topic: str
    source_partition: int
    source_offset: int
    destination_topic: str
    message: RenderedMessage
    key_schema: SchemaReport | None = None
    value_schema: SchemaReport | None = None
    applied: bool
    written_partition: int | None = None
    written_offset: int | None = None
    provenance_headers: list[str] = []


@dataclass(frozen=True, kw_only=True)
class CopyPlan(Preview[Copied]):
    outgoing: OutgoingRecord
    translations: list[Translation]


def preview(context: ToolContext, item: MessageCopy) -> CopyPlan:
    destination, key = _key_of(context, item)
    source, target = context.here.cluster, _target(context, item)
    origin = topic_identity(source.topics.describe(item.source_topic))
    budget = budget_of(context)
    record = _source_record(context, item)
    shown = source.records.render(item.source_topic, record, item.max_value_bytes, budget)
    [message], cuts = fit_messages(budget, [shown])
    foreign = _foreign_schemas(context, item, record)
    source.records.check_copy_stays_masked(
        item.source_topic,
        record,
        target.records,
        item.destination_topic,
        lambda: {each.endpoint: each.cluster.records for each in context.usable_endpoints()},
        foreign_schema=bool(foreign),
        translated=item.translate_schema,
    )
    translated = item.translate_schema and bool(foreign)
    outgoing = prepare_record(
        context,
        target,
        destination,
        key=key,
        value=record.value,
        headers=record.headers,
        provenance_headers=_origin(source, item)
        | provenance(context, destination, "copied", "copy_message"),
        approved_partition=item.approved_partition,
        # Compressed beside the caller's own client name, its size would confirm a guess.
        may_compress=not source.records.is_masked(item.source_topic),
    )
    if outgoing.placement and outgoing.placement.substitute:
        # It has the bytes of a key that the destination holds, and so that key's schema.
        foreign = {part: tag for part, tag in foreign.items() if part != "key"}
    translations = source.schemas.translations(
        item.source_topic,
        foreign if item.translate_schema else {},
        target.schemas,
        item.destination_topic,
    )
    reports = {each.part: _report(item, each, message) for each in translations}
    untranslated = sorted(foreign.keys() - reports.keys())
    result = Copied(
        source_cluster=source.name,
        destination_cluster=target.name,
        source_topic=item.source_topic,
        source_partition=item.source_partition,
        source_offset=item.source_offset,
        destination_topic=item.destination_topic,
        message=message,
        key_schema=reports.get("key"),
        value_schema=reports.get("value"),
        applied=False,
        provenance_headers=outgoing.provenance_headers,
        warnings=[*outgoing.warnings, *_warnings(record, untranslated, translations), *cuts],
        note=PREVIEW_NOTE,
    )
    subjects = [report.subject for report in reports.values()]
    subjects += [reference.subject for each in translations for reference in each.referenced]
    summary = (
        f"Copy the record at offset {item.source_offset} of partition {item.source_partition} of "
        f"topic {item.source_topic} on cluster {source.name} to {outgoing.address}."
    )
    if subjects:
        summary += f" Register its schemas there, under {listed(subjects)}."
    digest = outgoing.fingerprint(source.id, origin, record[:-1], translated)
    conditions = {
        # Two clusters may each have a topic of this name.
        **{f"{name} (the source)": fact for name, fact in origin.items()},
        "schema ids copied to another registry unchanged": listed(untranslated) or "none",
        "subjects to register": listed(subjects) or "none",
    }
    aborted = {"aborted records that consumers will see": int(record.transaction == "aborted")}
    return CopyPlan(
        result=result,
        summary=summary,
        loss_counts=outgoing.loss_counts | aborted,
        conditions=conditions | outgoing.conditions(digest),
        fingerprint=digest,
        pins=outgoing.pins,
        outgoing=outgoing,
        translations=translations,
    )


def _target(context: ToolContext, item: MessageCopy) -> ScopedCluster:
    return context.reach(
        item.destination_cluster, write=True, topics=[item.destination_topic]
    ).cluster


def _source_record(context: ToolContext, item: MessageCopy) -> Record:
    at = (item.source_topic, item.source_partition, item.source_offset)
    read = partial(context.here.cluster.records.raw, *at, budget_of(context))
    return context.once((Record, at), read)


def _key_of(context: ToolContext, item: MessageCopy) -> tuple[Destination, GivenKey | None]:
    source, target = context.here.cluster, _target(context, item)
    require("source_topic", item.source_topic)
    require("destination_topic", item.destination_topic)
    if (source.name, item.source_topic) == (target.name, item.destination_topic):
        raise RequestError("The source and the destination are the same topic on the same cluster.")
    destination = find_destination(context, target, item.destination_topic)
    record = _source_record(context, item)
    if record.key is None:
        return destination, None
    translated = item.translate_schema and "key" in _foreign_schemas(context, item, record)
    return destination, GivenKey(
        data=record.key,
        decoded=source.records.unmasked_key(item.source_topic, record.key, record.headers),
        # Only compaction is reason enough for a copy to differ from its original.
        exact=not (destination.compacted or translated),
        translated=translated,
        masked=destination.masked or source.records.is_masked(item.source_topic),
    )


def _foreign_schemas(
    context: ToolContext, item: MessageCopy, record: Record
) -> dict[str, EncodedSchemaId]:
    source, target = context.here.cluster, _target(context, item)
    if source.id == target.id and not item.translate_schema:
        return {}
    return source.schemas.foreign_to(target.schemas, item.source_topic, record)


@write_tool(
    max_items=20,
    begin=partial(share_key_searches, _key_of),
    preview=preview,
    pin=MessageCopy.pinned,
    identity=lambda context, item: (
        item.source_topic,
        item.source_partition,
        item.source_offset,
        item.destination_cluster or context.here.cluster.name,
        item.destination_topic,
    ),
    destination=lambda item: (item.destination_cluster, item.destination_topic),
    destructive=False,
    idempotent=False,
)
def copy_message(context: ToolContext, item: MessageCopy, plan: CopyPlan) -> Copied:
    """Copy one record byte for byte to another existing topic, here or on a writable
    destination_cluster: to park a poison message or replay a dead letter. It cannot be withdrawn
    and consumers will process it: preview first. It goes to where its key is stored. Adds
    kafka-mcp-copied-* headers.
    """
    record, outcome = plan.outgoing.record, {}
    for translation in plan.translations:
        field = f"{translation.part}_schema"
        report = getattr(plan.result, field)
        try:
            schema = plan.outgoing.cluster.schemas.register(translation, report.subject)
        except ClusterError as error:
            raise RequestError(
                f"{error} The record was not copied; some of its schemas may have been registered."
            ) from None
        record = translation.relabel(record, schema)
        outcome[field] = report.model_copy(
            update={"schema_id": schema.id, "version": schema.version}
        )
    written = plan.outgoing.send(context, record)
    outcome |= {"written_partition": written.partition, "written_offset": written.offset}
    return plan.result.model_copy(update={**outcome, "applied": True, "note": ""})


def _origin(source: ScopedCluster, item: MessageCopy) -> dict[str, str]:
    return {
        "kafka-mcp-copied-from-cluster": source.name,
        "kafka-mcp-copied-from-topic": item.source_topic,
        "kafka-mcp-copied-from-partition": str(item.source_partition),
        "kafka-mcp-copied-from-offset": str(item.source_offset),
    }


def _report(item: MessageCopy, translation: Translation, message: RenderedMessage) -> SchemaReport:
    return SchemaReport(
        format=translation.schema.format,
        subject=f"{item.destination_topic}-{translation.part}",
        message_type=message.message_type if translation.part == "value" else "",
    )


def _warnings(
    record: Record, untranslated: list[str], translations: list[Translation]
) -> list[str]:
    warnings = [
        f"The {part} names a schema id that is copied unchanged, though the destination has "
        "another Schema Registry or none, so consumers there may misread it. See translate_schema."
        for part in untranslated
    ]
    if any(translation.encrypts for translation in translations):
        warnings.append(
            "The schema's rules encrypt data. The rules are copied, but not the encryption keys, "
            "without which consumers there cannot decrypt it."
        )
    if any("\N{REPLACEMENT CHARACTER}" in name for name, _ in record.headers):
        warnings.append("A header's name that is not UTF-8 is copied as it is shown.")
    if record.transaction:
        warnings.append(
            f"An {record.transaction} transaction hides the source record from read_committed "
            "consumers, but they will see the copy."
        )
    return warnings

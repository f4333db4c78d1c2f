from dataclasses import dataclass
from functools import partial
from typing import Any

from clusters.codecs.decoder import decoder_for
from clusters.codecs.framing import Tag
from clusters.codecs.rendering import MAX_VALUE_BYTES, RenderedMessage
from clusters.errors import ClusterError, NotFound, RequestError
from clusters.kafka.records import Record
from clusters.kafka.topics import describe_topic
from clusters.registry.translation import Translation
from clusters.wording import listed
from tools.arguments import Integer, amount, require
from tools.budget import budget_of
from tools.context import Access, ToolContext
from tools.messages.destination import Destination, find_destination
from tools.messages.fetching import record_at, show
from tools.messages.fitting import fit_messages
from tools.messages.mask_guard import check_stays_masked
from tools.messages.placement import GivenKey, read_key, share_key_searches
from tools.messages.sending import (
    PREVIEW_NOTE,
    Outgoing,
    SchemaReport,
    fingerprint,
    prepare,
    provenance,
    registry_of,
    written_facts,
)
from tools.writes import Preview, RecordInput, RecordResult, topic_identity, write_tool


class Copy(RecordInput):
    source_topic: str
    source_partition: Integer
    source_offset: Integer
    destination_topic: str
    destination_cluster: str = ""
    translate_schema: bool = False
    """Register the schema in the destination's registry and rewrite its id."""
    max_value_bytes: Integer = amount(4096, ceiling=MAX_VALUE_BYTES)


class Copied(RecordResult):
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

    def audit_facts(self) -> dict[str, Any]:
        return written_facts(self)


@dataclass(frozen=True, kw_only=True)
class Plan(Preview[Copied]):
    outgoing: Outgoing
    translations: list[Translation]


def preview(context: ToolContext, item: Copy) -> Plan:
    target, key = _key_of(context, item)
    source, destination = context.here, target.access
    origin = topic_identity(describe_topic(source.connection, item.source_topic))
    budget = budget_of(context)
    record = _source_record(context, item)
    shown = show(source, budget, item.source_topic, record, item.max_value_bytes)
    [message], cuts = fit_messages(budget, [shown])
    foreign = _foreign_schemas(source, destination, item, record)
    check_stays_masked(
        context,
        item.source_topic,
        destination,
        item.destination_topic,
        record,
        foreign_schema=bool(foreign),
        translated=item.translate_schema,
    )
    translated = foreign if item.translate_schema else {}
    outgoing = prepare(
        context,
        target,
        key=key,
        value=record.value,
        headers=record.headers,
        stamps=_origin(source, item) | provenance(context, destination, "copied", "copy_message"),
        approved_partition=item.approved_partition,
        # Compressed beside the caller's own client name, its size would confirm a guess.
        may_compress=source.masking.for_topic(item.source_topic) is None,
    )
    if outgoing.placement and outgoing.placement.adopted:
        # It has the bytes of a key that the destination holds, and so that key's schema.
        foreign = {part: tag for part, tag in foreign.items() if part != "key"}
    translations = _translations(source, destination, item, foreign)
    reports = {each.part: _report(item, each, message) for each in translations}
    untranslated = sorted(foreign.keys() - reports.keys())
    result = Copied(
        source_cluster=source.cluster.name,
        destination_cluster=destination.cluster.name,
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
        f"topic {item.source_topic} on cluster {source.cluster.name} to {outgoing.address}."
    )
    if subjects:
        summary += f" Register its schemas there, under {listed(subjects)}."
    digest = fingerprint(target, source.cluster.id, origin, record[:-1], bool(translated))
    conditions = {
        # Two clusters may each have a topic of this name.
        **{f"{name} (the source)": fact for name, fact in origin.items()},
        "schema ids copied to another registry unchanged": listed(untranslated) or "none",
        "subjects to register": listed(subjects) or "none",
    }
    aborted = {"aborted records that consumers will see": int(record.transaction == "aborted")}
    return Plan(
        result=result,
        summary=summary,
        loss_counts=outgoing.loss_counts | aborted,
        conditions=conditions | outgoing.conditions(digest),
        fingerprint=digest,
        pins=outgoing.pins,
        outgoing=outgoing,
        translations=translations,
    )


def _source_record(context: ToolContext, item: Copy) -> Record:
    at = (item.source_topic, item.source_partition, item.source_offset)
    return context.once((Record, at), partial(record_at, context.here, budget_of(context), *at))


def _key_of(context: ToolContext, item: Copy) -> tuple[Destination, GivenKey | None]:
    source, destination = context.here, context.reach(item.destination_cluster, write=True)
    require("source_topic", item.source_topic)
    require("destination_topic", item.destination_topic)
    if (source.cluster.name, item.source_topic) == (
        destination.cluster.name,
        item.destination_topic,
    ):
        raise RequestError("The source and the destination are the same topic on the same cluster.")
    target = find_destination(context, destination, item.destination_topic)
    record = _source_record(context, item)
    if record.key is None:
        return target, None
    translated = item.translate_schema and "key" in _foreign_schemas(
        source, destination, item, record
    )
    return target, GivenKey(
        data=record.key,
        decoded=read_key(source, item.source_topic, record.key, record.headers),
        # Only compaction is reason enough for a copy to differ from its original.
        exact=not (target.compacted or translated),
        translated=translated,
        masked=target.masked or source.masking.for_topic(item.source_topic) is not None,
    )


@write_tool(
    max_items=20,
    begin=partial(share_key_searches, _key_of),
    preview=preview,
    pin=Copy.pinned,
    identity=lambda context, item: (
        item.source_topic,
        item.source_partition,
        item.source_offset,
        item.destination_cluster or context.here.cluster.name,
        item.destination_topic,
    ),
    destination=lambda item: item.destination_cluster,
    destructive=False,
    idempotent=False,
)
def copy_message(context: ToolContext, item: Copy, plan: Plan) -> Copied:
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
            registry = registry_of(plan.outgoing.destination.access)
            schema = translation.register(registry, report.subject)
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


def _origin(source: Access, item: Copy) -> dict[str, str]:
    return {
        "kafka-mcp-copied-from-cluster": source.cluster.name,
        "kafka-mcp-copied-from-topic": item.source_topic,
        "kafka-mcp-copied-from-partition": str(item.source_partition),
        "kafka-mcp-copied-from-offset": str(item.source_offset),
    }


def _foreign_schemas(
    source: Access, destination: Access, item: Copy, record: Record
) -> dict[str, Tag]:
    """The parts that name a schema which the destination's registry knows nothing of."""
    ours, theirs = source.decoding.registry, destination.decoding.registry
    if ours and theirs and ours.addresses == theirs.addresses:
        return {}
    if source.cluster.id == destination.cluster.id and not item.translate_schema:
        return {}
    decoder = decoder_for(source.decoding, source.masking, item.source_topic)
    tags = {
        "key": decoder.unmasked_keys.tag(record.key, record.headers),
        "value": decoder.unmasked_values.tag(record.value, record.headers),
    }
    # A key that is a binary number also begins with a zero byte, and must keep the next four.
    key = decoder.unmasked_keys.decode(record.key, record.headers)
    if ours and key.error and not key.registry_unreachable:
        del tags["key"]
    return {part: tag for part, tag in tags.items() if tag}


def _translations(
    source: Access, destination: Access, item: Copy, foreign: dict[str, Tag]
) -> list[Translation]:
    if not (item.translate_schema and foreign):
        return []
    registry = registry_of(source)
    registry_of(destination).check()
    translations = []
    for part, tag in foreign.items():
        try:
            schema = registry.by_id(tag.schema, f"{item.source_topic}-{part}")
        except NotFound:
            # Without the id, which may be four bytes of a masked value.
            raise RequestError(
                f"The source's registry does not have the {part}'s schema."
            ) from None
        translations.append(Translation(part, tag, schema, registry.referenced_by(schema)))
    return translations


def _report(item: Copy, translation: Translation, message: RenderedMessage) -> SchemaReport:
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

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from clusters.codecs.decoded import Unfit
from clusters.codecs.decoder import decoder_for
from clusters.codecs.encoding import Written, encode_by_rule, encode_by_schema
from clusters.codecs.plain import given_base64
from clusters.errors import ClusterError
from clusters.kafka.records import Record
from tools.context import Access, ToolContext
from tools.errors import QuotingError, ToolError
from tools.messages.get_schema import SchemaAddress, find_schema
from tools.messages.rendering import MAX_VALUE_BYTES, RenderedMessage, render
from tools.messages.sending import (
    Outgoing,
    SchemaReport,
    destination_topic,
    fingerprint,
    prepare,
    provenance,
    registry_of,
    written_facts,
)
from tools.shapes import Integer, amount, require
from tools.writes import Preview, RecordInput, RecordResult, write_tool


class SchemaChoice(SchemaAddress):
    message_type: str = ""


class NewMessage(RecordInput):
    topic: str
    value: str | None = None
    """Text; JSON text for a schema or a structured topic format."""
    tombstone: bool = False
    """A null value, instead of `value`."""
    key: str = ""
    headers: dict[str, str] = {}
    partition: Integer | None = None
    """Omit to place by key, as Java clients do."""
    encoding: str = "utf8"
    """utf8, or base64 for the final bytes of key and value."""
    value_schema: SchemaChoice | None = None
    """{} means the latest <topic>-value."""
    key_schema: SchemaChoice | None = None
    destination_cluster: str = ""
    max_value_bytes: Integer = amount(4096, ceiling=MAX_VALUE_BYTES)


class Produced(RecordResult):
    destination_cluster: str
    topic: str
    message: RenderedMessage
    value_encoding: SchemaReport | None = None
    key_encoding: SchemaReport | None = None
    applied: bool
    written_partition: int
    written_offset: int
    provenance_headers: list[str] = []

    def audit_facts(self) -> dict[str, Any]:
        return written_facts(self)


@dataclass(frozen=True, kw_only=True)
class Plan(Preview[Produced]):
    outgoing: Outgoing


@dataclass(frozen=True)
class _Part:
    data: bytes | None
    report: SchemaReport | None = None
    warnings: tuple[str, ...] = ()


def preview(context: ToolContext, item: NewMessage) -> Plan:
    _check_arguments(item)
    destination = context.reach(item.destination_cluster, write=True)
    topic = destination_topic(destination, item.topic)
    key = _encode(destination, item, "key", item.key or None, item.key_schema)
    value = _encode(destination, item, "value", item.value, item.value_schema)
    headers = [(name, text.encode()) for name, text in sorted(item.headers.items())]
    outgoing = prepare(
        destination,
        topic,
        key=key.data,
        value=value.data,
        headers=headers,
        stamps=provenance(context, destination, "produced", "produce_message"),
        partition=item.partition,
    )
    warnings = [*key.warnings, *value.warnings, *outgoing.warnings]
    if item.partition is not None:
        warnings.append("An explicit partition can break the ordering of records with this key.")
    result = Produced(
        destination_cluster=destination.cluster,
        topic=item.topic,
        message=_echo(destination, item, outgoing.record),
        value_encoding=value.report,
        key_encoding=key.report,
        applied=False,
        written_partition=0,
        written_offset=0,
        provenance_headers=outgoing.provenance_headers,
        warnings=warnings,
        note="A written record cannot be withdrawn, and consumers will process it.",
    )
    what = "a tombstone" if value.data is None else f"one {len(value.data):,}-byte value"
    summary = f"Write {what} to topic {item.topic} on cluster {destination.cluster}."
    return Plan(
        result=result,
        summary=summary,
        stakes=outgoing.stakes,
        conditions=outgoing.conditions,
        fingerprint=fingerprint(destination, topic, key.data, value.data, headers, item.partition),
        outgoing=outgoing,
    )


@write_tool(
    max_items=20,
    preview=preview,
    identity=None,
    destination=lambda item: item.destination_cluster,
    destructive=False,
    idempotent=False,
)
def produce_message(context: ToolContext, item: NewMessage, plan: Plan) -> Produced:
    """Write a new record to an existing topic, here or on a writable destination_cluster. It
    cannot be withdrawn and consumers will process it: preview first. If the topic's records show
    a schema_id, read get_schema and pass value_schema, because plain JSON would break consumers.
    Adds kafka-mcp-produced-* headers. To repeat an existing record use copy_message.
    """
    written = plan.outgoing.send()
    outcome = {
        "message": _echo(plan.outgoing.destination, item, written),
        "applied": True,
        "written_partition": written.partition,
        "written_offset": written.offset,
        "note": "",
    }
    return plan.result.model_copy(update=outcome)


def _check_arguments(item: NewMessage) -> None:
    require("topic", item.topic)
    if item.tombstone == (item.value is not None):
        raise ToolError("Give either value or tombstone=true, and not both.")
    if item.encoding not in ("", "utf8", "base64"):
        raise ToolError("encoding must be utf8 or base64.")
    if item.encoding == "base64" and (item.value_schema or item.key_schema):
        raise ToolError("With encoding base64 the bytes are final, so no schema can be applied.")
    if item.key_schema and not item.key:
        raise ToolError("key_schema needs a key.")
    if item.value_schema and item.tombstone:
        raise ToolError("A tombstone has no value, so it takes no value_schema.")
    if any("\0" in name for name in item.headers):
        raise ToolError("A header's name must not hold a NUL character.")


def _encode(
    destination: Access, item: NewMessage, part: str, text: str | None, choice: SchemaChoice | None
) -> _Part:
    if text is None:
        return _Part(None)
    subject, rule = f"{item.topic}-{part}", destination.decoding.rule_for(item.topic, part)
    try:
        if item.encoding == "base64":
            return _Part(given_base64(text))
        if choice:
            return _reported(_by_schema(destination, choice, subject, text))
        if rule:
            return _reported(encode_by_rule(rule, text))
    except Unfit as error:
        raise QuotingError(f"The {part} cannot be encoded", str(error)) from None
    return _Part(text.encode(), warnings=_schema_reminder(destination, subject, part))


def _by_schema(destination: Access, choice: SchemaChoice, subject: str, text: str) -> Written:
    registry = registry_of(destination)
    subject = choice.subject or subject
    schema = find_schema(registry, subject, choice.version, choice.id)
    return encode_by_schema(registry, schema, choice.message_type, text, subject)


def _reported(written: Written) -> _Part:
    encoded, codec, schema = written
    report = SchemaReport(format=codec.format, message_type=codec.message_type)
    if schema:
        place = {"schema_id": schema.id, "subject": schema.subject, "version": schema.version}
        report = report.model_copy(update=place)
    return _Part(encoded.data, report, encoded.warnings)


def _schema_reminder(destination: Access, subject: str, part: str) -> tuple[str, ...]:
    if destination.decoding.registry:
        with suppress(ClusterError):
            registry_of(destination).versions(subject)
            return (
                f"The registry has the subject {subject}, but this {part} is plain text, which "
                f"consumers that expect the schema cannot read. To use it, pass {part}_schema.",
            )
    return ()


def _echo(destination: Access, item: NewMessage, record: Record) -> RenderedMessage:
    decoder = decoder_for(destination.decoding, destination.masking.without_hashes(), item.topic)
    return render(decoder.decode(record), item.max_value_bytes)

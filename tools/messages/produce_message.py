from dataclasses import dataclass
from functools import partial

from clusters.codecs.decoded import Unencodable
from clusters.codecs.masks.repeats import PLACEHOLDER
from clusters.codecs.plain import parse_base64
from clusters.codecs.rendering import MAX_VALUE_BYTES, RenderedMessage, rendered_fields
from clusters.errors import QuotingError, RequestError
from clusters.kafka.records import Headers, Record
from clusters.producing.destination import Destination
from clusters.producing.payloads import Payload, SchemaReport
from clusters.producing.placement import GivenKey
from clusters.scoped.cluster import ScopedCluster
from tools.arguments import ClusterName, Integer, PartitionNumber, TopicName, amount, require
from tools.context import ToolContext
from tools.messages.get_schema import SchemaAddress
from tools.messages.headers import GivenHeader, encode_headers
from tools.messages.keys import share_key_searches
from tools.messages.sending import (
    PREVIEW_NOTE,
    OutgoingRecord,
    SentResult,
    find_destination,
    prepare_record,
    provenance,
)
from tools.writes import Preview, RecordInput, write_tool

# What a mask leaves in place of what it hides.


class SchemaChoice(SchemaAddress):
    message_type: str = ""


class NewMessage(RecordInput):
    topic: TopicName
    value: str | None = None
    """Text; JSON text for a schema or a structured topic format."""
    tombstone: bool = False
    """A null value, instead of `value`."""
    key: str = ""
    headers: dict[str, str] = {}
    header_list: list[GivenHeader] = []
    """As get_message gives it; keeps binary headers."""
    partition: PartitionNumber | None = None
    """Omit to go where the key is stored."""
    encoding: str = "utf8"
    """utf8, or base64 for the final bytes of key and value."""
    value_schema: SchemaChoice | None = None
    """{} means the latest <topic>-value."""
    key_schema: SchemaChoice | None = None
    destination_cluster: ClusterName = ""
    max_value_bytes: Integer = amount(4096, ceiling=MAX_VALUE_BYTES)


class EchoedMessage(RenderedMessage):
    """It has an offset and a time only once it is written."""

    partition: int | None = None  # type: ignore[assignment]
    offset: int | None = None  # type: ignore[assignment]
    timestamp: str | None = None


class Produced(SentResult):
    destination_cluster: str
    topic: str
    message: EchoedMessage
    value_encoding: SchemaReport | None = None
    key_encoding: SchemaReport | None = None
    applied: bool
    written_partition: int | None = None
    written_offset: int | None = None
    provenance_headers: list[str] = []


@dataclass(frozen=True, kw_only=True)
class ProducePlan(Preview[Produced]):
    outgoing: OutgoingRecord


def preview(context: ToolContext, item: NewMessage) -> ProducePlan:
    destination, given_key, cluster, headers, key = _key_and_headers(context, item)
    value = _encode(cluster, item, "value")
    cluster.schemas.check_ids(item.topic, Record(0, 0, 0, key.data, value.data, headers))
    outgoing = prepare_record(
        context,
        cluster,
        destination,
        key=given_key,
        value=value.data,
        headers=headers,
        provenance_headers=provenance(context, destination, "produced", "produce_message"),
        approved_partition=item.approved_partition,
        partition=item.partition,
    )
    place = {"partition": outgoing.partition, "offset": None, "timestamp": None}
    message = _echo(cluster, item, outgoing.record).model_copy(update=place)
    if outgoing.record.key != key.data:
        key = key._replace(report=_stored_key_report(message), warnings=())
    warnings = [*key.warnings, *value.warnings, *outgoing.warnings]
    if item.partition is not None:
        warnings.append("An explicit partition can break the ordering of records with this key.")
    result = Produced(
        destination_cluster=cluster.name,
        topic=item.topic,
        message=message,
        value_encoding=value.report,
        key_encoding=key.report,
        applied=False,
        provenance_headers=outgoing.provenance_headers,
        warnings=warnings,
        note=PREVIEW_NOTE,
    )
    what = "a tombstone" if value.data is None else f"one {len(value.data):,}-byte value"
    digest = outgoing.fingerprint(key.data, value.data, headers, item.partition)
    encodings = {"encoding of the key": key.encoding, "encoding of the value": value.encoding}
    return ProducePlan(
        result=result,
        summary=f"Write {what} to {outgoing.address}.",
        loss_counts=outgoing.loss_counts,
        conditions=encodings | outgoing.conditions(digest),
        fingerprint=digest,
        pins=outgoing.pins,
        outgoing=outgoing,
    )


def _key_and_headers(
    context: ToolContext, item: NewMessage
) -> tuple[Destination, GivenKey | None, ScopedCluster, Headers, Payload]:
    _check_arguments(item)
    cluster = context.reach(item.destination_cluster, write=True, topics=[item.topic]).cluster
    destination = find_destination(context, cluster, item.topic)
    # What is sent may have been read from any topic, such as the dead letters of this one.
    if context.here.cluster.records.has_masks or cluster.records.has_masks or destination.state:
        _refuse_placeholders(item)
    headers = encode_headers(cluster, item.topic, item.headers, item.header_list)
    key, given, choice = _encode(cluster, item, "key"), None, item.key_schema
    if key.data is not None:
        given = GivenKey(
            data=key.data,
            decoded=cluster.records.unmasked_key(item.topic, key.data, headers),
            text=item.key,
            exact=item.encoding == "base64" or bool(choice and (choice.id or choice.version)),
            masked=destination.masked,
        )
    return destination, given, cluster, headers, key


@write_tool(
    max_items=20,
    begin=partial(share_key_searches, lambda context, item: _key_and_headers(context, item)[:2]),
    preview=preview,
    pin=NewMessage.pinned,
    identity=None,
    destination=lambda item: (item.destination_cluster, item.topic),
    destructive=False,
    idempotent=False,
)
def produce_message(context: ToolContext, item: NewMessage, plan: ProducePlan) -> Produced:
    """Write a new record to an existing topic, here or on a writable destination_cluster. It
    cannot be withdrawn and consumers will process it: preview first. If the topic's records show
    a schema_id, read get_schema and pass value_schema, because plain JSON would break consumers.
    Adds kafka-mcp-produced-* headers. To repeat an existing record use copy_message.
    """
    outgoing = plan.outgoing
    written = outgoing.send(context, outgoing.record)
    message = _echo(outgoing.cluster, item, written)
    outcome = {
        "message": message,
        "applied": True,
        "written_partition": written.partition,
        "written_offset": written.offset,
        "note": "",
    }
    if written.key != outgoing.record.key:
        outcome["key_encoding"] = _stored_key_report(message)
    return plan.result.model_copy(update=outcome)


def _check_arguments(item: NewMessage) -> None:
    require("topic", item.topic)
    if item.tombstone == (item.value is not None):
        raise RequestError("Give either value or tombstone=true, and not both.")
    if item.encoding not in ("", "utf8", "base64"):
        raise RequestError("encoding must be utf8 or base64.")
    if item.encoding == "base64" and (item.value_schema or item.key_schema):
        raise RequestError("With encoding base64 the bytes are final, so no schema can be applied.")
    if item.key_schema and not item.key:
        raise RequestError("key_schema needs a key.")
    if item.value_schema and item.tombstone:
        raise RequestError("A tombstone has no value, so it takes no value_schema.")


def _refuse_placeholders(item: NewMessage) -> None:
    in_list = (header.value for header in item.header_list)
    texts = (item.key, item.value, *item.headers.values(), *in_list)
    if any(PLACEHOLDER.search(text) for text in texts if text):
        raise RequestError(
            "The message holds a mask's placeholder, which would be written in place of the real "
            "data. Use copy_message, or base64 if you mean that very text."
        )


def _encode(cluster: ScopedCluster, item: NewMessage, part: str) -> Payload:
    text, schema = (
        (item.key or None, item.key_schema) if part == "key" else (item.value, item.value_schema)
    )
    if text is None:
        return Payload(None)
    try:
        if item.encoding == "base64":
            return Payload(parse_base64(text))
        if schema is None:
            return cluster.schemas.encode_without_schema(item.topic, part, text)
        subject = schema.subject or f"{item.topic}-{part}"
        return cluster.schemas.encode(text, subject, schema.version, schema.id, schema.message_type)
    except Unencodable as error:
        raise QuotingError(f"The {part} cannot be encoded", str(error)) from None


def _stored_key_report(message: EchoedMessage) -> SchemaReport:
    return SchemaReport(format=message.key_format or "text", schema_id=message.key_schema_id)


def _echo(cluster: ScopedCluster, item: NewMessage, record: Record) -> EchoedMessage:
    decoded = cluster.records.decode_own(item.topic, record)
    return EchoedMessage(**rendered_fields(decoded, item.max_value_bytes))

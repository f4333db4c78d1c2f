"""The table of formats, and the codec for a topic format or a registered schema."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any, Literal

from clusters.codecs.decoded import Codec, CompiledSchema
from clusters.codecs.settings import FormatRule, check_topic_pattern
from clusters.registry.client import RegistryClient
from clusters.registry.schemas import BadSchema, SchemaText

MAX_SCHEMA_BYTES = 5_000_000


@dataclass(frozen=True)
class PayloadFormat:
    """Code is named as `module:name` within this package, since schema libraries load slowly."""

    name: str
    label: str
    # Makes the `Codec` of a topic format, from its `FormatRule` if it takes a schema.
    # Empty if a topic format cannot name this one.
    codec: str = ""
    # What a topic format supplies: one schema file, or .proto files and a message type.
    schema: Literal["", "file", "proto"] = ""
    # Makes a `CompiledSchema` from a registered schema's text and its references.
    registered: str = ""
    # Makes the `TaggedType` of a codec, for the masks that go by a schema's tags.
    tags: str = ""
    # Makes the `BatchDecoder` with which scans decode only the fields that they read.
    projection: str = "projection.base:record_by_record"
    # The text that is shown holds every stored byte, so an export needs no base64 copy.
    lossless: bool = False


_ROWS = (
    PayloadFormat(
        "avro",
        "Avro",
        "avro.codec:rule_codec",
        schema="file",
        registered="avro.codec:RegisteredAvroCodec",
        tags="avro.tags:tagged_type",
        projection="projection.avro:avro_decoder",
    ),
    PayloadFormat(
        "protobuf",
        "Protobuf",
        "protobuf.schema:rule_codec",
        schema="proto",
        registered="protobuf.schema:registry_schema",
        tags="protobuf.tags:tagged_type",
        projection="projection.protobuf:protobuf_decoder",
    ),
    PayloadFormat(
        "json", "JSON", "plain:JsonCodec", projection="projection.plain:json_decoder", lossless=True
    ),
    PayloadFormat(
        "json_schema",
        "JSON Schema",
        registered="json_schema:JsonSchemaCodec",
        tags="json_schema_tags:tagged_type",
        projection="projection.plain:json_schema_decoder",
    ),
    PayloadFormat("json_nan", "JSON with NaN"),
    PayloadFormat(
        "msgpack",
        "MessagePack",
        "messagepack:MsgpackCodec",
        projection="projection.messagepack:msgpack_decoder",
    ),
    PayloadFormat(
        "text", "Text", "plain:TextCodec", projection="projection.plain:text_decoder", lossless=True
    ),
    PayloadFormat(
        "binary",
        "Binary",
        "plain:BinaryCodec",
        projection="projection.plain:binary_decoder",
        lossless=True,
    ),
    PayloadFormat("int32", "32-bit integer", "plain:Int32Codec"),
    PayloadFormat("int64", "64-bit integer", "plain:Int64Codec"),
    PayloadFormat("uuid", "UUID", "plain:UuidCodec"),
    PayloadFormat("null", "Null", lossless=True),
)
FORMATS = {row.name: row for row in _ROWS}
TOPIC_FORMATS = {row.name: row for row in _ROWS if row.codec}


def load(path: str) -> Any:
    return resolve_name(f"{__package__}.{path}")


def registered_schema(
    registry: RegistryClient, id_or_guid: int | str, subject: str
) -> CompiledSchema:
    return registry.load(id_or_guid, subject, compile_schema)


@lru_cache(maxsize=512)
def compile_schema(
    format_name: str, text: str, references: tuple[SchemaText, ...] = ()
) -> CompiledSchema:
    """Each reference must come after those that it refers to. Raises `BadSchema`."""
    schema: CompiledSchema = load(FORMATS[format_name].registered)(text, references)
    return schema


@lru_cache(maxsize=256)
def codec_of_rule(rule: FormatRule) -> Codec:
    row = FORMATS[rule.format]
    codec: Codec = load(row.codec)(rule) if row.schema else load(row.codec)()
    return codec


def compile_format(
    topic: str,
    part: str,
    format_name: str,
    *,
    sources: Mapping[str, str] | None = None,
    descriptor_set: bytes = b"",
    message_type: str = "",
) -> FormatRule:
    """Check a topic format and compile its schema. Raises `ValueError`, naming the cause.

    `sources` holds one Avro schema, or .proto files by the paths with which they are imported.
    """
    check_topic_pattern(topic)
    format_name = format_name.lower()
    texts = {name: text.removeprefix("\ufeff") for name, text in (sources or {}).items()}
    if format_name not in TOPIC_FORMATS:
        raise ValueError(f"Unknown format {format_name!r}. Use one of: {', '.join(TOPIC_FORMATS)}.")
    if len(descriptor_set) + sum(map(len, texts.values())) > MAX_SCHEMA_BYTES:
        raise ValueError(f"The schema is larger than the limit of {MAX_SCHEMA_BYTES:,} bytes.")
    try:
        schema = _schema_bytes(FORMATS[format_name], texts, descriptor_set, message_type)
        rule = FormatRule(topic, part, format_name, schema, message_type)
        codec_of_rule(rule)
    except BadSchema as error:
        raise ValueError(str(error)) from None
    return rule


def _schema_bytes(
    row: PayloadFormat, sources: Mapping[str, str], descriptor_set: bytes, message_type: str
) -> bytes:
    if row.schema == "proto":
        from clusters.codecs.protobuf.compiler import compile_sources

        if not message_type:
            raise BadSchema(f"The {row.name} format needs a message type.")
        if bool(sources) == bool(descriptor_set):
            raise BadSchema(f"The {row.name} format needs either .proto files or a descriptor set.")
        return descriptor_set or compile_sources(sources).SerializeToString()
    if descriptor_set or message_type:
        raise BadSchema("Only the protobuf format takes a descriptor set or a message type.")
    if len(sources) != bool(row.schema):
        needs = "exactly one schema" if row.schema else "no schema"
        raise BadSchema(f"The {row.name} format takes {needs}.")
    return "".join(sources.values()).encode()

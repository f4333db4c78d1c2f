"""Finds the codec for a format. Schema libraries are slow to import, so each loads on first use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from clusters.codecs.decoded import BadSchema, Codec
from clusters.codecs.plain import BinaryCodec, IntegerCodec, JsonCodec, TextCodec, UuidCodec
from clusters.codecs.settings import FORMATS, FormatRule, check_topic_pattern

MAX_SCHEMA_BYTES = 5_000_000

_PLAIN = {
    codec.format: codec
    for codec in (
        JsonCodec(),
        TextCodec(),
        BinaryCodec(),
        IntegerCodec(4),
        IntegerCodec(8),
        UuidCodec(),
    )
}


@dataclass(frozen=True)
class Source:
    """A schema's text, and the name by which others refer to it."""

    name: str
    text: str


class Schema(Protocol):
    """A compiled registry schema. Only Protobuf has several message types in one."""

    @property
    def message_types(self) -> list[str] | None: ...

    def codec_at(self, data: bytes, at: int) -> tuple[Codec, int]:
        """The codec chosen by the bytes after a schema id, and the position after them."""

    def codec_named(self, message_type: str) -> tuple[Codec, bytes]:
        """A codec, and the bytes to put after the schema id to choose it."""


@dataclass(frozen=True)
class _SingleType:
    codec: Codec
    message_types = None

    def codec_at(self, data: bytes, at: int) -> tuple[Codec, int]:
        return self.codec, at

    def codec_named(self, message_type: str) -> tuple[Codec, bytes]:
        name = self.codec.message_type
        if message_type not in ("", name, name.rpartition(".")[2]):
            raise BadSchema(f"The {self.codec.format} schema has no message type {message_type}.")
        return self.codec, b""


@lru_cache(maxsize=512)
def compile_schema(format_name: str, text: str, references: tuple[Source, ...] = ()) -> Schema:
    """Each reference must come after those that it refers to. Raises `BadSchema`."""
    if format_name == "protobuf":
        from clusters.codecs.protobuf.schema import registry_schema

        return registry_schema(text, references)
    if format_name == "avro":
        from clusters.codecs.avro.codec import RegisteredAvroCodec

        return _SingleType(RegisteredAvroCodec(text, [source.text for source in references]))
    from clusters.codecs.json_schema import JsonSchemaCodec

    return _SingleType(JsonSchemaCodec(text, {source.name: source.text for source in references}))


@lru_cache(maxsize=256)
def codec_of_rule(rule: FormatRule) -> Codec:
    if rule.format == "protobuf":
        from clusters.codecs.protobuf.schema import descriptor_set_codec

        return descriptor_set_codec(rule.schema, rule.message_type)
    if rule.format == "avro":
        from clusters.codecs.avro.codec import AvroCodec

        return AvroCodec(rule.schema.decode())
    if rule.format == "msgpack":
        from clusters.codecs.messagepack import MsgpackCodec

        return MsgpackCodec()
    return _PLAIN[rule.format]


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
    if format_name not in FORMATS:
        raise ValueError(f"Unknown format {format_name!r}. Use one of: {', '.join(FORMATS)}.")
    if len(descriptor_set) + sum(map(len, texts.values())) > MAX_SCHEMA_BYTES:
        raise ValueError(f"The schema is larger than the limit of {MAX_SCHEMA_BYTES:,} bytes.")
    try:
        schema = _schema_bytes(format_name, texts, descriptor_set, message_type)
        rule = FormatRule(topic, part, format_name, schema, message_type)
        codec_of_rule(rule)
    except BadSchema as error:
        raise ValueError(str(error)) from None
    return rule


def _schema_bytes(
    format_name: str, sources: Mapping[str, str], descriptor_set: bytes, message_type: str
) -> bytes:
    if format_name == "protobuf":
        from clusters.codecs.protobuf.compiler import compile_sources

        if not message_type:
            raise BadSchema("The protobuf format needs a message type.")
        if bool(sources) == bool(descriptor_set):
            raise BadSchema("The protobuf format needs either .proto files or a descriptor set.")
        return descriptor_set or compile_sources(sources).SerializeToString()
    if descriptor_set or message_type:
        raise BadSchema("Only the protobuf format takes a descriptor set or a message type.")
    if len(sources) != (format_name == "avro"):
        needs = "exactly one schema" if format_name == "avro" else "no schema"
        raise BadSchema(f"The {format_name} format takes {needs}.")
    return "".join(sources.values()).encode()

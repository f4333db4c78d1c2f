"""From a caller's text to the bytes of a key or a value."""

from typing import NamedTuple

from clusters.codecs.decoded import Codec, Encoded, Unencodable
from clusters.codecs.formats import codec_of_rule, registered_schema
from clusters.codecs.framing import id_prefix
from clusters.codecs.settings import FormatRule
from clusters.registry.client import RegistryClient
from clusters.registry.schemas import StoredSchema


class EncodedPayload(NamedTuple):
    encoded: Encoded
    codec: Codec
    schema: StoredSchema | None = None


def encode_by_rule(rule: FormatRule, text: str) -> EncodedPayload:
    codec = codec_of_rule(rule)
    return EncodedPayload(_write(codec, text), codec)


def encode_by_schema(
    registry: RegistryClient, schema: StoredSchema, message_type: str, text: str, subject: str
) -> EncodedPayload:
    """Validated and framed. The subject says in which context the id is meant."""
    codec, indexes = registered_schema(registry, schema.id, subject).codec_named(message_type)
    body = _write(codec, text)
    return EncodedPayload(
        body._replace(data=id_prefix(schema.id) + indexes + body.data), codec, schema
    )


def _write(codec: Codec, text: str) -> Encoded:
    try:
        return codec.write(text)
    except RecursionError:
        raise Unencodable("it is nested too deeply") from None

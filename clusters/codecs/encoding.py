"""From a caller's text to the bytes of a key or a value."""

from typing import NamedTuple

from clusters.codecs.decoded import Codec, Encoded, Unfit
from clusters.codecs.formats import codec_of_rule, registered_schema
from clusters.codecs.framing import id_prefix
from clusters.codecs.settings import FormatRule
from clusters.registry.client import Registry
from clusters.registry.schemas import StoredSchema


class Written(NamedTuple):
    encoded: Encoded
    codec: Codec
    schema: StoredSchema | None = None


def encode_by_rule(rule: FormatRule, text: str) -> Written:
    codec = codec_of_rule(rule)
    return Written(_write(codec, text), codec)


def encode_by_schema(
    registry: Registry, schema: StoredSchema, message_type: str, text: str, subject: str
) -> Written:
    """Validated and framed. The subject says in which context the id is meant."""
    codec, indexes = registered_schema(registry, schema.id, subject).codec_named(message_type)
    body = _write(codec, text)
    return Written(body._replace(data=id_prefix(schema.id) + indexes + body.data), codec, schema)


def _write(codec: Codec, text: str) -> Encoded:
    try:
        return codec.write(text)
    except RecursionError:
        raise Unfit("it is nested too deeply") from None

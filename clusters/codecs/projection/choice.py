"""Which shortcut suits a format and the fields that are read."""

from contextlib import suppress
from itertools import repeat
from typing import Any

from msgspec import Raw

from clusters.codecs.decoded import Codec, Decoded
from clusters.codecs.documents import json_bytes
from clusters.codecs.projection import plain
from clusters.codecs.projection.fields import Fields, cut
from clusters.codecs.projection.shapes import Binaries
from clusters.codecs.projection.shortcuts import Shortcut, Unsuited, first_of


def key_shortcut(fields: Fields, codec: Codec | None, start: int) -> Shortcut[bytes] | None:
    """A script gets a key that has no schema as text, even if it is JSON."""
    if codec is None or codec.format == "text":
        return plain.any_text if codec else first_of(plain.any_text, plain.binary_but_not_text)
    if codec.format == "json":
        return None
    if codec.format == "json_schema":
        return plain.json_shortcut(fields, start)
    return _by_codec(fields, codec, start)


def value_shortcut(fields: Fields, codec: Codec | None, start: int) -> Shortcut[bytes] | None:
    if codec and codec.format == "text":
        return plain.text_but_not_json
    if codec and not codec.shown_as_stored:
        return _by_codec(fields, codec, start)
    as_json = plain.json_shortcut(fields, start), plain.json_with_nan_shortcut(fields, start)
    if codec:
        return first_of(*as_json)
    return first_of(as_json[0], plain.text_but_not_json, as_json[1], plain.binary_but_not_text)


def _one_by_one(fields: Fields, codec: Codec, start: int) -> Shortcut[bytes]:
    """Reads all of each document as the plain path does, with nothing around that."""

    def shortcut(payloads: list[bytes]) -> Raw:
        documents = list(map(codec.read, payloads, repeat(start)))
        if any(Decoded(codec.format, each).has_unknown_fields for each in documents):
            raise ValueError("a record has fields that the schema lacks")
        return Raw(json_bytes(list(map(cut, documents, repeat(fields)))))

    return shortcut


def _by_codec(fields: Fields, codec: Any, start: int) -> Shortcut[bytes] | None:
    """Some libraries cost time and memory to import, so each loads when first needed."""
    if codec.format == "binary":
        return Binaries.of
    one_by_one = _one_by_one(fields, codec, start)
    with suppress(Unsuited):
        if codec.format == "avro":
            from clusters.codecs.projection.avro import avro_shortcut

            return avro_shortcut(codec.type, start, fields, one_by_one)
        if codec.format == "protobuf":
            from clusters.codecs.projection.protobuf import protobuf_shortcut

            return protobuf_shortcut(codec.descriptor, start, fields)
        if codec.format == "msgpack":
            from clusters.codecs.projection.messagepack import msgpack_shortcut

            return first_of(msgpack_shortcut(codec, fields), one_by_one)
    return one_by_one

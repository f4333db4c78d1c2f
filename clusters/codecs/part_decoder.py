"""Decodes the keys or the values of one topic, with no mask."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import (
    Codec,
    CompiledSchema,
    Decoded,
    Undecodable,
)
from clusters.codecs.documents import drops_members, parse_all_exactly, parse_json_exactly
from clusters.codecs.formats import codec_of_rule, registered_schema
from clusters.codecs.framing import EncodedSchemaId, find_schema_id, schema_header
from clusters.codecs.plain import guess, json_with_nan
from clusters.codecs.settings import Decoding
from clusters.errors import ClusterError
from clusters.kafka.records import Headers
from clusters.registry.client import RegistryUnavailable, registry_for

NULL = Decoded("null", None)


class ResolvedCodec(NamedTuple):
    """How a payload is read: `codec.read(data, start)`."""

    codec: Codec
    start: int = 0
    schema_id: int | None = None
    schema_guid: str = ""


class PartDecoder:
    def __init__(self, decoding: Decoding, topic: str, part: str) -> None:
        self.rule = decoding.rule_for(topic, part)
        self.header_name = schema_header(part)
        self._allows_nan = part == "value"
        self._registry = decoding.registry
        # A number can begin like a schema id, so a scope cannot refuse a key for having any id.
        self._hides_cause = part == "key" and bool(self._registry and self._registry.hides_names)
        self._subject = f"{topic}-{part}"
        self._rule_codec = ResolvedCodec(codec_of_rule(self.rule)) if self.rule else None
        self._schemas: dict[bytes, CompiledSchema] = {}
        self._resolved: dict[tuple[bytes, bool], ResolvedCodec] = {}

    def schema_id(self, data: bytes | None, headers: Headers) -> EncodedSchemaId | None:
        return (
            None if self.rule or data is None else find_schema_id(data, headers, self.header_name)
        )

    def resolve(self, data: bytes, headers: Headers = ()) -> ResolvedCodec | None:
        """None if nothing names a format. Raises `Undecodable` or a `ClusterError`."""
        if self._rule_codec:
            return self._rule_codec
        found = find_schema_id(data, headers, self.header_name)
        if found is None:
            return None
        return self._resolved.get((found.name, found.in_header)) or self._look_up(found)

    def _look_up(self, found: EncodedSchemaId) -> ResolvedCodec:
        schema = self._schemas.get(found.name)
        if schema is None:
            if self._registry is None:
                raise Undecodable("this cluster has no Schema Registry configured")
            schema = registered_schema(registry_for(self._registry), found.schema, self._subject)
            self._schemas[found.name] = schema
        codec, end = schema.codec_at(found.data, len(found.name))
        start = 0 if found.in_header else end
        resolved = ResolvedCodec(codec, start, found.schema_id, found.schema_guid)
        if end == len(found.name):
            self._resolved[found.name, found.in_header] = resolved
        return resolved

    def codec(self, data: bytes | None, headers: Headers) -> Codec | None:
        """None if nothing names a format, or if its schema cannot be had."""
        resolved = self._resolved_or_none(data, headers)
        return resolved.codec if resolved else None

    def are_alike(self, payloads: Sequence[bytes | None], batch: Batch) -> bool:
        """Whether all have one registered schema, or else none has any fields."""
        if self.rule or batch.has_header(self.header_name):
            return False
        present = list(filter(None, payloads))
        if present and (resolved := self._resolved_or_none(present[0], ())):
            same = map(bytes.startswith, present, repeat(present[0][: resolved.start]))
            return len(present) == len(payloads) and all(same)
        return not present or bytes(map(itemgetter(0), present)).isalnum()

    def _resolved_or_none(self, data: bytes | None, headers: Headers) -> ResolvedCodec | None:
        with suppress(Undecodable, ClusterError):
            return None if data is None else self.resolve(data, headers)
        return None

    def decode(self, data: bytes | None, headers: Headers = ()) -> Decoded:
        if data is None:
            return NULL
        resolved = None
        try:
            resolved = self.resolve(data, headers)
            if resolved is None:
                guessed = guess(data)
                return (guessed.format == "text" and self._with_nan(data)) or guessed
            codec, start, schema_id, schema_guid = resolved
            try:
                document = codec.read(data, start)
            except Undecodable:
                if with_nan := codec.is_json and self._with_nan(data[start:]):
                    return replace(with_nan, schema_id=schema_id, schema_guid=schema_guid)
                raise
        except (Undecodable, ClusterError, RecursionError) as error:
            return self._failed(data, headers, resolved, error)
        stored = data[start:] if codec.is_json else None
        return Decoded(codec.format, document, stored, schema_id, schema_guid, codec.message_type)

    def documents(
        self, payloads: list[bytes], headers: list[Headers], has_schema_header: bool
    ) -> list[Any]:
        """With the stored digits of each number, and None for a payload that needs `decode`.

        A payload with a schema id as its prefix is not valid JSON, so only headers need a flag.
        """
        if self._rule_codec.codec.is_json if self._rule_codec else not has_schema_header:
            with suppress(ValueError, RecursionError):
                documents = parse_all_exactly(payloads)
                if not drops_members(b"".join(payloads), documents):
                    return documents
        return list(map(self._document, payloads, headers))

    def _document(self, data: bytes, headers: Headers) -> Any:
        try:
            resolved = self.resolve(data, headers)
            if resolved and not resolved.codec.is_json:
                document = resolved.codec.read(data, resolved.start)
                is_partial = Decoded(resolved.codec.format, document).has_unknown_fields
                return None if is_partial else document
            document = parse_json_exactly(text := data[resolved.start :] if resolved else data)
            return None if drops_members(text, document) else document
        except (ValueError, Undecodable, ClusterError, RecursionError):
            return None

    def _with_nan(self, body: bytes) -> Decoded | None:
        """Never a key, which is compared by its exact text."""
        return json_with_nan(body) if self._allows_nan else None

    def _failed(
        self, data: bytes, headers: Headers, resolved: ResolvedCodec | None, error: Exception
    ) -> Decoded:
        found = self.schema_id(data, headers)
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        as_format = f" as {resolved.codec.format}" if resolved else ""
        if found and self._hides_cause and not isinstance(error, RegistryUnavailable):
            as_format, reason = "", "that schema is missing or unusable, or the key does not fit it"
        with_schema = f" with schema {found.schema}" if found else ""
        return Decoded(
            "binary",
            data,
            schema_id=found.schema_id if found else None,
            schema_guid=found.schema_guid if found else "",
            error=f"Cannot decode{as_format}{with_schema}: {reason.rstrip('.')}.",
            registry_unreachable=isinstance(error, RegistryUnavailable),
        )

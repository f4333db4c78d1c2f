"""The one path from a record's bytes to what a caller may see of it."""

from contextlib import suppress
from itertools import starmap
from threading import Lock
from typing import Any, NamedTuple

from cachetools import TTLCache, cached
from msgspec.structs import replace

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import (
    Codec,
    CompiledSchema,
    Decoded,
    DecodedRecord,
    Header,
    Undecodable,
)
from clusters.codecs.documents import drops_members, parse_all_exactly, parse_json_exactly
from clusters.codecs.field_selection import Fields
from clusters.codecs.formats import codec_of_rule, registered_schema
from clusters.codecs.framing import EncodedSchemaId, find_schema_id, schema_header
from clusters.codecs.headers import decode_header
from clusters.codecs.masks.masker import Masker
from clusters.codecs.masks.parts import Parts
from clusters.codecs.masks.rules import Masking
from clusters.codecs.masks.state_records import (
    holds_state_records,
    is_state_record,
    is_state_topic,
    may_hold_credentials,
    without_credentials,
)
from clusters.codecs.masks.tag_masker import Payload, TagMasker
from clusters.codecs.plain import guess, json_with_nan
from clusters.codecs.settings import Decoding
from clusters.errors import ClusterError
from clusters.kafka.records import Headers, Record
from clusters.registry.client import RegistryUnavailable, registry_for

# An id never changes its meaning, unless a test registry is wiped and filled again.
SCHEMA_LIFETIME = 300

NULL = Decoded("null", None)


class ResolvedCodec(NamedTuple):
    """How a payload is read: `codec.read(data, start)`."""

    codec: Codec
    start: int = 0
    schema_id: int | None = None
    schema_guid: str = ""


class PartDecoder:
    """Decodes the keys or the values of one topic. It applies no mask."""

    def __init__(self, decoding: Decoding, topic: str, part: str) -> None:
        self.rule = decoding.rule_for(topic, part)
        self.header_name = schema_header(part)
        self._allows_nan = part == "value"
        self._registry = decoding.registry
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
        with suppress(Undecodable, ClusterError):
            if data is not None and (resolved := self.resolve(data, headers)):
                return resolved.codec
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
        with_schema = f" with schema {found.schema}" if found else ""
        return Decoded(
            "binary",
            data,
            schema_id=found.schema_id if found else None,
            schema_guid=found.schema_guid if found else "",
            error=f"Cannot decode{as_format}{with_schema}: {reason.rstrip('.')}.",
            registry_unreachable=isinstance(error, RegistryUnavailable),
        )


class TopicDecoder:
    """Decodes and masks the records of one topic. Safe to share between threads.

    What one part of a record holds can be hidden in another, so each method takes all three.
    """

    def __init__(self, decoding: Decoding, masking: Masking, topic: str) -> None:
        # For projections, which must not use them directly if `may_hide`.
        self.unmasked_keys = PartDecoder(decoding, topic, "key")
        self.unmasked_values = PartDecoder(decoding, topic, "value")
        mask = masking.for_topic(topic)
        self.masked = mask is not None
        self._masker = Masker(mask, masking.hash_key) if mask else None
        self.tags = TagMasker(mask, masking, decoding, topic) if mask and mask.tags else None
        self._masks_singly = bool(mask and (mask.keeps or mask.tags))
        self._is_state_topic = is_state_topic(topic)
        # A connector's trace can quote a record of any topic.
        self._hides_traces = bool(masking.rules)

    def key(self, data: bytes | None, headers: Headers = (), value: bytes | None = None) -> Decoded:
        if self.masked or self._is_state(data, value):
            return self._parts(data, value, headers)[0]
        return self.unmasked_keys.decode(data, headers)

    def value(self, data: bytes | None, headers: Headers = (), key: bytes | None = None) -> Decoded:
        if self.masked or self._is_state(key, data):
            return self._parts(key, data, headers)[1]
        return self.unmasked_values.decode(data, headers)

    def headers(
        self, headers: Headers, key: bytes | None = None, value: bytes | None = None
    ) -> list[Header]:
        if self.masked and headers:
            return self._parts(key, value, headers)[2]
        return list(starmap(decode_header, headers))

    def decode(self, record: Record) -> DecodedRecord:
        """Never raises: what cannot be decoded comes back as binary, with the reason."""
        partition, offset, timestamp, key, value, headers, transaction = record
        parts = self._parts(key, value, headers)
        return DecodedRecord(partition, offset, timestamp, *parts, len(value or b""), transaction)

    def may_hide(self, part: str, fields: Fields, batch: Batch) -> bool:
        """Whether anything might be hidden in these fields of a batch's keys, values or headers."""
        if self.masked or self._is_state_topic:
            return True
        return may_hold_credentials(part, fields) and holds_state_records(batch)

    def masker_for(self, batch: Batch) -> Masker | None:
        """For projections. None if it takes `decode`, as credentials, `keep` and `tags` do."""
        singly = self._masks_singly or self._is_state_topic or holds_state_records(batch)
        return None if singly else self._masker

    def payloads(self, record: Record) -> tuple[Payload, Payload]:
        """The key and the value, unmasked, for `tags`."""
        key, value, _ = self._unmasked(record.key, record.value, record.headers)
        return self._payloads(key, value, record.key, record.value, record.headers)

    def copy_stays_tagged(self, record: Record, decoding: Decoding, topic: str) -> bool:
        """Whether the fields that are hidden for their tags would have them on another topic."""
        return not self.tags or self.tags.stays_tagged(*self.payloads(record), decoding, topic)

    def masks(self, record: Record) -> bool:
        """Whether a record's stored bytes may hold more than is shown of it."""
        return self.masked or self.hides_credentials(record)

    def hides_credentials(self, record: Record) -> bool:
        if not self._is_state(record.key, record.value):
            return False
        parts = self._unmasked(record.key, record.value, record.headers)
        return without_credentials(*parts, hide_traces=self._hides_traces) != parts

    def _is_state(self, key: bytes | None, value: bytes | None) -> bool:
        return self._is_state_topic or is_state_record(key, value)

    def _parts(self, key: bytes | None, value: bytes | None, headers: Headers) -> Parts:
        parts = self._unmasked(key, value, headers)
        if self._is_state(key, value):
            parts = without_credentials(*parts, hide_traces=self._hides_traces)
        if self.tags:
            return self.tags.masked(*self._payloads(*parts[:2], key, value, headers), parts[2])
        return self._masker.masked(*parts) if self._masker else parts

    def _payloads(
        self,
        key: Decoded,
        value: Decoded,
        raw_key: bytes | None,
        raw: bytes | None,
        headers: Headers,
    ) -> tuple[Payload, Payload]:
        return (
            Payload(key, self.unmasked_keys.codec(raw_key, headers)),
            Payload(value, self.unmasked_values.codec(raw, headers)),
        )

    def _unmasked(self, key: bytes | None, value: bytes | None, headers: Headers) -> Parts:
        return (
            self.unmasked_keys.decode(key, headers),
            self.unmasked_values.decode(value, headers),
            list(starmap(decode_header, headers)),
        )


@cached(TTLCache(maxsize=256, ttl=SCHEMA_LIFETIME), lock=Lock())
def decoder_for(decoding: Decoding, masking: Masking, topic: str) -> TopicDecoder:
    return TopicDecoder(decoding, masking, topic)

"""The one path from a record's bytes to what a caller may see of it."""

from threading import Lock
from typing import Any, NamedTuple

from cachetools import TTLCache, cached
from msgspec.structs import replace

from clusters.codecs.decoded import Codec, Decoded, DecodedRecord, Header, Undecodable
from clusters.codecs.formats import Schema, codec_of_rule
from clusters.codecs.framing import Tag, find_tag, schema_header
from clusters.codecs.headers import NUMERIC_HEADERS, decode_header
from clusters.codecs.masks import Masker
from clusters.codecs.plain import guess, json_with_nan
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields
from clusters.codecs.registry import RegistryUnavailable, registry_for
from clusters.codecs.settings import Decoding
from clusters.errors import ClusterError
from clusters.kafka.records import Headers, Record
from clusters.masking import Masking

# An id never changes its meaning, unless a test registry is wiped and filled again.
SCHEMA_LIFETIME = 300

NULL = Decoded("null", None)


class Frame(NamedTuple):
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
        self._ruled = Frame(codec_of_rule(self.rule)) if self.rule else None
        self._schemas: dict[bytes, Schema] = {}
        self._frames: dict[tuple[bytes, bool], Frame] = {}

    def tag(self, data: bytes | None, headers: Headers) -> Tag | None:
        return None if self.rule or data is None else find_tag(data, headers, self.header_name)

    def frame(self, data: bytes, headers: Headers = ()) -> Frame | None:
        """None if nothing names a format. Raises `Undecodable` or a `ClusterError`."""
        if self._ruled:
            return self._ruled
        tag = find_tag(data, headers, self.header_name)
        if tag is None:
            return None
        return self._frames.get((tag.name, tag.in_header)) or self._resolve(tag)

    def _resolve(self, tag: Tag) -> Frame:
        schema = self._schemas.get(tag.name)
        if schema is None:
            if self._registry is None:
                raise Undecodable("this cluster has no Schema Registry configured")
            registry = registry_for(self._registry)
            schema = registry.compiled(tag.schema, self._subject)
            self._schemas[tag.name] = schema
        codec, end = schema.codec_at(tag.carrier, len(tag.name))
        frame = Frame(codec, 0 if tag.in_header else end, tag.schema_id, tag.schema_guid)
        if end == len(tag.name):
            self._frames[tag.name, tag.in_header] = frame
        return frame

    def decode(self, data: bytes | None, headers: Headers = ()) -> Decoded:
        if data is None:
            return NULL
        frame = None
        try:
            frame = self.frame(data, headers)
            if frame is None:
                guessed = guess(data)
                return (guessed.format == "text" and self._with_nan(data)) or guessed
            codec, start, schema_id, schema_guid = frame
            try:
                document = codec.read(data, start)
            except Undecodable:
                if mended := codec.shown_as_stored and self._with_nan(data[start:]):
                    return replace(mended, schema_id=schema_id, schema_guid=schema_guid)
                raise
        except (Undecodable, ClusterError, RecursionError) as error:
            return self._failed(data, headers, frame, error)
        stored = data[start:] if codec.shown_as_stored else None
        return Decoded(codec.format, document, stored, schema_id, schema_guid, codec.message_type)

    def _with_nan(self, body: bytes) -> Decoded | None:
        """Never a key, which is compared by its exact text."""
        return json_with_nan(body) if self._allows_nan else None

    def _failed(
        self, data: bytes, headers: Headers, frame: Frame | None, error: Exception
    ) -> Decoded:
        tag = self.tag(data, headers)
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        as_format = f" as {frame.codec.format}" if frame else ""
        with_schema = f" with schema {tag.schema}" if tag else ""
        return Decoded(
            "binary",
            data,
            schema_id=tag.schema_id if tag else None,
            schema_guid=tag.schema_guid if tag else "",
            error=f"Cannot decode{as_format}{with_schema}: {reason.rstrip('.')}.",
            registry_unreachable=isinstance(error, RegistryUnavailable),
        )


class TopicDecoder:
    """Decodes and masks the records of one topic. Safe to share between threads."""

    def __init__(self, decoding: Decoding, masking: Masking, topic: str) -> None:
        # For shortcuts that read part of a payload, which must not be taken if `masked`.
        self.unmasked_keys = PartDecoder(decoding, topic, "key")
        self.unmasked_values = PartDecoder(decoding, topic, "value")
        mask = masking.for_topic(topic)
        self.masked = mask is not None
        self.masks_key = bool(mask and mask.key)
        self._masker = Masker(mask, masking.hash_key) if mask else None

    def key(self, data: bytes | None, headers: Headers = (), value: bytes | None = None) -> Decoded:
        key = self.unmasked_keys.decode(data, headers)
        return self._masker.key(key) if self._masker else key

    def value(self, data: bytes | None, headers: Headers = (), key: bytes | None = None) -> Decoded:
        value = self.unmasked_values.decode(data, headers)
        return self._masker.value(value) if self._masker else value

    def headers(
        self, headers: Headers, key: bytes | None = None, value: bytes | None = None
    ) -> list[Header]:
        decoded = [decode_header(name, value) for name, value in headers]
        return [self._masker.header(header) for header in decoded] if self._masker else decoded

    def may_hide(self, part: str, fields: Fields, batch: Batch) -> bool:
        """Whether anything might be hidden in these fields of a batch's keys, values or headers."""
        return self.masked

    def masks(self, record: Record) -> bool:
        """Whether a record's stored bytes may hold more than is shown of it."""
        return self.masked

    def header_is_text(self, name: str) -> bool:
        """Whether a UTF-8 value of this header is shown as it is."""
        return name not in NUMERIC_HEADERS and not (
            self._masker and self._masker.hides_header(name)
        )

    def hides(self, fields: Fields) -> bool:
        """Whether a mask can change any of these members of a structured key or value."""
        return bool(self._masker and self._masker.hides_any(fields))

    def mask_documents(self, documents: list[Any]) -> list[Any]:
        """For a shortcut. Raises `ValueError` if any might have to be withheld."""
        return self._masker.documents(documents) if self._masker else documents

    def decode(self, record: Record) -> DecodedRecord:
        """Never raises: what cannot be decoded comes back as binary, with the reason."""
        partition, offset, timestamp, key, value, headers, transaction = record
        return DecodedRecord(
            partition,
            offset,
            timestamp,
            self.key(key, headers),
            self.value(value, headers),
            self.headers(headers),
            len(value or b""),
            transaction,
        )


@cached(TTLCache(maxsize=256, ttl=SCHEMA_LIFETIME), lock=Lock())
def decoder_for(decoding: Decoding, masking: Masking, topic: str) -> TopicDecoder:
    return TopicDecoder(decoding, masking, topic)

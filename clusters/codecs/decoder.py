"""The one path from a record's bytes to what a caller may see of it."""

from itertools import starmap
from threading import Lock

from cachetools import TTLCache, cached

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import Decoded, DecodedRecord, Header
from clusters.codecs.field_selection import Fields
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
from clusters.codecs.part_decoder import PartDecoder
from clusters.codecs.settings import Decoding
from clusters.kafka.records import Headers, Record

# An id never changes its meaning, unless a test registry is wiped and filled again. A subject's
# latest version does, and with it the tags that masks go by.
SCHEMA_LIFETIME = 300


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
        self._has_keep = bool(mask and mask.keeps)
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
        """For projections. None if it takes `decode`, as credentials and `keep` do."""
        if self._has_keep or self._is_state_topic or holds_state_records(batch):
            return None
        if not self.tags:
            return self._masker
        key, value = (next(filter(None, each), None) for each in (batch.keys, batch.values))
        keys, values = self.unmasked_keys, self.unmasked_values
        present = list(filter(None, batch.values))
        if not (keys.are_alike(batch.keys, batch) and values.are_alike(present, batch)):
            return None
        return self.tags.masker_for(*self.payloads(key, value, ()))

    def payloads(
        self, key: bytes | None, value: bytes | None, headers: Headers
    ) -> tuple[Payload, Payload]:
        """Unmasked, for `tags`."""
        return self._with_codecs(self._unmasked(key, value, headers), key, value, headers)

    def copy_stays_tagged(self, record: Record, decoding: Decoding, topic: str) -> bool:
        """Whether the fields that are hidden for their tags would have them on another topic."""
        if not self.tags:
            return True
        key, value = self.payloads(record.key, record.value, record.headers)
        return self.tags.stays_tagged(key, value, decoding, topic)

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
            return self.tags.masked(*self._with_codecs(parts, key, value, headers), parts[2])
        return self._masker.masked(*parts) if self._masker else parts

    def _with_codecs(
        self, parts: Parts, key: bytes | None, value: bytes | None, headers: Headers
    ) -> tuple[Payload, Payload]:
        return (
            Payload(parts[0], self.unmasked_keys.codec(key, headers)),
            Payload(parts[1], self.unmasked_values.codec(value, headers)),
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

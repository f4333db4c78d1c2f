"""Recognizes keys in the several ways in which producers may have serialized them."""

from base64 import b64decode
from collections.abc import Hashable, Sequence, Set
from contextlib import suppress
from typing import Any, NamedTuple

from clusters.codecs.decoded import Decoded
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.documents import OPENS_JSON, json_bytes, parse_json_exactly
from clusters.codecs.framing import EncodedSchemaId
from clusters.codecs.part_decoder import PartDecoder
from clusters.codecs.plain import guess
from clusters.kafka.records import Headers

# Each costs a request to the registry, and a binary number can look like any schema's id.
MAX_KEY_SCHEMAS = 32
_NONE: Set[int] = frozenset()


class LookupKey(NamedTuple):
    # None if the key's bytes in this topic are not known yet.
    data: bytes | None
    decoded: Decoded
    # What a caller typed, which lacks the fields that a newer schema fills in with defaults.
    text: str = ""


class KeyMatcher:
    """Matches the same bytes, and the same document in another schema, spacing or field order.

    A stored key is decoded once and then looked up, so many keys cost little more than one.
    """

    def __init__(self, decoder: TopicDecoder, keys: Sequence[LookupKey]) -> None:
        self.keys = keys
        # Whether some stored key could not be compared, because its schema was unavailable.
        self.missed_some = False
        self._decoder: PartDecoder = decoder.unmasked_keys
        self._schemas: set[bytes] = set()
        # Each of these leads to indexes in `keys`.
        self._by_bytes: dict[bytes | None, set[int]] = {}
        self._by_text: dict[bytes, set[int]] = {}
        self._by_document: dict[Hashable, list[tuple[int, Decoded]]] = {}
        for index, (data, decoded, text) in enumerate(keys):
            self._by_bytes.setdefault(data, set()).add(index)
            for form in [decoded, guess(text.encode())] if text else [decoded]:
                if form.format != "binary":
                    self._add(index, form, masked=decoder.masked)

    def matches(self, data: bytes, headers: Headers) -> Set[int]:
        """The indexes of the keys that this stored key is."""
        return self._by_bytes.get(data, _NONE) | self._in_other_bytes(data, headers)

    def _add(self, index: int, form: Decoded, *, masked: bool) -> None:
        for text in _as_text(form):
            self._by_text.setdefault(text.encode(), set()).add(index)
            # A mask withholds binary keys.
            if not masked and (binary := _binary_shown_as(text)):
                self._by_text.setdefault(binary, set()).add(index)
        canonical = _canonical(form.document) if form.structured else form.text()
        self._by_document.setdefault(canonical, []).append((index, form))

    def _in_other_bytes(self, data: bytes, headers: Headers) -> Set[int]:
        tag = self._decoder.schema_id(data, headers)
        if not (tag or self._decoder.rule or OPENS_JSON.match(data)):
            return self._by_text.get(data, _NONE)
        if not self._by_document or (tag and not self._may_look_up(tag)):
            return _NONE
        stored = self._decoder.decode(data, headers)
        self.missed_some |= stored.registry_unreachable
        if not stored.structured:
            return self._by_text.get(data, _NONE)
        texts = () if isinstance(stored.document, dict | list) else _as_text(stored)
        return {
            index
            for canonical in (_canonical(stored.document), *texts)
            for index, form in self._by_document.get(canonical, ())
            if _is_same_type(self.keys[index].decoded, stored) and _is_same(form, stored)
        }

    def _may_look_up(self, tag: EncodedSchemaId) -> bool:
        if len(self._schemas) < MAX_KEY_SCHEMAS:
            self._schemas.add(tag.name)
        self.missed_some |= tag.name not in self._schemas
        return tag.name in self._schemas


def _binary_shown_as(text: str) -> bytes | None:
    with suppress(ValueError):
        data = b64decode(text, validate=True)
        # One that begins like a schema id and does not decode is shown as binary too.
        if data.startswith(b"\0") or guess(data).format == "binary":
            return data
    return None


def _as_text(key: Decoded) -> set[str]:
    """As it is shown, and a string also without its quotes."""
    return {key.text(), key.document} if isinstance(key.document, str) else {key.text()}


def _is_same_type(one: Decoded, other: Decoded) -> bool:
    return not (one.message_type and other.message_type) or one.message_type == other.message_type


def _is_same(form: Decoded, stored: Decoded) -> bool:
    """Tells apart long decimals that round to one float, and so share a canonical form."""
    return not form.structured or _equal(
        parse_json_exactly(form.json()), parse_json_exactly(stored.json())
    )


def _canonical(document: Any) -> Hashable:
    """The same for equal documents, and never a `str`."""
    if isinstance(document, dict):
        fields = (
            (name, _canonical(value)) for name, value in document.items() if value is not None
        )
        return frozenset(fields)
    return tuple(map(_canonical, document)) if isinstance(document, list) else json_bytes(document)


def _equal(one: Any, other: Any) -> bool:
    """A null field equals an absent one, since a schema usually grows by optional fields."""
    if isinstance(one, dict) and isinstance(other, dict):
        names = one.keys() | other.keys()
        return all(map(_equal, map(one.get, names), map(other.get, names)))
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    if type(one) is type(other):
        return bool(one == other)
    return json_bytes(one) == json_bytes(other)

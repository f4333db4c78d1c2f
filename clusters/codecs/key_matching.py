"""Recognizes one key in the several ways in which producers may have serialized it."""

from base64 import b64decode
from contextlib import suppress
from typing import Any

from clusters.codecs.decoded import Decoded
from clusters.codecs.decoder import PartDecoder, TopicDecoder
from clusters.codecs.documents import OPENS_JSON, json_bytes, parse_json_exactly
from clusters.codecs.framing import Tag
from clusters.codecs.plain import guess
from clusters.kafka.records import Headers

# Each costs a request to the registry, and a binary number can look like any schema's id.
MAX_KEY_SCHEMAS = 32


class KeyMatcher:
    """Matches the same bytes, and the same document in another schema, spacing or field order.

    `data` is None if the key's bytes in this topic are not known yet. `text` is what a caller
    typed, which lacks the fields that a newer schema has filled in with their defaults.
    """

    def __init__(
        self, decoder: TopicDecoder, data: bytes | None, decoded: Decoded, text: str = ""
    ) -> None:
        self.data = data
        # Whether some stored key could not be compared, for want of its schema.
        self.missed_some = False
        self._keys: PartDecoder = decoder.unmasked_keys
        self._type = decoded.message_type
        forms = [decoded, guess(text.encode())] if text else [decoded]
        self._forms = [form for form in forms if form.format != "binary"]
        texts = {text for form in self._forms for text in _as_text(form)}
        # The keys without fields that are shown so. A mask withholds binary ones.
        self._plain = {text.encode() for text in texts}
        if not decoder.masked:
            self._plain.update(filter(None, map(_binary_shown_as, texts)))
        self._schemas: set[bytes] = set()

    def matches(self, data: bytes, headers: Headers) -> bool:
        if data == self.data:
            return True
        tag = self._keys.tag(data, headers)
        if not (tag or self._keys.rule or OPENS_JSON.match(data)):
            return data in self._plain
        if not self._forms or (tag and not self._may_look_up(tag)):
            return False
        stored = self._keys.decode(data, headers)
        self.missed_some |= stored.registry_unreachable
        if not stored.structured:
            return data in self._plain
        if self._type and stored.message_type and self._type != stored.message_type:
            return False
        return any(_is_same(form, stored) for form in self._forms)

    def _may_look_up(self, tag: Tag) -> bool:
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


def _is_same(form: Decoded, stored: Decoded) -> bool:
    if not form.structured:
        return not isinstance(stored.document, dict | list) and form.text() in _as_text(stored)
    # The second comparison is slower, and tells apart long decimals that round to the same float.
    return _equal(form.document, stored.document) and _equal(
        parse_json_exactly(form.json()), parse_json_exactly(stored.json())
    )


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

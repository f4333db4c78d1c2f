"""Applies a topic's mask to a decoded record.

First the key, the headers and the fields that the rules name are hidden. Then so is whatever the
rest of the record repeats of them, or quotes under a masked field's name.
"""

import re
from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import chain
from operator import itemgetter
from typing import Any

from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.documents import json_bytes
from clusters.codecs.embedded import has_control, may_embed, scalar_text
from clusters.codecs.mask_columns import masked_column
from clusters.codecs.mask_fields import FieldMasker
from clusters.codecs.mask_parts import (
    OWN_HEADERS,
    Hidden,
    Parts,
    TextMasker,
    exact_document,
    with_document,
    withheld,
)
from clusters.codecs.mask_paths import Paths, fold
from clusters.codecs.quoted_fields import QuotedFields
from clusters.codecs.repeats import REDACTED, Hide, redact
from clusters.kafka.records import Headers
from clusters.masking import TopicMask

__all__ = ["REDACTED", "Masker", "PartlyMasked"]

# A record's key, its value's document and its headers, with repeats still in them, and a function
# from a piece of those to the JSON that is shown of it, or None if that takes the whole record.
PartlyMasked = tuple[Decoded, Any, list[Header], Callable[[Any], bytes | None]]

_OPENS_JSON = re.compile(r"\ufeff?[ \t\r\n]*[{\[]")


class Masker:
    def __init__(self, mask: TopicMask, hash_key: bytes) -> None:
        self._keyed = blake2b(key=blake2b(hash_key).digest(), digest_size=12)
        # Redact first, so that the hash of an object says nothing about a redacted member.
        actions: dict[str, Hide] = {"redact": redact, "hash": self._hash}
        self._fields = [
            (Paths(paths), hide)
            for action, hide in actions.items()
            if (paths := [path for path in mask.fields if mask.fields[path] == action])
        ]
        self._headers = {
            fold(name): actions[action]
            for name, action in sorted(mask.headers.items(), key=lambda pair: pair[1] == "redact")
        }
        self._key = actions[mask.key] if mask.key else None
        self._quoted = QuotedFields([path for paths, _ in self._fields for path in paths.paths])

    def masked(self, key: Decoded, value: Decoded, headers: list[Header]) -> Parts:
        hidden = Hidden()
        value = self._masked_value(value, hidden)
        key = self._masked_key(key, hidden)
        headers = [self._masked_header(header, hidden) for header in headers]
        return self._text_masker(hidden).masked(key, value, headers)

    def masked_fields(
        self, keys: list[Decoded], documents: list[Any], headers: list[list[Header]]
    ) -> Iterator[PartlyMasked]:
        """The first step alone, for many objects or arrays. Raises `RecursionError`."""
        records = [Hidden() for _ in documents]
        for paths, hide in self._fields:
            documents = masked_column(documents, records, paths.value, hide)
        for key, document, own, hidden in zip(keys, documents, headers, records, strict=True):
            yield (
                self._masked_key(key, hidden),
                document,
                own and [self._masked_header(header, hidden) for header in own],
                self._text_masker(hidden).json,
            )

    def finds_nothing_in(self, keys: list[bytes | None], headers: list[Headers]) -> bool:
        """Whether no masked value can come from these headers, or these keys if they are text."""
        pairs = list(chain.from_iterable(headers))
        names = set(map(itemgetter(0), pairs))
        if self._key or not self._headers.keys().isdisjoint(map(fold, names)):
            return False
        if any(paths.text.member(name).near for paths, _ in self._fields for name in names):
            return False
        payloads = set(filter(None, chain(keys, map(itemgetter(1), pairs))))
        joined = b"".join(payloads).decode("latin-1")
        is_text = joined.isascii() and joined.isprintable()
        return is_text and not any(map(may_embed, map(bytes.decode, payloads)))

    def _text_masker(self, hidden: Hidden) -> TextMasker:
        if hidden.holders and len(self._fields) > 1:
            # They were gone before the paths to hash could be looked for in them.
            hidden.hide_unread(hidden.holders)
        return TextMasker(hidden, self._quoted)

    def _masked_value(self, value: Decoded, hidden: Hidden) -> Decoded:
        if value.format == "binary":
            return self._withheld(value, hidden)
        if not self._fields or value.format == "null" or value.document == "":
            return value
        if not isinstance(value.document, dict | list):
            # Text may be a document that was cut short, or quoted once too often.
            return self._withheld(value, hidden)
        shown = self._without_fields(value, hidden, "value")
        if value.has_unknown_fields and not (hidden.values or hidden.unread):
            # Read as another type, a masked field may be here under any name.
            return self._withheld(value, hidden)
        return shown

    def _masked_key(self, key: Decoded, hidden: Hidden) -> Decoded:
        if key.format == "null":
            return key
        if key.structured and self._fields:
            key = self._without_fields(key, hidden, "key")
        if self._key and not key.error:
            return Decoded("text", hidden.hide(key.document, self._key))
        if key.format == "binary":
            return self._withheld(key, hidden)
        text = key.document
        if key.structured or not self._fields or not (may_embed(text) or has_control(text)):
            return key
        # JSON that was cut short, or a binary format whose bytes happen to be UTF-8.
        if _OPENS_JSON.match(text) or (len(text) > 4 and has_control(text)):
            return self._withheld(key, hidden)
        return self._without_fields(key, hidden, "text")

    def _masked_header(self, header: Header, hidden: Hidden) -> Header:
        name, value, _ = header
        if hide := self._headers.get(fold(name)):
            return Header(name, hidden.hide(value, hide), "utf8")
        if value is None or name.startswith(OWN_HEADERS):
            return header
        text = scalar_text(value)
        try:
            for paths, hide in self._fields:
                text = FieldMasker(hidden, hide).masked(text, paths.text.member(name))
        except RecursionError:
            text = hidden.hide_unread(value)
        return header if text == scalar_text(value) else Header(name, text, "utf8")

    def _without_fields(self, part: Decoded, hidden: Hidden, start: str) -> Decoded:
        try:
            document = exact_document(part)
            for paths, hide in self._fields:
                document = FieldMasker(hidden, hide).masked(document, getattr(paths, start))
        except RecursionError:
            return self._withheld(part, hidden)
        return with_document(part, document)

    def _withheld(self, part: Decoded, hidden: Hidden) -> Decoded:
        if self._fields:
            hidden.hide_unread(part.document)
        return withheld(part)

    def _hash(self, value: Any) -> str:
        """Of the value's text, so that 42 in a field matches "42" in a key or a header."""
        if value == REDACTED:
            return REDACTED
        if isinstance(value, str):
            value = value.encode(errors="surrogatepass")
        elif not isinstance(value, bytes):
            value = json_bytes(_sorted(value))
        keyed = self._keyed.copy()
        keyed.update(value)
        return f"hash:{keyed.hexdigest()}"


def _sorted(node: Any) -> Any:
    if not isinstance(node, dict | list):
        return node
    copy: Any = dict(sorted(node.items())) if isinstance(node, dict) else list(node)
    for place in list(copy) if isinstance(copy, dict) else range(len(copy)):
        copy[place] = _sorted(copy[place])
    return copy

"""Applies a topic's mask to a decoded record.

First the key, the headers and the fields that the rules name are hidden. Then so is whatever the
rest of the record repeats of them, or quotes under a masked field's name. Last goes all that
a rule's `keep` does not list.
"""

import re
from hashlib import blake2b
from itertools import chain, compress, count, filterfalse, repeat
from operator import attrgetter, itemgetter
from typing import Any

from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.documents import json_bytes, replaced_values
from clusters.codecs.masks.allow_list import AllowList
from clusters.codecs.masks.columns import masked_column
from clusters.codecs.masks.embedded import has_control, may_embed, scalar_text
from clusters.codecs.masks.fields import FieldMasker
from clusters.codecs.masks.parts import (
    PROVENANCE_PREFIX,
    HiddenValues,
    Parts,
    TextMasker,
    exact_document,
    with_document,
    withheld,
)
from clusters.codecs.masks.paths import MaskPaths, fold
from clusters.codecs.masks.quoted_fields import QuotedFields
from clusters.codecs.masks.repeats import REDACTED, Hide, may_fit, may_repeat, redact
from clusters.codecs.masks.rules import TopicMask
from clusters.kafka.records import Headers

__all__ = ["REDACTED", "Masker"]

_OPENS_JSON = re.compile(r"\ufeff?[ \t\r\n]*[{\[]")
_NOT_PRINTABLE = re.compile(rb"[^ -~]").search
# A line break or a tab cannot come between a quoted field's name and its value's first character.
_OTHER_ESCAPE = re.compile(rb"\\[^nrt]")


class Masker:
    def __init__(self, mask: TopicMask, hash_key: bytes) -> None:
        self._keyed = blake2b(key=blake2b(hash_key).digest(), digest_size=12)
        # Redact first, so that the hash of an object says nothing about a redacted member.
        actions: dict[str, Hide] = {"redact": redact, "hash": self._hash}
        self._fields = [
            (MaskPaths(paths), hide)
            for action, hide in actions.items()
            if (paths := [path for path in mask.fields if mask.fields[path] == action])
        ]
        self._headers = {
            fold(name): actions[action]
            for name, action in sorted(mask.headers.items(), key=lambda pair: pair[1] == "redact")
        }
        self._key = actions[mask.key] if mask.key else None
        self._quoted = QuotedFields([path for paths, _ in self._fields for path in paths.paths])
        self._allow_lists = [AllowList(paths, actions[action]) for paths, action in mask.keeps]
        self._has_paths = bool(mask.fields or mask.keeps)
        # Tags that have led to no path may be those of a schema that could not be read.
        self._hides_fields = self._has_paths or bool(mask.tags)

    def masked(self, key: Decoded, value: Decoded, headers: list[Header]) -> Parts:
        hidden = HiddenValues()
        value = self._masked_value(value, hidden)
        key, headers = self.masked_key_and_headers(key, headers, hidden)
        parts = key, value, headers
        if self._fields or hidden.values or hidden.unparsed:
            parts = self._text_masker(hidden).masked(*parts)
        for allow_list in self._allow_lists:
            parts = allow_list.masked(*parts)
        return parts

    def masked_key_and_headers(
        self, key: Decoded, headers: list[Header], hidden: HiddenValues
    ) -> tuple[Decoded, list[Header]]:
        """The first step alone, for a record's key and headers."""
        return self._masked_key(key, hidden), [self._masked_header(h, hidden) for h in headers]

    def masked_documents(self, documents: list[Any], records: list[HiddenValues]) -> list[Any]:
        """The first step alone, for many objects or arrays. Raises `RecursionError`."""
        for paths, hide in self._fields:
            documents = masked_column(documents, records, paths.value, hide)
        return documents

    def may_mask_key_or_headers(self, keys: list[bytes | None], headers: list[Headers]) -> set[int]:
        """The indexes of the records that `masked_key_and_headers` might change."""
        if self._key:
            return set(range(len(keys)))
        pairs = list(chain.from_iterable(headers))
        names, values = list(map(itemgetter(0), pairs)), list(map(itemgetter(1), pairs))
        named = set(filter(self._may_mask_header, set(names)))
        unusual = _not_plain_text(set(filter(None, chain(keys, values))))
        if not (named or unusual):
            return set()
        owners = list(chain.from_iterable(map(repeat, count(), map(len, headers))))
        return {
            *compress(count(), map(unusual.__contains__, keys)),
            *compress(owners, map(unusual.__contains__, values)),
            *compress(owners, map(named.__contains__, names)),
        }

    def shown_json(self, pieces: list[Any], records: list[HiddenValues]) -> list[bytes | None]:
        """The second step, for a piece of each record. None where that takes the whole record."""
        rows = list(map(json_bytes, pieces))
        # Apart, since ASCII is far quicker to search.
        group = filter(bytes.isascii, rows), filterfalse(bytes.isascii, rows)
        may_quote = any(map(self._may_quote, map(b"".join, group)))
        fits = may_quote or may_fit(chain.from_iterable(map(attrgetter("values"), records)), rows)
        return [
            self._text_masker(hidden).json(piece)
            if (hidden.unparsed or hidden.layers or hidden.containers)
            or (fits and may_repeat(hidden.values, row))
            or (may_quote and self._may_quote(row))
            else row
            for piece, row, hidden in zip(pieces, rows, records, strict=True)
        ]

    def _may_quote(self, json: bytes) -> bool:
        return bool(_OTHER_ESCAPE.search(json)) or self._quoted.may_be_in_json(json)

    def _may_mask_header(self, name: str) -> bool:
        may_match = any(paths.text.member(name).may_match for paths, _ in self._fields)
        return may_match or fold(name) in self._headers

    def _text_masker(self, hidden: HiddenValues) -> TextMasker:
        if hidden.containers and len(self._fields) > 1:
            # They were gone before the paths to hash could be looked for in them.
            hidden.hide_unparsed(hidden.containers)
        return TextMasker(hidden, self._quoted)

    def _masked_value(self, value: Decoded, hidden: HiddenValues) -> Decoded:
        if value.format == "binary":
            return self._withheld(value, hidden)
        if not self._has_paths or value.format == "null" or value.document == "":
            return value
        if not isinstance(value.document, dict | list):
            # Text may be a document that was cut short, or quoted once too often.
            return self._withheld(value, hidden)
        shown = self._without_fields(value, hidden, "value")
        if self._fields and value.has_unknown_fields and not (hidden.values or hidden.unparsed):
            # Read as another type, a masked field may be here under any name.
            return self._withheld(value, hidden)
        return shown

    def _masked_key(self, key: Decoded, hidden: HiddenValues) -> Decoded:
        if key.format == "null":
            return key
        if key.structured and self._has_paths:
            key = self._without_fields(key, hidden, "key")
        if self._key and not key.error:
            return Decoded("text", hidden.hide(key.document, self._key))
        if key.format == "binary":
            return self._withheld(key, hidden)
        text = key.document
        if key.structured or not self._hides_fields or not (may_embed(text) or has_control(text)):
            return key
        # JSON that was cut short, or a binary format whose bytes happen to be UTF-8.
        if _OPENS_JSON.match(text) or (len(text) > 4 and has_control(text)):
            return self._withheld(key, hidden)
        return self._without_fields(key, hidden, "text")

    def _masked_header(self, header: Header, hidden: HiddenValues) -> Header:
        name, value, _ = header
        if hide := self._headers.get(fold(name)):
            return Header(name, hidden.hide(value, hide), "utf8")
        if value is None or name.startswith(PROVENANCE_PREFIX):
            return header
        text = scalar_text(value)
        try:
            for paths, hide in self._fields:
                text = FieldMasker(hidden, hide).masked(text, paths.text.member(name))
        except RecursionError:
            text = hidden.hide_unparsed(value)
        return header if text == scalar_text(value) else Header(name, text, "utf8")

    def _without_fields(self, part: Decoded, hidden: HiddenValues, start: str) -> Decoded:
        try:
            document = exact_document(part)
            replaced = replaced_values(part.json(), document) if part.stored else []
            for paths, hide in self._fields:
                document = FieldMasker(hidden, hide).masked(document, getattr(paths, start))
            # The paths were not applied to these, so any of them may be a masked value.
            for value in replaced:
                hidden.hide(value, redact)
        except RecursionError:
            return self._withheld(part, hidden)
        return with_document(part, document)

    def _withheld(self, part: Decoded, hidden: HiddenValues) -> Decoded:
        if self._hides_fields:
            hidden.hide_unparsed(part.document)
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


def _not_plain_text(payloads: set[bytes]) -> set[bytes]:
    texts = list(map(bytes.decode, payloads, repeat("latin-1")))
    unusual = set(compress(payloads, map(may_embed, texts)))
    if _NOT_PRINTABLE(b"".join(payloads)):
        unusual.update(filter(_NOT_PRINTABLE, payloads))
    return unusual


def _sorted(node: Any) -> Any:
    if not isinstance(node, dict | list):
        return node
    copy: Any = dict(sorted(node.items())) if isinstance(node, dict) else list(node)
    for key in list(copy) if isinstance(copy, dict) else range(len(copy)):
        copy[key] = _sorted(copy[key])
    return copy

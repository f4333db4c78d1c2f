"""Keeps what was hidden in one part of a record from showing in the texts of the others."""

from functools import cached_property
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.documents import json_bytes, parse_json_exactly
from clusters.codecs.masks.embedded import may_embed, scalar_text, texts_in
from clusters.codecs.masks.repeats import (
    MIN_LENGTH_WITHIN_WORD,
    REDACTED,
    Hide,
    Repeats,
    may_repeat,
    redact,
    shared_words,
)

Parts = tuple[Decoded, Decoded, list[Header]]

# The headers that this server adds to a copy hold its caller's own words. To hide those that the
# record repeats would confirm a guess.
PROVENANCE_PREFIX = "kafka-mcp-"


class HiddenValues(Struct, gc=False):
    """What has been taken out of one record."""

    # The text of each masked value, and how it is hidden.
    values: dict[str, Hide] = {}
    # What was hidden whole, because a masked value might be anywhere in it.
    unparsed: list[str] = []
    # The texts that were hidden whole for a masked field within them.
    containers: list[str] = []
    # For each text that is still shown and has layers, the text of those.
    layers: dict[str, str] = {}

    def hide(self, node: Any, hide: Hide) -> str:
        for text in (node,) if type(node) is str and not may_embed(node) else texts_in(node):
            self.values.setdefault(text, hide)
        return hide(node)

    def hide_unparsed(self, node: Any) -> str:
        self.unparsed += texts_in(node)
        return REDACTED


class Patterns(Protocol):
    """Finds what is to be hidden in a text by the words around it."""

    def may_be_in_json(self, text: bytes) -> bool:
        """A quick test of all the strings of a document that has no escapes."""

    def hidden_in(self, text: str) -> str: ...


class TextMasker:
    """For one record. A part in which nothing is hidden comes back as the same object."""

    def __init__(self, hidden: HiddenValues, patterns: Patterns) -> None:
        self._hidden = hidden
        self._patterns = patterns

    def masked(self, key: Decoded, value: Decoded, headers: list[Header]) -> Parts:
        if self._hidden.unparsed:
            shown = texts_in([key.document, value.document, [each.value for each in headers]])
            words = dict.fromkeys(shared_words(shown, self._hidden.unparsed), redact)
            self._hidden.values = words | self._hidden.values
        return self._part(key), self._part(value), list(map(self._header, headers))

    def json(self, piece: Any) -> bytes | None:
        """Of a piece of a document, where the other pieces cannot matter."""
        if self._is_unchanged(json := json_bytes(piece)):
            return json
        return None if self._hidden.unparsed else json_bytes(self._document(piece))

    def _is_unchanged(self, json: bytes) -> bool:
        """A quick test that nothing in a document would change."""
        hidden = self._hidden
        if hidden.unparsed or hidden.layers or json.find(b"\\") >= 0:
            return False
        return not (may_repeat(hidden.values, json) or self._patterns.may_be_in_json(json))

    @cached_property
    def _repeats(self) -> Repeats:
        return Repeats(self._hidden.values)

    def _part(self, part: Decoded) -> Decoded:
        if part.format in ("null", "binary"):
            return part
        if self._is_unchanged(part.stored or json_bytes(part.document)):
            return part
        try:
            document = exact_document(part)
            shown = self._document(document)
            # Stored JSON also has the members that a later one of the same name replaces.
            if shown == document and not (part.stored and self._repeats.found_in(part.text())):
                return part
        except RecursionError:
            return withheld(part)
        return with_document(part, shown)

    def _header(self, header: Header) -> Header:
        name, value, encoding = header
        text = scalar_text(value)
        as_json = json_bytes([name, text])
        if name.startswith(PROVENANCE_PREFIX) or self._is_unchanged(as_json):
            return header
        if (shown := self._text(text)) != text:
            value, encoding = shown if isinstance(value, str) else REDACTED, "utf8"
        return Header(self._name(name), value, encoding)

    def _document(self, node: Any) -> Any:
        if type(node) is dict:
            members: dict[str, Any] = {}
            for name, member in node.items():
                if (shown := self._name(name)) != name and shown in members:
                    shown += f" {len(members)}"
                members[shown] = self._document(member)
            return members
        if type(node) is list:
            items = list(node)
            for index, item in enumerate(node):
                items[index] = self._document(item)
            return items
        text = scalar_text(node)
        return node if (shown := self._text(text)) == text else shown

    def _name(self, name: str) -> str:
        """A map may have a masked value as a key, but a short one is likelier a field's name."""
        return self._repeats.hidden_in(name, MIN_LENGTH_WITHIN_WORD)

    def _text(self, text: str) -> str:
        if (layers := self._hidden.layers.get(text)) and self._plain_text(layers) != layers:
            return REDACTED
        return self._plain_text(text)

    def _plain_text(self, text: str) -> str:
        return self._patterns.hidden_in(self._repeats.hidden_in(text))


def exact_document(part: Decoded) -> Any:
    """With the stored text of its numbers, to be changed and written out again."""
    return parse_json_exactly(part.json()) if part.stored else part.document


def with_document(part: Decoded, document: Any) -> Decoded:
    if type(document) is str and document != part.document:
        return Decoded("text", document)
    return replace(part, document=document, stored=None)


def withheld(part: Decoded, why: str = "") -> Decoded:
    """Keeps no detail: even a schema id may be four bytes of something else."""
    cause = (
        "the Schema Registry is unavailable"
        if part.registry_unreachable
        else "this could not be decoded into fields"
    )
    return Decoded(
        "binary",
        None,
        error=f"Withheld: {why or 'the topic is masked'} and {cause}.",
        registry_unreachable=part.registry_unreachable,
        withheld=True,
    )

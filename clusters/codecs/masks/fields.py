"""Hides the fields that a mask's paths reach in one record's documents, and notes what it hid."""

from contextlib import suppress
from typing import Any

from clusters.codecs.decoded import OPAQUE
from clusters.codecs.documents import json_bytes, replaced_values
from clusters.codecs.masks.embedded import MAX_LAYERS, Unparsed, embedded, may_embed, scalar_text
from clusters.codecs.masks.parts import HiddenValues
from clusters.codecs.masks.paths import MatchState
from clusters.codecs.masks.repeats import MIN_LENGTH, REDACTED, Hide, redact

# Fewer small numbers than this are not taken for bytes.
_MIN_BYTES = 12
_LABELS = ("key", "name")


class FieldMasker:
    """Changes documents in place. Takes one stack frame a level, and raises `RecursionError`."""

    def __init__(self, hidden: HiddenValues, hide: Hide) -> None:
        self.hidden = hidden
        self._hide = hide
        self._count = 0
        self._depth = 0
        self._layers: list[str] = []

    def masked(self, node: Any, state: MatchState) -> Any:
        kind = type(node)
        if state.masked or (state.masked_unless_list and kind is not list):
            self._count += 1
            return self.hidden.hide(node, self._hide)
        if kind is dict:
            if OPAQUE in node and "@type" in node:
                node[OPAQUE] = self._hide_unparsed(node[OPAQUE])
            known = _entry(node, state) if "value" in node else state.members
            for name, member in node.items():
                inner = known.get(name) or state.member(name)
                # Most members are scalars that no path can match, and a call is slow.
                if inner.may_match or (
                    may_embed(member) if type(member) is str else type(member) in (dict, list)
                ):
                    node[name] = self.masked(member, inner)
            return node
        if kind is list:
            if (text := _as_bytes(node)) and self.masked(text, state) != text:
                return REDACTED
            inner = state.item()
            is_pair = len(node) == 2 and type(node[0]) is str
            second = inner | state.member(node[0]) if is_pair else inner
            for index, item in enumerate(node):
                node[index] = self.masked(item, second if index else inner)
            return node
        if (
            kind is str
            and (state.may_be_payload or may_embed(node))
            and self._embeds_masked(node, state)
        ):
            self.hidden.containers.append(node)
            return REDACTED
        if state.holds_fields and len(scalar_text(node)) >= MIN_LENGTH:
            return self._hide_unparsed(node)
        return node

    def _hide_unparsed(self, node: Any) -> str:
        self._count += 1
        return self.hidden.hide_unparsed(node)

    def _embeds_masked(self, text: str, state: MatchState) -> bool:
        """Such a text is hidden whole, since an edited one would pass for what was stored."""
        if (inner := embedded(text)) is None:
            return False
        before = self._count
        if isinstance(inner, Unparsed):
            if inner.is_document or state.may_be_payload:
                self._hide_unparsed(text)
        elif self._depth == MAX_LAYERS:
            self._hide_unparsed(text)
        elif replaced := replaced_values(text.strip().encode(errors="replace"), inner):
            self._hide_unparsed(text)
            self.hidden.hide([replaced, inner], redact)
        else:
            self._layers.append(inner if type(inner) is str else json_bytes(inner).decode())
            self._depth += 1
            try:
                self.masked(inner, state.embedded())
            finally:
                self._depth -= 1
            if not self._depth:
                self.hidden.layers[text] = "\n".join(self._layers)
                self._layers.clear()
        return self._count > before


def are_plain_objects(names: set[str]) -> bool:
    """Whether `FieldMasker` takes each member by itself, in any object with some of these names."""
    return OPAQUE not in names and ("value" not in names or names.isdisjoint(_LABELS))


def are_plain_lists(lists: list[list[Any]], item_types: set[type]) -> bool:
    """Whether `FieldMasker` takes each item by itself."""
    lengths = set(map(len, lists))
    may_be_bytes = int in item_types and max(lengths) >= _MIN_BYTES
    return not (may_be_bytes or (str in item_types and 2 in lengths))


def _entry(node: dict[str, Any], state: MatchState) -> dict[str, MatchState]:
    """A map may be written as a list of objects, each with a name and a value."""
    inner = state.member("value")
    for label in _LABELS:
        if type(name := node.get(label)) is str:
            inner |= state.member(name)
    return {"value": inner}


def _as_bytes(items: list[Any]) -> str:
    """Node's and Rust's JSON write bytes as a list of numbers."""
    if len(items) >= _MIN_BYTES and type(items[0]) is int:
        with suppress(TypeError, ValueError):
            return bytes(items).decode("latin-1")
    return ""

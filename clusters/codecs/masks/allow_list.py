"""Hides all of a record that a rule's `keep` does not list."""

import re
from typing import Any

from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.documents import json_bytes
from clusters.codecs.masks.embedded import holds_fields, scalar_text, texts_in
from clusters.codecs.masks.kept_paths import KeptPaths
from clusters.codecs.masks.parts import (
    PROVENANCE_PREFIX,
    Parts,
    exact_document,
    with_document,
    withheld,
)
from clusters.codecs.masks.repeats import (
    MIN_LENGTH,
    MIN_LENGTH_WITHIN_WORD,
    PLACEHOLDER,
    REDACTED,
    Hide,
    Repeats,
    may_repeat,
    redact,
)
from clusters.codecs.masks.rules import KEY_PATH
from clusters.codecs.tagged_types import ANY_NAME

# Any other name of a hidden member is taken for a map's key, which is data.
is_field_name = re.compile(
    r"(?=.{1,48}\Z)[@$]?[A-Za-z_-]++(?:\d{1,3}(?:[_A-Z][A-Za-z_]*+)?)?"
).fullmatch
_IS_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ][\d:.]++(?:Z|[+-][\d:]++)?").fullmatch
_HAS_SPACE = re.compile(r"\s").search
_KEPT, _HIDDEN = KeptPaths([()]), KeptPaths([])


class AllowList:
    """Runs after the other masks, which have withheld each value that is not a document."""

    def __init__(self, paths: tuple[str, ...], hide: Hide) -> None:
        self._fields = KeptPaths.of(paths)
        self._headers = KeptPaths.of(path for path in paths if ANY_NAME not in path)
        self._keeps_key = KEY_PATH in paths
        self._hide = hide

    def masked(self, key: Decoded, value: Decoded, headers: list[Header]) -> Parts:
        record = _Record(self._hide)
        try:
            shown_value = record.part(value, self._fields)
            if isinstance(key.document, dict | list):
                shown_key = record.part(key, self._fields)
            else:
                is_kept = self._keeps_key or scalar_text(key.document) in record.kept
                shown_key = record.part(key, _KEPT if is_kept else _HIDDEN)
            listed = self._headers.members(tuple(dict.fromkeys(each.name for each in headers)))
            shown_headers = [record.header(h, listed.get(h.name, _HIDDEN)) for h in headers]
        except RecursionError:
            hidden = [Header(header.name, REDACTED, "utf8") for header in headers]
            return withheld(key), withheld(value), hidden
        record.hide_repeats()
        return (
            _with_shown(key, shown_key),
            _with_shown(value, shown_value),
            list(map(_header_with_shown, headers, shown_headers)),
        )


class _Record:
    """Builds the documents that are shown. Each part is a list of one, to be changed in place."""

    def __init__(self, hide: Hide) -> None:
        self._hide = hide
        # The text of each kept scalar.
        self.kept: set[str] = set()
        # Where the kept strings are.
        self._strings: list[tuple[Any, Any]] = []
        self._hidden: list[Any] = []

    def part(self, part: Decoded, paths: KeptPaths) -> list[Any]:
        if part.document is None or part.document == "":
            return []
        return self._items([exact_document(part)], paths)

    def header(self, header: Header, paths: KeptPaths) -> list[Any]:
        if header.value is None or header.name.startswith(PROVENANCE_PREFIX):
            return []
        return self._items([scalar_text(header.value)], paths)

    def _items(self, items: list[Any], paths: KeptPaths) -> list[Any]:
        shown = list(items)
        for index, item in enumerate(items):
            self._put(shown, index, item, paths)
        return shown

    def _put(self, parent: Any, at: str | int, node: Any, paths: KeptPaths) -> None:
        kind = type(node)
        if kind is dict and paths.leads_on:
            shown: dict[str, Any] = {}
            parent[at] = shown
            listed = paths.members(tuple(node))
            for name, member in node.items():
                if inner := listed.get(name):
                    self._put(shown, name, member, inner)
                elif is_field_name(name):
                    shown[name] = self._hidden_form(member)
                else:
                    self._hidden.append(name)
                    label = f"{REDACTED} {len(shown)}" if REDACTED in shown else REDACTED
                    shown[label] = self._hidden_form(member)
        elif kind is list and (paths.ends or paths.leads_on):
            parent[at] = self._items(node, paths)
        elif node is None and paths.leads_on:
            parent[at] = None
        elif not paths.ends or kind is dict or (kind is str and holds_fields(node)):
            parent[at] = self._hidden_form(node)
        else:
            parent[at] = node
            self.kept.add(scalar_text(node))
            if kind is str:
                self._strings.append((parent, at))

    def _hidden_form(self, node: Any) -> str:
        if type(node) is str and self._hide is not redact and PLACEHOLDER.fullmatch(node):
            # Another rule has hidden it, and a hash of its hash would match no other.
            return node
        self._hidden.append(node)
        return self._hide(node)

    def hide_repeats(self) -> None:
        """Only where a kept text holds a hidden value and more. One that equals it was listed."""
        places = [(parent, at) for parent, at in self._strings if _may_quote(parent[at])]
        if not (places and self._hidden):
            return
        kept = set(map(str.lower, self.kept))
        values = {
            text
            for text in texts_in(self._hidden)
            if len(text) >= MIN_LENGTH and text.lower() not in kept
        }
        json = json_bytes([parent[at] for parent, at in places])
        if json.find(b"\\") < 0 and not may_repeat(values, json):
            return
        # Where two values share a piece, the shorter one is found.
        repeats = Repeats(dict.fromkeys(sorted(values, key=len, reverse=True), redact))
        for parent, at in places:
            text = parent[at]
            least = _least_quoted(text)
            # A hidden URL may hold a whole kept id.
            found = [v for v in repeats.found_in(text) if len(v) >= least and text not in v]
            if found:
                parent[at] = Repeats(dict.fromkeys(found, self._hide)).hidden_in(text)


def _may_quote(text: str) -> bool:
    return len(text) > _least_quoted(text) and not _IS_TIME(text)


def _least_quoted(text: str) -> int:
    """A short value is in an id or a code by chance."""
    return MIN_LENGTH if _HAS_SPACE(text) else MIN_LENGTH_WITHIN_WORD


def _with_shown(part: Decoded, shown: list[Any]) -> Decoded:
    is_same = not shown or (not isinstance(shown[0], dict | list) and shown[0] == part.document)
    return part if is_same else with_document(part, shown[0])


def _header_with_shown(header: Header, shown: list[Any]) -> Header:
    if not shown or shown[0] == scalar_text(header.value):
        return header
    is_text = isinstance(header.value, str) or PLACEHOLDER.fullmatch(shown[0])
    return Header(header.name, shown[0] if is_text else REDACTED, "utf8")

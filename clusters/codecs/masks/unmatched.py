"""Which of a rule's paths, headers and tags match nothing in some real records."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from clusters.codecs.decoded import DecodedRecord
from clusters.codecs.masks.embedded import scalar_text
from clusters.codecs.masks.fields import FieldMasker
from clusters.codecs.masks.kept_paths import KeptPaths
from clusters.codecs.masks.parts import HiddenValues
from clusters.codecs.masks.paths import MaskPaths, fold
from clusters.codecs.masks.repeats import REDACTED
from clusters.codecs.masks.rules import KEY_PATH, MaskRule

_SENTENCES = {
    "field": "The path {} matches nothing in the newest records.",
    "keep": "The path {} keeps nothing in the newest records.",
    "header": "The newest records have no header {}.",
    "tag": "No schema of the newest records has the tag {}.",
}


@dataclass(frozen=True)
class Unmatched:
    # field, keep, header or tag.
    kind: str
    name: str
    nearest: str = ""

    def __str__(self) -> str:
        hint = f" The nearest is {self.nearest!r}." if self.nearest else ""
        return _SENTENCES[self.kind].format(repr(self.name)) + hint


def unmatched(
    rule: MaskRule, records: list[DecodedRecord], paths: Collection[str], tags: Collection[str]
) -> Iterator[Unmatched]:
    """The records are unmasked. Only `paths`, `tags` and header names are suggested."""
    headers = {header.name for record in records for header in record.headers}
    for path in rule.fields:
        if not any(_hides(path, record) for record in records):
            yield Unmatched("field", path, _nearest(path, paths))
    for path in rule.keep:
        if not any(_keeps(path, record) for record in records):
            yield Unmatched("keep", path, _nearest(path, [*paths, *headers]))
    for name in rule.headers:
        if fold(name) not in map(fold, headers):
            yield Unmatched("header", name, _nearest(name, headers))
    for tag in rule.tags:
        if tag.casefold() not in tags:
            yield Unmatched("tag", tag, _nearest(tag, tags))


def _nearest(name: str, known: Collection[str]) -> str:
    by_folded = {fold(each): each for each in sorted(known)}
    # The same field at another depth, or a field of the object that was named.
    related = [each for each in by_folded if f".{fold(name)}." in f".{each.replace('[*]', '')}."]
    found = get_close_matches(fold(name), related or by_folded, 1, 0 if related else 0.4)
    return by_folded[found[0]] if found else ""


def _headers(record: DecodedRecord) -> dict[str, str]:
    return {header.name: scalar_text(header.value) for header in record.headers}


def _hides(path: str, record: DecodedRecord) -> bool:
    reached: list[Any] = []

    def note(node: Any) -> str:
        reached.append(node)
        return REDACTED

    paths, masker = MaskPaths([path]), FieldMasker(HiddenValues(), note)
    with suppress(RecursionError):
        masker.masked(deepcopy(record.value.document), paths.value)
        masker.masked(deepcopy(record.key.document), paths.key)
        masker.masked(_headers(record), paths.text)
    return bool(reached)


def _keeps(path: str, record: DecodedRecord) -> bool:
    if path == KEY_PATH:
        return not isinstance(record.key.document, dict | None)
    top = KeptPaths.of([path])
    pending = [(each, top) for each in (record.value.document, record.key.document)]
    pending.append((_headers(record), top))
    while pending:
        node, paths = pending.pop()
        if isinstance(node, dict):
            pending += [(node[name], inner) for name, inner in paths.members(tuple(node)).items()]
        elif isinstance(node, list) and node:
            pending += [(item, paths) for item in node]
        elif paths.ends:
            return True
    return False

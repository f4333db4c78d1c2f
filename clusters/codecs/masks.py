"""Applies a topic's mask to decoded keys, values and headers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import repeat
from typing import Any

from msgspec.structs import replace

from clusters.codecs.decoded import OPAQUE, Decoded, Header
from clusters.codecs.documents import json_bytes, parse_json_exactly
from clusters.codecs.projection.fields import Fields
from clusters.masking import TopicMask

REDACTED = "[redacted]"
_OPENS_JSON = re.compile(r"\ufeff?[ \t\r\n]*[{\[]")

Hide = Callable[[Any], str]


@dataclass
class _Step:
    """What remains of a path. Nothing remains at the value to hide."""

    members: list[tuple[str, "_Step"]] = field(default_factory=list)
    items: "_Step | None" = None


def _compile(path: str) -> _Step:
    """A name may itself hold dots, so `a.b` reaches both {"a": {"b": …}} and {"a.b": …}."""
    tokens = re.findall(r"\[\*\]|\.[^.\[]*", path if path.startswith("[") else f".{path}")
    steps = [_Step() for _ in range(len(tokens) + 1)]
    for first, token in enumerate(tokens):
        if token == "[*]":
            steps[first].items = steps[first + 1]
            continue
        for end in range(first + 1, len(steps)):
            steps[first].members.append(("".join(tokens[first:end])[1:], steps[end]))
    return steps[0]


def _hidden(node: Any, step: _Step, hide: Hide) -> Any:
    """Where a document's shape differs from the path's, err toward hiding."""
    if not step.members and not step.items:
        return hide(node)
    if isinstance(node, list):
        for index, item in enumerate(node):
            node[index] = _hidden(item, step.items or step, hide)
        return node
    if step.items:
        return _hidden(node, step.items, hide)
    if isinstance(node, dict):
        if OPAQUE in node and "@type" in node:
            node[OPAQUE] = REDACTED
        for name, rest in step.members:
            for member in node if name == "*" else (name,) if name in node else ():
                node[member] = _hidden(node[member], rest, hide)
        return node
    return REDACTED if _may_hold_fields(node) else node


def _may_hold_fields(node: Any) -> bool:
    """Text that is a document of its own, or the start of one."""
    return isinstance(node, str) and bool(_OPENS_JSON.match(node))


def _reaches(step: _Step, fields: Fields) -> bool:
    if fields is None or OPAQUE in fields or not (step.members or step.items):
        return True
    if step.items:
        return _reaches(step.items, fields)
    return any(
        _reaches(rest, fields[member])
        for name, rest in step.members
        for member in fields
        if name in ("*", member)
    )


class Masker:
    def __init__(self, mask: TopicMask, hash_key: bytes) -> None:
        self._keyed = blake2b(key=blake2b(hash_key).digest(), digest_size=12)
        actions: dict[str, Hide] = {"redact": lambda _: REDACTED, "hash": self._hash}
        # Redact first, so that the hash of an object says nothing about a redacted member.
        paths = sorted(mask.fields.items(), key=lambda pair: (pair[1] != "redact", pair[0]))
        self._fields = [(_compile(path), actions[action]) for path, action in paths]
        self._headers = {name: actions[action] for name, action in mask.headers.items()}
        self._key = actions[mask.key] if mask.key else None

    def key(self, key: Decoded) -> Decoded:
        if key.format == "null":
            return key
        if key.structured and self._fields:
            key = self._without_fields(key)
        if self._key and not key.error:
            return Decoded("text", self._key(key.document))
        cut_short = self._fields and key.format == "text" and _may_hold_fields(key.document)
        return _withheld(key) if cut_short or key.format == "binary" else key

    def value(self, value: Decoded) -> Decoded:
        if value.format == "binary":
            return _withheld(value)
        if not self._fields or value.format == "null" or value.document == "":
            return value
        if not isinstance(value.document, dict | list):
            # Text may be a document that was cut short, or quoted once too often.
            return _withheld(value)
        return self._without_fields(value)

    def documents(self, documents: list[Any]) -> list[Any]:
        if self._fields and not set(map(type, documents)) <= {dict, list}:
            raise ValueError("one has no fields")
        return self._each_without_fields(documents)

    def _each_without_fields(self, documents: list[Any]) -> list[Any]:
        for step, hide in self._fields:
            documents = list(map(_hidden, documents, repeat(step), repeat(hide)))
        return documents

    def header(self, header: Header) -> Header:
        hide = self._headers.get(header.name.lower())
        return Header(header.name, hide(header.value), "utf8") if hide else header

    def hides_header(self, name: str) -> bool:
        return name.lower() in self._headers

    def hides_any(self, fields: Fields) -> bool:
        return any(_reaches(step, fields) for step, _ in self._fields)

    def _without_fields(self, part: Decoded) -> Decoded:
        try:
            document = parse_json_exactly(part.json()) if part.stored else part.document
            [document] = self._each_without_fields([document])
            return replace(part, document=document, stored=part.stored and json_bytes(document))
        except RecursionError:
            return _withheld(part)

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


def _withheld(part: Decoded) -> Decoded:
    """Keeps no detail: even a schema id may be four bytes of something else."""
    cause = (
        "the Schema Registry is unavailable"
        if part.registry_unreachable
        else "this could not be decoded into fields"
    )
    return Decoded(
        "binary",
        None,
        error=f"Withheld: the topic is masked and {cause}.",
        registry_unreachable=part.registry_unreachable,
        withheld=True,
    )

"""Rules that hide parts of a record from an endpoint's callers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from clusters.codecs.settings import check_topic_pattern

ACTIONS = ("redact", "hash")
MAX_PATH_LENGTH = 500
# In `keep`, the record's key as a whole.
KEY_PATH = "@key"
# Raised when the same rules come to hide more, so that stored results count as stale.
VERSION = 2

_PATH = re.compile(r"(?:[^.\[\]]+|\[\*\])(?:\.[^.\[\]]+|\[\*\])*")
_TAG = re.compile(r"[^*?\[\]]{1,200}")


@dataclass(frozen=True)
class MaskRule:
    topic: str
    fields: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    key: bool = False
    action: str = "redact"
    # If there are any, all other fields are hidden.
    keep: tuple[str, ...] = ()
    # The fields that a record's schema tags with any of these are hidden.
    tags: tuple[str, ...] = ()


class Keep(NamedTuple):
    paths: tuple[str, ...]
    # For all that is not listed.
    action: str


class TopicMask(Struct, frozen=True, omit_defaults=True):
    """All the rules for one topic. Stored results hold a digest of its JSON, without defaults."""

    fields: dict[str, str]
    # By lower-case name.
    headers: dict[str, str]
    key: str | None
    version: int
    # A field is shown only if each of them lists it. Those that redact come first.
    keeps: list[Keep] = []
    # By lower-case name.
    tags: dict[str, str] = {}

    def is_kept_by(self, other: "TopicMask | None") -> bool:
        """Whether the other hides all that this hides, and at least as well."""
        if other is None:
            return False
        pairs = [
            *((action, other.fields.get(path)) for path, action in self.fields.items()),
            *((action, other.headers.get(name)) for name, action in self.headers.items()),
            *((action, other.tags.get(tag)) for tag, action in self.tags.items()),
            *((action, other._action_outside(paths)) for paths, action in self.keeps),
            (self.key, other.key),
        ]
        return all(ours is None or theirs in (ours, "redact") for ours, theirs in pairs)

    def is_lifted_by(self, other: "TopicMask | None") -> bool:
        """Whether the other is known to show some of what this hides."""
        if other and (self.keeps or self.tags or other.keeps or other.tags):
            # Rules of different kinds may well hide the same fields.
            return False
        return not self.is_kept_by(other)

    def _action_outside(self, paths: tuple[str, ...]) -> str | None:
        return next((keep.action for keep in self.keeps if set(keep.paths) <= set(paths)), None)


@dataclass(frozen=True)
class Masking:
    rules: tuple[MaskRule, ...] = ()
    hash_key: bytes = field(default=b"", repr=False)

    def for_topic(self, topic: str) -> TopicMask | None:
        """Every matching rule applies. Where two disagree, redacting wins."""
        rules = [rule for rule in self.rules if fnmatchcase(topic, rule.topic)]
        if not rules:
            return None
        rules.sort(key=lambda rule: rule.action == "redact")
        return TopicMask(
            fields={path: rule.action for rule in rules for path in rule.fields},
            headers={name.lower(): rule.action for rule in rules for name in rule.headers},
            key=next((rule.action for rule in reversed(rules) if rule.key), None),
            version=VERSION,
            keeps=[Keep(rule.keep, rule.action) for rule in reversed(rules) if rule.keep],
            tags={tag.casefold(): rule.action for rule in rules for tag in rule.tags},
        )

    def without_hashes(self) -> "Masking":
        """For content that the caller chose: its hash would let them test guesses."""
        return Masking(tuple(replace(rule, action="redact") for rule in self.rules))


def is_field_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text))


def check_mask_rule(rule: MaskRule) -> None:
    """Raise `ValueError` for a rule that would silently hide less than its author meant."""
    check_topic_pattern(rule.topic)
    if rule.action not in ACTIONS:
        raise ValueError(f"The action must be redact or hash, not {rule.action!r}.")
    if not (rule.fields or rule.headers or rule.key or rule.keep or rule.tags):
        raise ValueError(
            "The rule hides nothing: give it fields, headers or the key, fields to keep, or tags."
        )
    paths = [*rule.fields, *rule.keep]
    _check_single([*paths, *rule.headers, *rule.tags])
    for tag in rule.tags:
        if not _TAG.fullmatch(tag):
            raise ValueError(f"{tag!r} is not a tag. Write it as the schema does, such as PII.")
    for path in rule.keep:
        if not path.replace("[*]", "").strip(".*") and "*" in path.replace("[*]", ""):
            raise ValueError(f"{path!r} would keep every new field: name the fields to keep.")
    for path in paths:
        if len(path) > MAX_PATH_LENGTH or path.startswith("$.") or not is_field_path(path):
            raise ValueError(
                f"{path!r} is not a field path. Write it as sample_messages prints it, such as "
                f"customer.email or cards[*].number, in at most {MAX_PATH_LENGTH} characters."
            )
    partial = [name for path in paths for name in path.replace("[*]", "").split(".")]
    for name in [*(name for name in partial if name != "*"), *rule.headers]:
        if "*" in name:
            raise ValueError(f"{name!r}: * can stand only for one whole name in a field path.")


def _check_single(names: Iterable[str]) -> None:
    for name in names:
        if not name or name != name.strip():
            raise ValueError(f"{name!r} is empty, or begins or ends with a space.")
        if "," in name or name[0] in "\"'":
            raise ValueError(f"{name!r}: give each name by itself, without commas or quotes.")

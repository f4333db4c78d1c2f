"""Rules that hide parts of a record from an endpoint's callers."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from clusters.codecs.settings import check_topic_pattern

ACTIONS = ("redact", "hash")
MAX_PATH_LENGTH = 500

_PATH = re.compile(r"(?:[^.\[\]]+|\[\*\])(?:\.[^.\[\]]+|\[\*\])*")


@dataclass(frozen=True)
class MaskRule:
    topic: str
    fields: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    key: bool = False
    action: str = "redact"


@dataclass(frozen=True)
class TopicMask:
    """The action for each field path, each header and the key of one topic."""

    fields: dict[str, str]
    # By lower-case name.
    headers: dict[str, str]
    key: str | None
    # Raised when the same rules come to hide more, so that stored results count as stale.
    version: int = 2

    def is_kept_by(self, other: "TopicMask | None") -> bool:
        """Whether the other hides all that this hides, and at least as well."""
        if other is None:
            return False
        pairs = [
            *((action, other.fields.get(path)) for path, action in self.fields.items()),
            *((action, other.headers.get(name)) for name, action in self.headers.items()),
            (self.key, other.key),
        ]
        return all(ours is None or theirs in (ours, "redact") for ours, theirs in pairs)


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
    if not (rule.fields or rule.headers or rule.key):
        raise ValueError("The rule hides nothing: give it fields, headers or the key.")
    _check_single([*rule.fields, *rule.headers])
    for path in rule.fields:
        if len(path) > MAX_PATH_LENGTH or path.startswith("$.") or not is_field_path(path):
            raise ValueError(
                f"{path!r} is not a field path. Write it as sample_messages prints it, such as "
                f"customer.email or cards[*].number, in at most {MAX_PATH_LENGTH} characters."
            )
    partial = [name for path in rule.fields for name in path.replace("[*]", "").split(".")]
    for name in [*(name for name in partial if name != "*"), *rule.headers]:
        if "*" in name:
            raise ValueError(f"{name!r}: * can stand only for one whole name in a field path.")


def _check_single(names: Iterable[str]) -> None:
    for name in names:
        if not name or name != name.strip():
            raise ValueError(f"{name!r} is empty, or begins or ends with a space.")
        if "," in name or name[0] in "\"'":
            raise ValueError(f"{name!r}: give each name by itself, without commas or quotes.")

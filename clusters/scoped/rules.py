"""A scope as an operator writes it: checked, and compiled for matching."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate
from functools import lru_cache
from typing import Literal, get_args

from clusters.kafka.state_topics import state_by_name

Kind = Literal["topic", "group", "subject", "connector"]
# The config file's form: {"topics": {"read": ["orders"]}}.
ScopeConfig = dict[str, dict[str, list[str]]]

SECTIONS: dict[str, Kind] = {f"{kind}s": kind for kind in get_args(Kind)}
LISTS = ("read", "write", "deny")
LONGEST_PATTERN = 255

_WILDCARD = re.compile(r"[*?]|\[!?[^\[\]!][^\[\]]*\]")


class ScopeError(ValueError):
    """`key` says where in the scope the mistake is, such as ("topics", "read")."""

    def __init__(self, key: tuple[str, ...], problem: str) -> None:
        super().__init__(f"{'.'.join(key)}: {problem}" if key else problem)
        self.key, self.problem = key, problem


class Patterns:
    """Names and globs. With `hides_state`, no glob matches a topic that must be named."""

    def __init__(self, patterns: Iterable[str], *, hides_state: bool = False) -> None:
        self.names = frozenset(patterns)
        globs = "|".join(translate(one) for one in sorted(self.names) if has_wildcard(one))
        self._globs = re.compile(globs) if globs else None
        self._hides_state = hides_state

    def __contains__(self, name: str) -> bool:
        if name in self.names:
            return True
        if self._globs is None or not self._globs.match(name):
            return False
        return not (self._hides_state and must_be_named(name))


class KindRules:
    def __init__(self, kind: Kind, lists: Mapping[str, list[str]]) -> None:
        read, write, deny = (lists.get(name, []) for name in LISTS)
        self.read = Patterns([*read, *write], hides_state=kind == "topic")
        self.write = Patterns(write, hides_state=kind == "topic")
        self.deny = Patterns(deny)

    def allows(self, name: str, *, write: bool = False) -> bool:
        return name in (self.write if write else self.read) and name not in self.deny


class ScopeRules:
    """Raises `ScopeError`. Requests share one, so it never changes."""

    def __init__(self, given: object) -> None:
        self.config = clean_scope(given)
        sections = {"topics": {}, **self.config}
        self.kinds = {
            SECTIONS[name]: KindRules(SECTIONS[name], sections[name]) for name in sections
        }
        ordered = {
            section: {name: sorted(patterns) for name, patterns in lists.items()}
            for section, lists in self.config.items()
        }
        self.digest = hashlib.sha256(json.dumps(ordered).encode()).hexdigest()[:32]


def has_wildcard(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern))


@lru_cache(maxsize=65536)
def must_be_named(topic: str) -> bool:
    """An internal topic, or another system's state: it holds every team's names or data."""
    return topic.startswith("__") or state_by_name(topic) is not None


def clean_scope(given: object) -> ScopeConfig:
    """In one order, without empty lists or repeats. Raises `ScopeError`."""
    sections = _mapping((), given, list(SECTIONS))
    scope = {name: _clean_section(name, sections[name]) for name in SECTIONS if name in sections}
    if not any("read" in lists or "write" in lists for lists in scope.values()):
        raise ScopeError(
            (),
            "The scope is empty: it allows nothing. Name what may be read or written, or remove "
            "the scope to allow everything.",
        )
    return scope


def _clean_section(section: str, given: object) -> dict[str, list[str]]:
    lists = _mapping((section,), given, LISTS)
    cleaned = {}
    for name in LISTS:
        try:
            if patterns := _clean_patterns(SECTIONS[section], lists.get(name)):
                cleaned[name] = patterns
        except ValueError as error:
            raise ScopeError((section, name), str(error)) from None
    if not cleaned:
        raise ScopeError((section,), "It is empty. Give it read, write or deny, or leave it out.")
    return cleaned


def _mapping(key: tuple[str, ...], given: object, known: Sequence[str]) -> Mapping[str, object]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ScopeError(key, f"Give a block with any of the keys {', '.join(known)}.")
    for name in given:
        if name not in known:
            raise ScopeError(key, f"There is no key {name!r}. Use {', '.join(known)}.")
    return given


def _clean_patterns(kind: Kind, given: object) -> list[str]:
    patterns = [given] if isinstance(given, str) else [] if given is None else given
    if not isinstance(patterns, list | tuple):
        raise ValueError(f"Give a list of names or globs, not {given!r}.")
    return list(dict.fromkeys(_clean_pattern(kind, pattern) for pattern in patterns))


def _clean_pattern(kind: Kind, given: object) -> str:
    if not isinstance(given, str):
        raise ValueError(f"{given!r} is not text. Put a name or a glob in quotes.")
    pattern = given.replace("\ufeff", "").strip()
    if not pattern:
        raise ValueError("A pattern is empty.")
    if len(pattern) > LONGEST_PATTERN:
        raise ValueError(f"{pattern[:40]!r}… is longer than {LONGEST_PATTERN} characters.")
    if problem := _pattern_problem(kind, pattern):
        raise ValueError(f"{pattern!r} {problem}.")
    return pattern


def _pattern_problem(kind: Kind, pattern: str) -> str:
    """A pattern that cannot match is refused, since in `deny` it would hide nothing."""
    literal = _WILDCARD.sub("", pattern)
    if re.search(r"[,\r\n]|^[\"'“”‘’]|^- |^\[[^\]]*\]$", pattern):  # noqa: RUF001
        return "looks like a list: give each pattern by itself, with no punctuation around it"
    if re.search(r"[\\|]|^\^|\$$|\[\^|\.\+", pattern):
        return "looks like a regular expression: write a glob, in which * stands for any text"
    # A range that runs backwards becomes (?!), which matches nothing.
    if "[" in literal or "]" in literal or "(?!)" in translate(pattern):
        return "has a bracket that does not enclose a set of characters, as [0-9] does"
    if unprintable := next((one for one in pattern if not one.isprintable()), None):
        return f"has the invisible character U+{ord(unprintable):04X}"
    if kind == "topic" and (illegal := re.search(r"[^A-Za-z0-9._-]", literal)):
        return f"has {illegal[0]!r}, which no topic's name can have"
    return ""

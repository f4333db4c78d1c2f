"""Turns real names into ones that a link can hold."""

import re
from collections.abc import Iterable
from itertools import chain, count

from tools.simulator.grammar.value_types import RESERVED
from tools.simulator.size import MAX_NAME_LENGTH, PRIMARY


def extra_topic_names(real: Iterable[str]) -> list[str]:
    plain = (re.sub("[^A-Za-z0-9_-]", "-", name) or "topic" for name in real)
    return _distinct([PRIMARY, *plain])[1:]


def id_names(real: Iterable[str]) -> list[str]:
    """For groups, or for the members of one group."""
    return _distinct(re.sub(f"[{re.escape(RESERVED)}]", "-", name) for name in real)


def _distinct(stems: Iterable[str]) -> list[str]:
    names: list[str] = []
    for stem in stems:
        suffixes = chain([""], (f"-{number}" for number in count(2)))
        candidates = (_shortened(stem, suffix) for suffix in suffixes)
        names.append(next(name for name in candidates if name not in names))
    return names


def _shortened(stem: str, suffix: str) -> str:
    return stem.encode()[: MAX_NAME_LENGTH - len(suffix)].decode(errors="ignore") + suffix

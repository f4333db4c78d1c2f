"""Which members of a document a rule's `keep` lists.

A loose match here would show more, so a path means one place only, counted from the top.
"""

import re
from collections.abc import Iterable

from clusters.codecs.masks.paths import MAX_CACHED_NAME_LENGTH
from clusters.codecs.masks.rules import KEY_PATH
from clusters.codecs.tagged_types import ANY_ITEM, ANY_NAME

# An object's names can be data, as a map's keys are, so only so many sets of them are cached.
MAX_CACHED_OBJECTS, MAX_CACHED_MEMBERS = 64, 200

_BETWEEN_WORDS = re.compile(
    r"(?<=[^\W_])[_-](?=[^\W_])|(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
)

Steps = tuple[str, ...]


def _is_same_name(one: str, other: str) -> bool:
    """orderId is ORDERID and order_id, but id is not _id, nor is_sn issn."""
    return one.lower() == other.lower() or _snake_case(one) == _snake_case(other)


def _snake_case(name: str) -> str:
    return _BETWEEN_WORDS.sub("_", name).lower()


class KeptPaths:
    """What is left of each path at one place in a document. Lists are entered without a step."""

    def __init__(self, remaining: Iterable[Steps]) -> None:
        self._remaining = set(remaining)
        # A path ends here. That keeps a scalar, and never the members of an object.
        self.ends = () in self._remaining
        self.leads_on = any(self._remaining)
        self._objects: dict[Steps, dict[str, KeptPaths]] = {}
        self._places: dict[frozenset[Steps], KeptPaths] = {}

    @classmethod
    def of(cls, paths: Iterable[str]) -> "KeptPaths":
        names = (path.replace(ANY_ITEM, "").split(".") for path in paths if path != KEY_PATH)
        return cls(tuple(filter(None, each)) for each in names)

    def members(self, names: Steps) -> dict[str, "KeptPaths"]:
        """Those of an object's members that a path names."""
        if (known := self._objects.get(names)) is not None:
            return known
        found: dict[str, set[Steps]] = {}
        for steps in filter(None, self._remaining):
            for name, taken in _named(steps, names):
                found.setdefault(name, set()).add(steps[taken:])
        members = {name: self._place(frozenset(rest)) for name, rest in found.items()}
        is_small = len(names) <= MAX_CACHED_MEMBERS and all(
            len(name) <= MAX_CACHED_NAME_LENGTH for name in names
        )
        if is_small and len(self._objects) < MAX_CACHED_OBJECTS:
            self._objects[names] = members
        return members

    def _place(self, remaining: frozenset[Steps]) -> "KeptPaths":
        if remaining not in self._places:
            self._places[remaining] = KeptPaths(remaining)
        return self._places[remaining]


def _named(steps: Steps, names: Steps) -> list[tuple[str, int]]:
    """The names that a path's next steps mean, and how many steps each takes."""
    if steps[0] == ANY_NAME:
        return [(name, 1) for name in names]
    # A name with dots in it is printed like a path.
    exact = [
        (name, taken)
        for taken in range(1, len(steps) + 1)
        if (name := ".".join(steps[:taken])) in names
    ]
    if exact:
        return exact
    alike = [(name, 1) for name in names if _is_same_name(name, steps[0])]
    # Of two spellings in one object, one is another field.
    return alike if len(alike) == 1 else []

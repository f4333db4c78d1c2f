"""Which parts of a document a reader looks at."""

from collections.abc import Iterable
from typing import Any, TypeAlias

# None is the whole of a thing. A dictionary is only those members, if the thing is an object;
# anything else but null is then left to `TopicDecoder`.
Fields: TypeAlias = "dict[str, Fields] | None"

# Member names. A closing None takes the whole of what they lead to.
Path = tuple[str | None, ...]

MAX_DEPTH = 16


def merge(paths: Iterable[Path], depth: int = 0) -> Fields:
    rests: dict[str, list[Path]] = {}
    for path in filter(None, paths):
        if path[0] is None or depth == MAX_DEPTH:
            return None
        rests.setdefault(path[0], []).append(path[1:])
    # A member with no members named is seldom an object, so cutting it down would gain nothing.
    return {name: merge(rest, depth + 1) or None for name, rest in rests.items()}


def select(document: Any, fields: Fields) -> Any:
    """Only the outermost members are dropped."""
    if fields is None or type(document) is not dict:
        return document
    # A loop is quicker than a comprehension for the few fields that a script reads.
    selected = {}
    for name in fields:
        if name in document:
            selected[name] = document[name]
    return selected

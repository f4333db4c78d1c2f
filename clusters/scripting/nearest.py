"""Finds the real path that is most like one which no record has."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from clusters.scripting.kinds import Kinds, Path, path_text

# By the text of a missing path: how alike the best real one is, and its text.
Nearest = dict[str, tuple[float, str]]

MAX_NODES = 5000
MAX_CANDIDATES = 500
# A name elsewhere in the record must be this alike to be suggested.
ALIKE = 0.8
# Names come from producers, and the suggestion is advice to an agent.
_PLAIN_NAME = re.compile(r"[\w$.@:/-]{1,64}")
_MAX_STEPS = 8


def missing_paths(paths: list[Path], kinds: Kinds) -> list[Path]:
    """Members that were never found in something that was."""
    return [
        path
        for path in paths
        if path[-1] and not kinds.get(path_text(path)) and kinds.get(path_text(path[:-1]))
    ]


def find_nearest(missing: Iterable[Path], rows: list[dict[str, Any]]) -> Nearest:
    """A row holds the variables of one record."""
    real = list(islice(dict.fromkeys(_paths_in(rows)), MAX_CANDIDATES))
    nearest: Nearest = {}
    for path in missing:
        scored = [(_likeness(path, each), path_text(each)) for each in real if each != path]
        if (best := max(scored, default=(0, "")))[0]:
            nearest[path_text(path)] = best
    return nearest


def merge_nearest(nearest: Nearest, more: Nearest) -> None:
    for path, found in more.items():
        nearest[path] = max(found, nearest.get(path, found))


def _paths_in(rows: list[dict[str, Any]]) -> Iterator[Path]:
    """The shallowest first."""
    waiting: deque[tuple[Path, Any]] = deque(((), row) for row in rows[:MAX_CANDIDATES])
    for _ in range(MAX_NODES):
        if not waiting:
            return
        path, node = waiting.popleft()
        if len(path) > 1 and path[-1]:
            yield path
        if isinstance(node, list) and len(path) < _MAX_STEPS:
            waiting.extend(((*path, None), item) for item in node[:3])
        elif isinstance(node, dict) and len(path) < _MAX_STEPS:
            names = filter(_PLAIN_NAME.fullmatch, islice(node, MAX_CANDIDATES))
            waiting.extend(((*path, name), node[name]) for name in names)


def _likeness(wanted: Path, real: Path) -> float:
    ratio = SequenceMatcher(None, _folded(wanted), _folded(real)).ratio()
    if wanted[:-1] == real[:-1]:
        return ratio + 0.1
    return ratio if ratio >= ALIKE else 0


def _folded(path: Path) -> str:
    return re.sub(r"[\W_]", "", str(path[-1])[:100]).casefold()

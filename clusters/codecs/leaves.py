"""The values of a document with their paths, in bounded work whatever its size."""

from collections import deque
from itertools import islice
from typing import Any

from clusters.codecs.masks.rules import MAX_PATH_LENGTH
from clusters.codecs.rendering import cut_bytes

MAX_VALUES = 10_000
# Of one array, taken at even steps, so that a long one leaves room for the other fields.
MAX_ITEMS = 1000


def leaves_of(document: Any) -> tuple[list[tuple[str, Any]], bool]:
    """Those nearest the top come first. Also whether these are all."""
    pending = deque([("", document)] if isinstance(document, dict | list) else [])
    leaves: list[tuple[str, Any]] = []
    remaining, whole = MAX_VALUES, True
    while pending:
        path, node = pending.popleft()
        if isinstance(node, dict):
            members = islice(node.items(), remaining)
            inner = [(_shortened(f"{path}.{name}"), member) for name, member in members]
        elif isinstance(node, list):
            each, step = _shortened(f"{path}[*]"), -(-len(node) // MAX_ITEMS) or 1
            inner = [(each, item) for item in node[: remaining * step : step]]
        else:
            leaves.append((path.removeprefix("."), node))
            continue
        pending += inner
        remaining -= len(inner)
        whole &= len(inner) == len(node)
    return leaves, whole


def _shortened(path: str) -> str:
    if len(path) <= MAX_PATH_LENGTH and path.isascii():
        return path
    short = cut_bytes(path, MAX_PATH_LENGTH)
    return short if len(short) == len(path) else f"{short}…"

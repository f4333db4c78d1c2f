"""The type of an expression that needs no record, where its spelling shows it."""

import re
from dataclasses import replace

from tree_sitter import Node

from clusters.scripting import kinds
from clusters.scripting.integers import MAX_SAFE_INTEGER, integer_of
from clusters.scripting.kinds import Constant
from clusters.scripting.syntax import text

_NUMBER_TEXT = re.compile(r"-?\d+(\.\d+)?")
# As seconds these are the years 2001 to 2286, and as milliseconds the first months of 1970.
_EPOCH_SECONDS = range(10**9, 10**10)
_BY_TYPE = {
    **dict.fromkeys(("true", "false"), kinds.BOOLEAN),
    **dict.fromkeys(("object", "regex"), kinds.OBJECT),
}
_GIVES_NUMBER = re.compile(r"Date\.(now|parse|UTC)|Number|parse(Int|Float)|.*\.getTime", re.DOTALL)


def literal(node: Node) -> Constant | None:
    if node.type not in ("number", "string"):
        return _BY_TYPE.get(node.type)
    if any(integer_of(each) > MAX_SAFE_INTEGER for each in (node, *node.named_children)):
        return kinds.LONG_INTEGER
    if node.type == "number":
        if text(node).endswith("n"):
            return kinds.SMALL_BIGINT
        return kinds.SECONDS if integer_of(node) in _EPOCH_SECONDS else kinds.NUMBER
    if "\\" in text(node) or text(node)[1:-1].startswith(('"', "{")):
        return kinds.ANY_STRING
    return kinds.DIGITS if _NUMBER_TEXT.fullmatch(text(node)[1:-1]) else kinds.STRING


def call_result(function: str) -> Constant | None:
    return kinds.NUMBER if _GIVES_NUMBER.fullmatch(function) else None


def collection(items: list[object]) -> Constant:
    alike = {item.strict if isinstance(item, Constant) else None for item in items}
    first = items[0] if len(alike) == 1 else None
    return replace(kinds.OBJECT, items=first if isinstance(first, Constant) else None)

"""Spellings that give the same answer for every record, and that JavaScript accepts in silence."""

from collections.abc import Iterator

from tree_sitter import Node

from clusters.scripting.scripts import Scripts
from clusters.scripting.syntax import (
    FUNCTIONS,
    arguments_of,
    child,
    descendants,
    first_child,
    operator,
    parse,
    results_of,
    string_value,
    text,
)
from clusters.scripting.uses import ITERATING

_TYPEOF = ("undefined", "object", "boolean", "number", "bigint", "string", "symbol", "function")
_GIVE_ARRAYS = ("filter", "map", "flatMap", "split")


def mistakes_in(scripts: Scripts) -> Iterator[str]:
    for name, source in (("script", scripts.script), ("group_by", scripts.group_by)):
        root = parse(source)
        if not source.strip() or root.has_error:
            continue
        results = results_of(root)
        found = [mistake for node in descendants(root) if (mistake := _mistake(node))]
        if not results:
            found.append("returns nothing, which is the same for every record")
        elif name == "script":
            found += filter(None, map(_constant_condition, results))
        yield from (f"The {name} {mistake}." for mistake in dict.fromkeys(found))


def _mistake(node: Node) -> str:
    if node.type == "call_expression" and (method := _method(node)) in ITERATING:
        callback = next(iter(arguments_of(node)), None)
        body = child(callback, "body") if callback and callback.type in FUNCTIONS else None
        if body and body.type == "statement_block":
            results = list(map(text, results_of(body)))
            if method == "forEach" and "true" in results:
                return "returns true inside forEach, which drops it: use some"
            if method not in ("forEach", "map") and not results:
                return f"gives {method} a function that has braces and no return"
    elif node.type == "if_statement":
        return _constant_condition(child(node, "condition"))
    elif operator(node) in ("===", "!==", "==", "!="):
        left, right = child(node, "left"), child(node, "right")
        if "NaN" in (text(left), text(right)):
            return "compares with NaN, which equals nothing: a record shows it as the string 'NaN'"
        if operator(left) == "typeof" and string_value(right) not in (*_TYPEOF, None):
            return f"compares typeof with a word that it never gives: it gives {', '.join(_TYPEOF)}"
    return ""


def _constant_condition(condition: Node | None) -> str:
    """Why a condition, or a part of it, does not depend on the record."""
    waiting = [condition]
    while waiting:
        if (node := waiting.pop()) is None:
            continue
        if node.type == "parenthesized_expression":
            waiting.append(first_child(node))
        elif operator(node) in ("&&", "||"):
            if operator(node) == "||" and string_value(child(node, "right")):
                return "tests a bare string, which is always true: repeat the comparison"
            waiting += child(node, "left"), child(node, "right")
        elif node.type == "assignment_expression" and not _method(child(node, "right")):
            return "tests an assignment: compare with ==="
        elif node.type in FUNCTIONS:
            return "gives a function, which is always true: it is itself a function's body"
        elif (method := _method(node)) in _GIVE_ARRAYS:
            return f"tests the array that {method} gives, which is true even if empty: use some"
        elif method in ("indexOf", "findIndex", "search"):
            return f"tests what {method} gives, which is -1 and so true if nothing is found"
    return ""


def _method(call: Node | None) -> str:
    return text(child(child(call, "function"), "property"))

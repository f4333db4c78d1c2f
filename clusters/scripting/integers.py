"""Keeps a script's integers beyond 2^53 exact.

A record shows such an integer as a BigInt or, in Protobuf, as a string. A plain JavaScript
literal would be rounded to a neighbour, and `===` would find neither.
"""

import re
from decimal import Decimal

from tree_sitter import Node

from clusters.errors import QuotingError
from clusters.scripting.syntax import descendants, operator, parse, text

MAX_SAFE_INTEGER = 2**53 - 1
STRICT = ("===", "!==")
COMPARISONS = (*STRICT, "==", "!=", "<", "<=", ">", ">=")
LONG_DIGITS = re.compile(r"-?[1-9]\d{15,99}")
INTEGER = re.compile(r"(0x[\da-f]{1,99}|0[ob]\d{1,400}|[1-9]\d{0,99})n?")
FRACTION = re.compile(r"[\d.]{1,99}(e[+-]?\d{1,3})?")

Edit = tuple[int, int, str]


def with_exact_integers(script: str) -> str | None:
    """The script rewritten to compare long integers by their digits, or None if it holds none."""
    nodes = list(descendants(parse(script)))
    literals = [(node, n) for node in nodes if (n := integer_of(node)) > MAX_SAFE_INTEGER]
    if not literals:
        return None
    edits = [edit for node, n in literals for edit in _as_bigint(node, n)]
    for operand in (operand for node in nodes for operand in _strictly_compared(node)):
        edits.append((operand.start_byte, operand.start_byte, " digitsOf("))
        edits.append((operand.end_byte, operand.end_byte, ")"))
    source = bytearray(script.encode())
    for start, end, replacement in sorted(edits, reverse=True):
        source[start:end] = replacement.encode()
    return source.decode()


def integer_of(node: Node) -> int:
    """The magnitude of the integer that a literal spells, or 0."""
    if node.type == "string_fragment" and LONG_DIGITS.fullmatch(text(node)):
        return abs(int(text(node)))
    if node.type != "number":
        return 0
    if INTEGER.fullmatch(spelling := _spelling(node)):
        return int(spelling.removesuffix("n"), 0)
    # Past 64 bits, a number such as 1e300 is meant as a float.
    if FRACTION.fullmatch(spelling) and (number := Decimal(spelling)) <= 2**64:
        return int(number) if number == int(number) else 0
    return 0


def _spelling(number: Node) -> str:
    return text(number).lower().replace("_", "")


def _as_bigint(literal: Node, integer: int) -> list[Edit]:
    if literal.type != "number" or text(literal).endswith("n"):
        return []
    user = literal.parent
    while user and (user.type == "parenthesized_expression" or _is_negation(user)):
        user = user.parent
    if operator(user) in COMPARISONS:
        return [(literal.start_byte, literal.end_byte, f"{integer}n")]
    if not INTEGER.fullmatch(_spelling(literal)) and float(integer) == integer:
        return []
    raise QuotingError(
        "the script holds an integer beyond 2^53, which JavaScript would round",
        f"write {integer}n in place of {text(literal)}",
    )


def _is_negation(node: Node) -> bool:
    return node.type == "unary_expression" and operator(node) == "-"


def _strictly_compared(node: Node) -> list[Node]:
    if node.type == "binary_expression" and operator(node) in STRICT:
        return [*node.children_by_field_name("left"), *node.children_by_field_name("right")]
    if node.type == "switch_case":
        return node.children_by_field_name("value")
    if node.type == "switch_statement":
        brackets = node.children_by_field_name("value")
        return [inner for each in brackets for inner in each.named_children if not inner.is_extra]
    return []

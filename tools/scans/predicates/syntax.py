"""A script's syntax tree. V8 decides what is valid; this only helps to read it."""

from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

JAVASCRIPT = Language(tree_sitter_javascript.language())


def parse(script: str) -> Node:
    return Parser(JAVASCRIPT).parse(script.encode()).root_node


def descendants(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.children))


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def operator(node: Node | None) -> str:
    return text(node and node.child_by_field_name("operator"))


def error_place(script: str) -> str:
    """Where the first mistake seems to be, since V8 does not say."""
    for node in descendants(parse(script)):
        if node.is_error or node.is_missing:
            return f" (near line {node.start_point.row + 1})"
    return ""


def forgets_return(script: str, variables: tuple[str, ...]) -> bool:
    """Whether a script ends in a bare test such as `value.id === 7`, and so could never match."""
    root = parse(script)
    statements = [node for node in root.named_children if not node.is_extra]
    if not statements or root.has_error:
        return False
    last = statements[-1]
    if last.type not in ("expression_statement", "function_declaration"):
        return False
    if any(
        node.type == "return_statement" for each in statements[:-1] for node in descendants(each)
    ):
        return False
    return any(node.type == "identifier" and text(node) in variables for node in descendants(last))

"""A script's syntax tree. V8 decides what is valid; this only helps to read it."""

from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

JAVASCRIPT = Language(tree_sitter_javascript.language())
FUNCTIONS = (
    *("arrow_function", "function_declaration", "function_expression", "method_definition"),
    *("generator_function", "generator_function_declaration"),
)


def parse(script: str) -> Node:
    return Parser(JAVASCRIPT).parse(script.encode()).root_node


def descendants(root: Node, outside: tuple[str, ...] = ()) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        if node.type not in outside:
            waiting.extend(reversed(node.children))


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def operator(node: Node | None) -> str:
    return text(node and node.child_by_field_name("operator"))


def child(node: Node | None, field_name: str) -> Node | None:
    return node.child_by_field_name(field_name) if node else None


def first_child(node: Node) -> Node | None:
    return next(iter(_parts(node)), None)


def arguments_of(call: Node) -> list[Node]:
    arguments = child(call, "arguments")
    return _parts(arguments) if arguments else []


def string_value(node: Node | None) -> str | None:
    """Of a string literal without escapes."""
    return text(node)[1:-1] if node and node.type == "string" and "\\" not in text(node) else None


def results_of(body: Node) -> list[Node]:
    """The expressions that a function's own return statements give."""
    returns = (node for node in descendants(body, FUNCTIONS) if node.type == "return_statement")
    return list(filter(None, map(first_child, returns)))


def error_place(script: str) -> str:
    """Where the first mistake seems to be, since V8 does not say."""
    for node in descendants(parse(script)):
        if node.is_error or node.is_missing:
            return f" (near line {node.start_point.row + 1})"
    return ""


def forgets_return(script: str, variables: tuple[str, ...]) -> bool:
    """Whether a script looks at a record and then drops its answer, as `value.id === 7` does."""
    root = parse(script)
    names = {text(node) for node in descendants(root) if node.type == "identifier"}
    if root.has_error or names.isdisjoint(variables):
        return False
    if _parts(root)[-1].type == "expression_statement":
        return True
    return not any(
        node.type in ("return_statement", "throw_statement") and _parts(node)
        for node in descendants(root, outside=FUNCTIONS)
    )


def _parts(node: Node) -> list[Node]:
    return [
        part for part in node.named_children if not part.is_extra and part.type != "empty_statement"
    ]

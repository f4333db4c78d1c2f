"""Works out what scripts can see of a record. Whatever is not certain counts as seen."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from clusters.codecs.field_selection import Fields, Path, merge
from clusters.scripting.syntax import operator, parse, text

# Ways to reach a variable without spelling its name, and comments that the two parsers read apart.
OPAQUE = re.compile(r"\barguments\b|\\u(00[4-7]|\{)|<!--|-->|[\u2028\u2029]")
MAY_BE_RANDOM = re.compile(r"\bglobalThis\b|\bMath\b(?!\.(abs|ceil|floor|max|min|round|trunc)\b)")
# Strings and arrays have a length and indexes too, and a new prototype could see the whole object.
FIELD_NAME = re.compile(r"(?!length$|__proto__$|\d+$)[\w$ .@:/-]+", re.ASCII)


def fields_read(scripts: list[str], variables: tuple[str, ...]) -> dict[str, Fields]:
    """The variables that the scripts read, each with the fields that they read of it."""
    try:
        return _fields_read(scripts, variables)
    except RecursionError:
        return dict.fromkeys(variables)


def _fields_read(scripts: list[str], variables: tuple[str, ...]) -> dict[str, Fields]:
    paths: dict[str, list[Path]] = {}
    for script in scripts:
        root = parse(script)
        if root.has_error or OPAQUE.search(script):
            return dict.fromkeys(variables)
        if MAY_BE_RANDOM.search(script):
            # Math.random is seeded with the record's address.
            paths |= {"partition": [(None,)], "offset": [(None,)]}
        # Every spelling of a name must be accounted for, also one that seems to be in a string.
        for word in re.finditer(rf"\b({'|'.join(variables)})\b".encode(), script.encode()):
            node = root.descendant_for_byte_range(*word.span())
            if node and node.type == "identifier":
                paths.setdefault(word[0].decode(), []).extend(_paths(node))
            elif not node or node.type != "property_identifier":
                paths.setdefault(word[0].decode(), []).append((None,))
    return {name: merge(found) for name, found in paths.items()}


def _paths(node: Node) -> Iterator[Path]:
    """What is read of the object that an expression gives."""
    path: Path = ()
    while (user := node.parent) and node == user.child_by_field_name("object"):
        name = _name(user.child_by_field_name("property") or user.child_by_field_name("index"))
        if name is None:
            yield (*path, None)
            return
        node, path = user, (*path, name)
    while user and user.type == "parenthesized_expression":
        node, user = user, user.parent
    if user and user.type == "call_expression" and node == user.child_by_field_name("function"):
        # A method sees all of the object that it is called on.
        yield (*path[:-1], None)
    elif user and user.type == "variable_declarator" and node == user.child_by_field_name("value"):
        yield from _destructured(user.child_by_field_name("name"), path)
    else:
        yield path if _only_kind_matters(node) else (*path, None)


def _name(key: Node | None) -> str | None:
    if key and key.type == "string":
        name = text(key)[1:-1]
    elif key and key.type in ("property_identifier", "shorthand_property_identifier_pattern"):
        name = text(key)
    else:
        return None
    return name if FIELD_NAME.fullmatch(name) else None


def _destructured(pattern: Node | None, path: Path) -> Iterator[Path]:
    if not pattern or pattern.type != "object_pattern":
        yield (*path, None)
        return
    yield path
    for part in pattern.named_children:
        key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
        if (name := _name(key)) is None:
            yield (*path, None)
        else:
            yield from _destructured(part.child_by_field_name("value"), (*path, name))


def _only_kind_matters(node: Node) -> bool:
    """Whether every object would do as well as any other here, as in `value && …`."""
    user = node.parent
    if user is None:
        return False
    if user.type == "parenthesized_expression":
        return _only_kind_matters(user)
    if node == user.child_by_field_name("condition") or operator(user) in ("!", "typeof"):
        return True
    if operator(user) in ("&&", "||", "??"):
        is_guard = operator(user) == "&&" and node == user.child_by_field_name("left")
        return is_guard or _only_kind_matters(user)
    if operator(user) in ("==", "!="):
        return any(side.type == "null" for side in user.named_children)
    return operator(user) in ("===", "!==")

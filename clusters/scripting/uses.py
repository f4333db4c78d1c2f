"""Which paths a script reads, and what it compares them with. What is not certain is left out.

`fields_read` includes it, since that decides what is decoded. This decides only what is checked.
"""

from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

from tree_sitter import Node

from clusters.scripting import constants, kinds
from clusters.scripting.kinds import Constant, Path, ValueKind
from clusters.scripting.scripts import Scripts
from clusters.scripting.syntax import (
    FUNCTIONS,
    arguments_of,
    child,
    descendants,
    first_child,
    operator,
    parse,
    string_value,
    text,
)

MAX_PATHS = 100
MAX_NAME_LENGTH = 200

Relation = Literal["equal", "ordered", "text"]
Operand = Path | Constant | None
Names = ChainMap[str, Operand]

# Array methods: those whose callback gets each item, and those that give some items, or one.
ITERATING = frozenset(
    ("some", "every", "filter", "find", "findLast", "findIndex", "forEach", "map", "flatMap")
)
_GIVE_ITEMS = frozenset(("filter", "slice", "sort", "toSorted", "reverse", "toReversed"))
_GIVE_AN_ITEM = frozenset(("find", "findLast", "at"))
_LOOK_UP = frozenset(("includes", "indexOf", "has"))
_BUILT_IN = frozenset(("__proto__", "constructor", "buffer", "byteOffset", "byteLength"))
_ASSIGNING = ("assignment_expression", "augmented_assignment_expression")
_SCOPES = ("statement_block", "for_statement", "switch_body", "catch_clause", *FUNCTIONS)
_AS_TEXT = ~(ValueKind.OBJECT | ValueKind.BYTES)


class ConstantComparison(NamedTuple):
    # What the path must hold for any of its comparisons to be true.
    accepts: ValueKind
    other: str


@dataclass
class ScriptUses:
    # Each comes after the one that it extends.
    paths: list[Path] = field(default_factory=list)
    # Paths whose content counts, and not only their members or their presence.
    contents: set[Path] = field(default_factory=set)
    comparisons: dict[tuple[Path, Relation], ConstantComparison] = field(default_factory=dict)
    # Paths that are compared with each other by === or !==.
    pairs: list[tuple[Path, Path]] = field(default_factory=list)


@lru_cache(maxsize=16)
def uses_of(scripts: Scripts, variables: tuple[str, ...]) -> ScriptUses:
    uses = ScriptUses()
    for root in map(parse, (scripts.script, scripts.group_by)):
        if not root.has_error:
            with suppress(RecursionError):
                _UseFinder(uses, root).read(variables)
    return uses


class _UseFinder:
    """Each `_on_` method gives the operand that a node of that type stands for."""

    def __init__(self, uses: ScriptUses, root: Node) -> None:
        self._uses, self._root = uses, root
        targets = (child(node, "left") for node in descendants(root) if node.type in _ASSIGNING)
        self._reassigned = {text(target) for target in targets}

    def read(self, variables: tuple[str, ...]) -> None:
        known = {name: (name,) for name in variables if name not in self._reassigned}
        self._operand(self._root, ChainMap(dict(known)))

    def _operand(self, node: Node | None, names: Names) -> Operand:
        if node is None:
            return None
        if method := getattr(self, f"_on_{node.type}", None):
            operand: Operand = method(node, names)
            return operand
        parameters = child(node, "parameters") or child(node, "parameter")
        if node.type in _SCOPES:
            names = names.new_child()
            self._bind(parameters, None, names)
        for part in node.named_children:
            if part != parameters:
                operand = self._operand(part, names)
                if part != child(node, "condition") and node.type != "return_statement":
                    self._note_content(operand)
        return constants.literal(node)

    def _on_identifier(self, node: Node, names: Names) -> Operand:
        return self._note(names.get(text(node)))

    _on_shorthand_property_identifier = _on_identifier

    def _on_parenthesized_expression(self, node: Node, names: Names) -> Operand:
        return self._operand(first_child(node), names)

    def _on_member_expression(self, node: Node, names: Names) -> Operand:
        owner = self._operand(child(node, "object"), names)
        return self._member(owner, text(child(node, "property")))

    def _on_subscript_expression(self, node: Node, names: Names) -> Operand:
        owner, index = self._operand(child(node, "object"), names), child(node, "index")
        self._note_content(self._operand(index, names))
        return self._member(owner, string_value(index))

    def _on_array(self, node: Node, names: Names) -> Operand:
        items = [self._operand(item, names) for item in node.named_children if not item.is_extra]
        self._note_content(*items)
        return constants.collection(list(items))

    def _on_template_substitution(self, node: Node, names: Names) -> None:
        self._compare(self._operand(first_child(node), names), "text", _AS_TEXT, "")

    def _on_assignment_expression(self, node: Node, names: Names) -> None:
        self._note_content(self._operand(child(node, "right"), names))

    def _on_unary_expression(self, node: Node, names: Names) -> Operand:
        operand = self._operand(child(node, "argument"), names)
        return operand if operator(node) == "-" and isinstance(operand, Constant) else None

    def _on_binary_expression(self, node: Node, names: Names) -> Operand:
        left, right = (self._operand(child(node, side), names) for side in ("left", "right"))
        sign = operator(node)
        if sign in ("||", "??") and isinstance(right, Constant):
            return left
        if sign == "in" and (name := string_value(child(node, "left"))):
            self._member(right, name)
        elif sign in ("+", "-", "*", "/", "%"):
            self._note_content(left, right)
            return kinds.NUMBER if {left, right} <= {kinds.NUMBER, kinds.SECONDS} else None
        elif sign in ("===", "!==", "==", "!=", "<", "<=", ">", ">="):
            self._relate(left, sign, right)
        return None

    def _on_switch_statement(self, node: Node, names: Names) -> None:
        subject, body = self._operand(child(node, "value"), names), child(node, "body")
        for case in body.named_children if body else ():
            self._relate(subject, "===", self._operand(child(case, "value"), names))
        self._operand(body, names)

    def _on_new_expression(self, node: Node, names: Names) -> Operand:
        arguments = [self._operand(each, names) for each in arguments_of(node)]
        self._note_content(*arguments)
        made, first = text(child(node, "constructor")), next(iter(arguments), None)
        if made == "Set" and isinstance(first, Constant):
            return first
        return kinds.DATE if made == "Date" else None

    def _on_call_expression(self, node: Node, names: Names) -> Operand:
        function = child(node, "function")
        is_method = function is not None and function.type == "member_expression"
        method = text(child(function, "property")) if is_method else ""
        owner = self._operand(child(function, "object") if is_method else function, names)
        self._note_content(owner)
        item = self._member(owner, None) if method in ITERATING | _GIVE_AN_ITEM else None
        arguments = [self._argument(each, item, names) for each in arguments_of(node)]
        first = next(iter(arguments), None)
        if text(function) != "Array.isArray":
            self._note_content(*arguments)
        if method in _LOOK_UP and isinstance(owner, Constant):
            self._relate(first, "===", owner.items)
        elif method in _LOOK_UP and isinstance(first, Constant):
            self._relate(self._member(owner, None), "===", first)
        elif text(function) == "String" or (method == "test" and isinstance(owner, Constant)):
            self._compare(first, "text", _AS_TEXT, "")
        if method in _GIVE_ITEMS and isinstance(owner, tuple):
            return owner
        return item if method in _GIVE_AN_ITEM else constants.call_result(text(function))

    def _argument(self, node: Node, item: Operand, names: Names) -> Operand:
        if node.type not in FUNCTIONS or item is None:
            return self._operand(node, names)
        names, several = names.new_child(), child(node, "parameters")
        self._bind(several, None, names)
        self._bind(first_child(several) if several else child(node, "parameter"), item, names)
        self._operand(child(node, "body"), names)
        return None

    def _on_variable_declarator(self, node: Node, names: Names) -> None:
        self._bind(child(node, "name"), self._operand(child(node, "value"), names), names)

    def _on_for_in_statement(self, node: Node, names: Names) -> None:
        source, names = self._operand(child(node, "right"), names), names.new_child()
        self._note_content(source)
        item = self._member(source, None) if operator(node) == "of" else None
        self._bind(child(node, "left"), item, names)
        self._operand(child(node, "body"), names)

    def _bind(self, pattern: Node | None, operand: Operand, names: Names) -> None:
        if pattern is None:
            return
        if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
            names[text(pattern)] = None if text(pattern) in self._reassigned else operand
        elif pattern.type == "object_pattern":
            for part in pattern.named_children:
                key = child(part, "key") or child(part, "left") or part
                name = text(key) if "property_identifier" in key.type else string_value(key)
                member = self._member(operand, name) if name else None
                self._bind(child(part, "value") or key, member, names)
        else:
            target = child(pattern, "left")
            for part in [target] if target else pattern.named_children:
                self._bind(part, None, names)

    def _member(self, owner: Operand, name: str | None) -> Operand:
        if not isinstance(owner, tuple) or name in _BUILT_IN or len(name or "") > MAX_NAME_LENGTH:
            return None
        return self._note((*owner, name))

    def _note(self, operand: Operand) -> Operand:
        if not isinstance(operand, tuple) or operand in self._uses.paths:
            return operand
        if len(self._uses.paths) >= MAX_PATHS:
            return None
        self._uses.paths.append(operand)
        return operand

    def _note_content(self, *operands: Operand) -> None:
        self._uses.contents.update(each for each in operands if isinstance(each, tuple))

    def _relate(self, left: Operand, sign: str, right: Operand) -> None:
        if left is None or right is None:
            return
        for path, other in ((left, right), (right, left)):
            if not isinstance(other, Constant):
                continue
            if sign[0] in "<>":
                self._compare(path, "ordered", other.ordered, other.name)
            else:
                self._compare(
                    path, "equal", other.strict if len(sign) == 3 else other.loose, other.name
                )
        if len(sign) == 3 and isinstance(left, tuple) and isinstance(right, tuple):
            self._note_content(left, right)
            self._uses.pairs.append((left, right))

    def _compare(self, path: Operand, relation: Relation, accepts: ValueKind, other: str) -> None:
        if not isinstance(path, tuple):
            return
        self._note_content(path)
        known = self._uses.comparisons.get((path, relation), ConstantComparison(accepts, other))
        self._uses.comparisons[path, relation] = known._replace(accepts=known.accepts | accepts)

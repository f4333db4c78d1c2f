"""An Avro schema as a tree, with every name resolved."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from clusters.codecs.avro.logical import LogicalType, logical_type
from clusters.codecs.tagged_types import inline_tags
from clusters.registry.schemas import BadSchema

PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
NO_DEFAULT = object()
# The member that names a record's branch in a union of several. No Avro field can be called so.
BRANCH = "@type"

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


class AvroField(NamedTuple):
    name: str
    type: AvroType
    default: Any
    tags: frozenset[str] = frozenset()


@dataclass(eq=False, repr=False)
class AvroType:
    # A primitive's name, or record, enum, fixed, array, map or union.
    kind: str
    # In full for a record, enum or fixed; otherwise the kind.
    name: str
    fields: list[AvroField] = field(default_factory=list)
    # A union's branches, or the one type of an array's items or a map's values.
    members: list[AvroType] = field(default_factory=list)
    symbols: tuple[str, ...] = ()
    size: int = 0
    logical: LogicalType | None = None
    tags: frozenset[str] = frozenset()

    @cached_property
    def names_its_records(self) -> bool:
        """Whether this union has several branches that are shown as objects."""
        return sum(branch.kind in ("record", "map") for branch in self.members) > 1

    @cached_property
    def optional(self) -> AvroType | None:
        """The other branch, if this is a union of that and null."""
        present = [branch for branch in self.members if branch.kind != "null"]
        return present[0] if (len(self.members), len(present)) == (2, 1) else None

    @cached_property
    def empty_values(self) -> int:
        """How many values this decodes to if it takes no bytes; 0 if it takes any."""
        if self.kind != "record":
            return int(self.kind == "null" or (self.kind == "fixed" and not self.size))
        counts = [each.type.empty_values for each in self.fields]
        return 1 + sum(counts) if all(counts) else 0


def parse_schema(text: str, references: Iterable[str] = ()) -> AvroType:
    parser = _Parser()
    try:
        for reference in references:
            parser.parse(_load(reference), "")
        return parser.parse(_load(text), "")
    except ValueError as error:
        raise BadSchema(f"The Avro schema is not valid JSON: {error}.") from None


def _load(text: str) -> Any:
    """Avro's Java parser allows comments, and many files begin with a licence in one."""
    return json.loads(
        _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    )


class _Parser:
    def __init__(self) -> None:
        self._named: dict[str, AvroType] = {}

    def parse(self, schema: Any, namespace: str) -> AvroType:
        if isinstance(schema, list):
            branches = [self.parse(branch, namespace) for branch in schema]
            if any(branch.kind == "union" for branch in branches):
                raise BadSchema("The Avro schema has a union directly inside a union.")
            return AvroType("union", "union", members=branches)
        if isinstance(schema, str):
            return self._lookup(schema, namespace)
        parsed = self._parse_object(schema, namespace)
        parsed.tags |= inline_tags(schema)
        return parsed

    def _parse_object(self, schema: Any, namespace: str) -> AvroType:
        kind = _attribute(schema, "type", object)
        if kind in PRIMITIVES:
            return AvroType(kind, kind, logical=logical_type(kind, schema))
        if kind in ("array", "map"):
            member = _attribute(schema, "items" if kind == "array" else "values", object)
            return AvroType(kind, kind, members=[self.parse(member, namespace)])
        if kind in ("record", "error", "enum", "fixed"):
            return self._define("record" if kind == "error" else kind, schema, namespace)
        return self.parse(kind, namespace)

    def _lookup(self, name: str, namespace: str) -> AvroType:
        if name in PRIMITIVES:
            return AvroType(name, name)
        found = self._named.get(_full_name(name, namespace)) or self._named.get(name)
        if found is None:
            raise BadSchema(f"The Avro schema uses the type {name!r}, which it does not define.")
        return found

    def _define(self, kind: str, schema: Any, namespace: str) -> AvroType:
        own = schema.get("namespace")
        name = _full_name(_attribute(schema, "name", str), namespace if own is None else own)
        defined = self._named[name] = AvroType(kind, name)
        if kind == "enum":
            defined.symbols = tuple(map(str, _attribute(schema, "symbols", list)))
        elif kind == "fixed":
            defined.size = _attribute(schema, "size", int)
            defined.logical = logical_type(kind, schema)
            if defined.size < 0:
                raise BadSchema(f"The Avro type {name} has a negative size.")
        else:
            defined.fields = [
                AvroField(
                    _attribute(each, "name", str),
                    self.parse(_attribute(each, "type", object), name.rpartition(".")[0]),
                    each.get("default", NO_DEFAULT),
                    inline_tags(each),
                )
                for each in _attribute(schema, "fields", list)
            ]
            if len({each.name for each in defined.fields}) < len(defined.fields):
                raise BadSchema(f"The Avro record {name} has two fields of one name.")
        return defined


def _full_name(name: str, namespace: str) -> str:
    return (name if "." in name else f"{namespace}.{name}").removeprefix(".")


def _attribute(schema: Any, name: str, kind: type) -> Any:
    if not (isinstance(schema, dict) and name in schema and isinstance(schema[name], kind)):
        raise BadSchema(f"The Avro schema lacks a valid {name!r} in {json.dumps(schema)[:100]}.")
    return schema[name]

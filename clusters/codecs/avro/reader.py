"""Reads Avro with Python source that is generated once for each schema.

A library's reader would need a second pass to convert logical types and branches, could not hold
dates beyond year 9999, and trusts lengths and nesting, so that a few bytes could hang or crash it.
A schema's own text enters the source only through `repr`.
"""

import struct
from collections.abc import Callable
from itertools import count
from textwrap import indent
from typing import Any

from clusters.codecs.avro.logical import bytes_text
from clusters.codecs.avro.types import BRANCH, AvroType
from clusters.codecs.decoded import MAX_DEPTH, Undecodable
from clusters.codecs.framing import read_long
from clusters.codecs.scalars import double_value, float_value
from clusters.registry.schemas import BadSchema

# Nulls and empty records take no bytes, so the payload's size does not bound their number.
MAX_EMPTY_VALUES = 100_000

Reader = Callable[[bytes, int], Any]

_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "float": float_value,
    "double": double_value,
    "bytes": bytes_text,
    "fixed": bytes_text,
}

_LONG = """\
n = data[at]
if n < 128:
    {0} = ONE_BYTE[n]
    at += 1
else:
    {0}, at = read_long(data, at)
"""
# One byte with neither the continuation bit nor the sign bit is twice the size.
_SIZE = """\
n = data[at]
if n & 129:
    n, at = read_size(data, at)
else:
    n >>= 1
    at += 1
"""
_BLOCKS = """\
found = {empty}
while True:
    if not data[at]:
        return {result}, at + 1
    count, at = read_block(data, at, {empty_values}, budget)
    if not count:
        return {result}, at
    for _ in range(count):
{item}"""


def conversion(of: AvroType) -> Callable[[Any], Any] | None:
    """From a primitive's or a fixed's stored value to what is shown, if they differ."""
    return of.logical.show if of.logical else _CONVERSIONS.get(of.kind)


def read_size(data: bytes, at: int) -> tuple[int, int]:
    size, at = read_long(data, at)
    if size < 0:
        raise Undecodable("a length or an index is negative")
    return size, at


def read_block(data: bytes, at: int, empty_values: int, budget: list[int]) -> tuple[int, int]:
    """The number of items in a block. A negative count is followed by the block's size."""
    items, at = read_long(data, at)
    if items < 0:
        items, at = -items, read_long(data, at)[1]
    budget[0] -= items * empty_values
    if budget[0] < 0:
        raise Undecodable(f"its arrays hold more than {MAX_EMPTY_VALUES:,} empty values")
    if not empty_values and items > len(data) - at:
        raise Undecodable("an array or map claims more items than there are bytes")
    return items, at


class ReaderSource:
    """Each method returns statements that read `data` from `at` into a variable."""

    def __init__(self) -> None:
        self._numbers = count()
        self._functions: dict[AvroType, str] = {}
        self._source: list[str] = []
        self._scope: dict[str, Any] = {
            "ONE_BYTE": tuple((byte >> 1) ^ -(byte & 1) for byte in range(128)),
            "read_long": read_long,
            "read_size": read_size,
            "read_block": read_block,
            "unpack_float": struct.Struct("<f").unpack_from,
            "unpack_double": struct.Struct("<d").unpack_from,
        }

    def compile(self, root: AvroType) -> Reader:
        name = self.define(self.value(root, "value") + "return value, at\n")
        exec("".join(self._source), self._scope)
        read_root = self._scope[name]

        def read(data: bytes, start: int) -> Any:
            try:
                document, end = read_root(data, start, MAX_DEPTH, [MAX_EMPTY_VALUES])
            except UnicodeDecodeError:
                raise Undecodable("a string is not valid UTF-8") from None
            except (IndexError, ValueError, struct.error):
                raise Undecodable("it ends early, or does not fit the schema") from None
            if end > len(data):
                raise Undecodable("it ends early, or does not fit the schema")
            if end < len(data):
                raise Undecodable(f"{len(data) - end} bytes are left over after it")
            return document

        return read

    def value(self, of: AvroType, target: str) -> str:
        if of.kind == "union":
            return self.union(of, target)
        if of.kind in ("record", "array", "map"):
            return f"{target}, at = {self.function(of)}(data, at, depth - 1, budget)\n"
        if convert := conversion(of):
            return self.raw(of, target) + f"{target} = {self.constant(convert)}({target})\n"
        return self.raw(of, target)

    def raw(self, of: AvroType, target: str) -> str:
        match of.kind:
            case "null":
                return f"{target} = None\n"
            case "boolean":
                return f"{target} = (False, True)[data[at]]\nat += 1\n"
            case "int" | "long":
                return _LONG.format(target)
            case "float":
                return f"{target} = unpack_float(data, at)[0]\nat += 4\n"
            case "double":
                return f"{target} = unpack_double(data, at)[0]\nat += 8\n"
            case "enum":
                return _SIZE + f"{target} = {self.constant(of.symbols)}[n]\n"
            case "fixed":
                return f"{target} = data[at:(at := at + {of.size:d})]\n"
            case "bytes":
                return _SIZE + f"{target} = data[at:(at := at + n)]\n"
        return _SIZE + f"{target} = data[at:(at := at + n)].decode()\n"

    def union(self, of: AvroType, target: str) -> str:
        cases = ""
        for index, branch in enumerate(of.members):
            body = self.value(branch, target)
            if branch.kind == "record" and of.names_its_records:
                body += f"{target} = {{{BRANCH!r}: {branch.name!r}, **{target}}}\n"
            cases += f"case {index}:\n{_block(body)}"
        return _SIZE + "match n:\n" + _block(cases + "case _:\n    raise IndexError\n")

    def record(self, of: AvroType) -> str:
        if of.empty_values > MAX_EMPTY_VALUES:
            raise BadSchema(f"The Avro record {of.name} expands to too many empty values.")
        targets = {each.name: f"field{index}" for index, each in enumerate(of.fields)}
        body = "".join(self.value(each.type, targets[each.name]) for each in of.fields)
        members = ", ".join(f"{name!r}: {targets[name]}" for name in sorted(targets))
        return f"{body}return {{{members}}}, at\n"

    def array(self, of: AvroType) -> str:
        [items] = of.members
        item = self.value(items, "item") + "found.append(item)\n"
        return _BLOCKS.format(
            empty="[]", result="found", empty_values=items.empty_values, item=_block(_block(item))
        )

    def map(self, of: AvroType) -> str:
        item = self.raw(AvroType("string", "string"), "key")
        item += self.value(of.members[0], "item") + "found[key] = item\n"
        result = "dict(sorted(found.items()))"
        return _BLOCKS.format(empty="{}", result=result, empty_values=0, item=_block(_block(item)))

    def function(self, of: AvroType) -> str:
        if of not in self._functions:
            # Named before its body is made, since a record may hold itself.
            name = self._functions[of] = f"read{next(self._numbers)}"
            self.define(getattr(self, of.kind)(of), name)
        return self._functions[of]

    def define(self, body: str, name: str = "") -> str:
        name = name or f"read{next(self._numbers)}"
        checked = f"if depth < 0:\n    raise RecursionError\n{body}"
        self._source.append(f"def {name}(data, at, depth, budget):\n{_block(checked)}")
        return name

    def constant(self, value: Any) -> str:
        name = f"constant{next(self._numbers)}"
        self._scope[name] = value
        return name


def _block(statements: str) -> str:
    return indent(statements, "    ")

"""The types that a script can find at a path, and which of them a constant can be compared with."""

import re
from dataclasses import dataclass, replace
from enum import IntFlag, auto

# A variable, then member names. None stands for any item of an array or member of an object.
Path = tuple[str | None, ...]
# By `path_text`, each `ValueKind` that was found there in any record.
Kinds = dict[str, int]

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)


class ValueKind(IntFlag):
    """Jobs and cursors store these numbers, so a new one goes last. `kinds.js` tells them apart."""

    NULL = auto()
    BOOLEAN = auto()
    NUMBER = auto()
    STRING = auto()
    # A string that JavaScript can convert to a number.
    DIGITS = auto()
    # A string with NUL among its first two characters: UTF-16, or a binary number.
    NUL_TEXT = auto()
    MASKED = auto()
    BYTES = auto()
    ARRAY = auto()
    OBJECT = auto()
    DATE = auto()
    # A string that begins as a JSON string or object does.
    JSON_TEXT = auto()


NOTHING, ANYTHING = ValueKind(0), ~ValueKind(0)
PLAIN_TEXT = ValueKind.STRING | ValueKind.DIGITS
TEXT = PLAIN_TEXT | ValueKind.JSON_TEXT
NUMERIC = ValueKind.NUMBER | ValueKind.DIGITS | ValueKind.BOOLEAN

_NAMES = {
    ValueKind.NULL: "null",
    ValueKind.BOOLEAN: "a boolean",
    ValueKind.NUMBER: "a number",
    ValueKind.STRING: "a string",
    ValueKind.DIGITS: "a string",
    ValueKind.NUL_TEXT: "a string with NUL bytes",
    ValueKind.MASKED: "masked",
    ValueKind.BYTES: "a byte array",
    ValueKind.ARRAY: "an array",
    ValueKind.OBJECT: "an object",
    ValueKind.DATE: "a Date",
    ValueKind.JSON_TEXT: "unparsed JSON text",
}


@dataclass(frozen=True)
class Constant:
    """An operand whose type the script shows, and the kinds with which a comparison can hold."""

    name: str
    # With ===, with ==, and with < or >.
    strict: ValueKind
    loose: ValueKind
    ordered: ValueKind
    # Of an array or a set, if they are all alike.
    items: "Constant | None" = None


NUMBER = Constant("a number", ValueKind.NUMBER, NUMERIC, NUMERIC | ValueKind.DATE)
SECONDS = replace(NUMBER, name="a number that is no time in milliseconds", ordered=NUMERIC)
SMALL_BIGINT = replace(NUMBER, name="a BigInt below 2^53", strict=NOTHING)
# `integers.py` makes it equal to its digits.
LONG_INTEGER = replace(NUMBER, strict=ValueKind.NUMBER | TEXT, loose=NUMERIC | TEXT)
STRING = Constant("a string", PLAIN_TEXT, PLAIN_TEXT | ValueKind.ARRAY, TEXT)
DIGITS = Constant("a string", PLAIN_TEXT, PLAIN_TEXT | NUMERIC, TEXT | NUMERIC | ValueKind.DATE)
ANY_STRING = replace(
    STRING, strict=TEXT | ValueKind.NUL_TEXT, loose=TEXT | ValueKind.NUL_TEXT | ValueKind.ARRAY
)
BOOLEAN = Constant("a boolean", ValueKind.BOOLEAN, NUMERIC, NUMERIC)
DATE = Constant("a new Date", NOTHING, NOTHING, NUMBER.ordered)
OBJECT = Constant("a new object, array or pattern", NOTHING, TEXT, ANYTHING)


def kinds_text(kinds: ValueKind) -> str:
    return " or ".join(dict.fromkeys(_NAMES[kind] for kind in kinds))


def path_text(path: Path) -> str:
    return "".join(map(_step_text, path)).removeprefix(".")


def merge_kinds(kinds: Kinds, more: Kinds) -> None:
    for path, found in more.items():
        kinds[path] = kinds.get(path, 0) | found


def _step_text(name: str | None) -> str:
    if name is None:
        return "[*]"
    return f".{name}" if _IDENTIFIER.fullmatch(name) else f"[{name!r}]"

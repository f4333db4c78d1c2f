"""The types that a script can find at a path, and which of them a constant can be compared with."""

import re
from dataclasses import dataclass, replace
from enum import IntFlag, auto

# A variable, then member names. None stands for any item of an array or member of an object.
Path = tuple[str | None, ...]
# By `path_text`, each `Kind` that was found there in any record.
Kinds = dict[str, int]

_IDENTIFIER = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)


class Kind(IntFlag):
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


NOTHING, ANYTHING = Kind(0), ~Kind(0)
PLAIN_TEXT = Kind.STRING | Kind.DIGITS
TEXT = PLAIN_TEXT | Kind.JSON_TEXT
NUMERIC = Kind.NUMBER | Kind.DIGITS | Kind.BOOLEAN

_NAMES = {
    Kind.NULL: "null",
    Kind.BOOLEAN: "a boolean",
    Kind.NUMBER: "a number",
    Kind.STRING: "a string",
    Kind.DIGITS: "a string",
    Kind.NUL_TEXT: "a string with NUL bytes",
    Kind.MASKED: "masked",
    Kind.BYTES: "a byte array",
    Kind.ARRAY: "an array",
    Kind.OBJECT: "an object",
    Kind.DATE: "a Date",
    Kind.JSON_TEXT: "unparsed JSON text",
}


@dataclass(frozen=True)
class Constant:
    """An operand whose type the script shows, and the kinds with which a comparison can hold."""

    name: str
    # With ===, with ==, and with < or >.
    strict: Kind
    loose: Kind
    ordered: Kind
    # Of an array or a set, if they are all alike.
    items: "Constant | None" = None


NUMBER = Constant("a number", Kind.NUMBER, NUMERIC, NUMERIC | Kind.DATE)
SECONDS = replace(NUMBER, name="a number that is no time in milliseconds", ordered=NUMERIC)
SMALL_BIGINT = replace(NUMBER, name="a BigInt below 2^53", strict=NOTHING)
# `integers.py` makes it equal to its digits.
LONG_INTEGER = replace(NUMBER, strict=Kind.NUMBER | TEXT, loose=NUMERIC | TEXT)
STRING = Constant("a string", PLAIN_TEXT, PLAIN_TEXT | Kind.ARRAY, TEXT)
DIGITS = Constant("a string", PLAIN_TEXT, PLAIN_TEXT | NUMERIC, TEXT | NUMERIC | Kind.DATE)
ANY_STRING = replace(STRING, strict=TEXT | Kind.NUL_TEXT, loose=TEXT | Kind.NUL_TEXT | Kind.ARRAY)
BOOLEAN = Constant("a boolean", Kind.BOOLEAN, NUMERIC, NUMERIC)
DATE = Constant("a new Date", NOTHING, NOTHING, NUMBER.ordered)
OBJECT = Constant("a new object, array or pattern", NOTHING, TEXT, ANYTHING)


def kinds_text(kinds: Kind) -> str:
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

"""The values that a field may hold, and how each is spelled in an action log.

An error here is the predicate of a sentence ("must not be empty"); the caller adds its subject.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from clusters.errors import RequestError
from clusters.wording import quoted

V = TypeVar("V")

RESERVED = ",:@~.|"


class ValueType(Protocol):
    def read(self, text: str) -> Any: ...

    def write(self, value: Any) -> str: ...


@dataclass(frozen=True)
class NameValue:
    """An id. The playground reads reserved characters in one, but not reliably."""

    reserved: str = RESERVED

    def read(self, text: str) -> str:
        if not text:
            raise RequestError("must not be empty")
        return text

    def write(self, value: str) -> str:
        for character in self.reserved:
            if character in value:
                raise RequestError(
                    f"{quoted(value)} holds {character!r}; "
                    f"it must be free of {' '.join(self.reserved)}"
                )
        return self.read(value)


NAME = NameValue()
DOTTED_NAME = NameValue(RESERVED.replace(".", ""))


@dataclass(frozen=True)
class NameList:
    joiner: str
    item: NameValue = NAME
    skips_empty: bool = False

    def read(self, text: str) -> list[str]:
        names = [name for name in text.split(self.joiner) if name or not self.skips_empty]
        self._check(names)
        return names

    def write(self, value: list[str]) -> str:
        self._check(value)
        return self.joiner.join(map(self.item.write, value))

    def _check(self, names: list[str]) -> None:
        if not names or not all(names):
            raise RequestError("must list at least one name, and no empty one")


@dataclass(frozen=True)
class IntegerValue:
    """A 64-bit integer in its one plain spelling."""

    least: int | None = None
    # The playground loads some negative numbers that no link should carry.
    reads_lower: bool = False

    def read(self, text: str) -> int:
        if not re.fullmatch("0|-?[1-9][0-9]{0,18}", text) or not -(2**63) <= int(text) < 2**63:
            raise RequestError(f"must be a plain 64-bit integer such as 500, not {quoted(text)}")
        return int(text) if self.reads_lower else self._bounded(int(text))

    def write(self, value: int) -> str:
        return str(self._bounded(value))

    def _bounded(self, number: int) -> int:
        if self.least is not None and number < self.least:
            raise RequestError(f"must be at least {self.least}, not {number}")
        return number


@dataclass(frozen=True)
class ChoiceValue:
    meanings: Mapping[str, str | bool]

    @classmethod
    def of(cls, *words: str) -> "ChoiceValue":
        return cls({word: word for word in words})

    def read(self, text: str) -> str | bool:
        return one_of(self.meanings, text)

    def write(self, value: str | bool) -> str:
        return one_of({meaning: text for text, meaning in self.meanings.items()}, value)


BOOLEAN = ChoiceValue({"true": True, "false": False})


@dataclass(frozen=True)
class PatternValue:
    pattern: str
    description: str

    def read(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise RequestError(f"must be {self.description}, not {quoted(text)}")
        return text

    write = read


@dataclass(frozen=True)
class TextValue:
    """Any text. The escape character `~` comes first in `escapes`."""

    escapes: Mapping[str, str]

    def read(self, text: str) -> str:
        for character, escape in reversed(list(self.escapes.items())):
            text = text.replace(escape, character)
        return text

    def write(self, value: str) -> str:
        for character, escape in self.escapes.items():
            value = value.replace(character, escape)
        return value


def one_of(options: Mapping[Any, V], given: object) -> V:
    if given not in options:
        allowed = ", ".join(repr(option) for option in options)
        raise RequestError(f"must be one of {allowed}, not {quoted(str(given))}")
    return options[given]

"""Which topics, groups and subjects a call may use, and which it has used."""

from collections.abc import Iterable, Mapping
from typing import Literal, TypeVar

T = TypeVar("T")

Kind = Literal["topic", "group", "subject"]


class Scope:
    """It allows everything."""

    def __init__(self) -> None:
        # In order of first use, for the audit record.
        self.used: dict[tuple[Kind, str], None] = {}

    def allows(self, kind: Kind, name: str, *, write: bool = False) -> bool:
        return True

    def check(self, kind: Kind, name: str, *, write: bool = False) -> str:
        """For a name that the caller gave. Returns it."""
        self.used[kind, name] = None
        return name

    def check_all(self, kind: Kind, names: Iterable[str]) -> list[str]:
        return [self.check(kind, name) for name in names]

    def visible(self, kind: Kind, listing: Mapping[str, T]) -> dict[str, T]:
        """For names that Kafka gave, which the audit record does not list."""
        return {name: entry for name, entry in listing.items() if self.allows(kind, name)}

"""Schemas as a registry stores them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clusters.errors import ClusterError


class BadSchema(ClusterError):
    """A schema that cannot be compiled."""


class SchemaText(NamedTuple):
    # The name by which other schemas refer to it.
    name: str
    text: str


class Reference(NamedTuple):
    name: str
    subject: str
    version: int


@dataclass(frozen=True)
class StoredSchema:
    format: str
    text: str
    references: tuple[Reference, ...]
    # 0 if it was found by its GUID.
    id: int = 0
    guid: str = ""
    subject: str = ""
    version: int | None = None
    # Such as ":.prod:", which its references are relative to. Empty for the default context.
    context: str = ""
    # Its data contract, as in the registry's API. Rules may encrypt the fields that tags name.
    rule_set: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def rules(self) -> list[dict[str, Any]]:
        return [
            rule for rules in self.rule_set.values() if isinstance(rules, list) for rule in rules
        ]

"""Which topics, groups, subjects and connectors a call may use, and which it has used."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from clusters.errors import NotFound, OutOfScope, PolicyError
from clusters.scoped.rules import Kind, ScopeRules
from clusters.wording import quoted

__all__ = ["Kind", "Scope"]

T = TypeVar("T")


class Scope:
    """One call's view of an endpoint's rules. Without rules it allows everything."""

    def __init__(self, rules: ScopeRules | None = None, cluster: str = "") -> None:
        self.rules = rules
        self.limited = rules is not None
        # Equal for equal rules, and empty without any.
        self.digest = rules.digest if rules else ""
        self._cluster = cluster
        # In order of first use, for the audit record.
        self.used: dict[tuple[Kind, str], None] = {}

    def follows_topics(self, kind: Kind) -> bool:
        """Whether the kind is left out: it may be read as far as it belongs to readable topics."""
        return self.rules is not None and kind not in self.rules.kinds

    def allows(self, kind: Kind, name: str, *, write: bool = False) -> bool:
        """For a group or connector that follows topics, the caller must also look at its topics."""
        if self.rules is None:
            return True
        if rules := self.rules.kinds.get(kind):
            return rules.allows(name, write=write)
        if write:
            return False
        return kind != "subject" or self.is_topic_subject(name)

    def is_topic_subject(self, subject: str) -> bool:
        """Whether it is `<topic>-key` or `<topic>-value` of a readable topic."""
        topic, _, part = subject.rpartition("-")
        return part in ("key", "value") and self.allows("topic", topic)

    def check(self, kind: Kind, name: str, *, write: bool = False) -> str:
        """For a name that the caller gave. Returns it."""
        self.used[kind, name] = None
        if not self.allows(kind, name):
            raise self.out_of_scope(kind, name)
        if write and not self.allows(kind, name, write=True):
            raise PolicyError(
                f"This endpoint's scope does not allow writing to the {kind} {quoted(name)}. "
                "server_config shows the scope."
            )
        return name

    def check_all(self, kind: Kind, names: Iterable[str]) -> list[str]:
        return [self.check(kind, name) for name in names]

    def visible(self, kind: Kind, listing: Mapping[str, T]) -> dict[str, T]:
        """For names that Kafka gave, which the audit record does not list."""
        if self.rules is None:
            return dict(listing)
        return {name: entry for name, entry in listing.items() if self.allows(kind, name)}

    def not_found(self, kind: Kind, name: str) -> NotFound:
        """For a missing name in scope. A hidden name gets the same words."""
        return NotFound(
            f"{kind.capitalize()} {quoted(name)} does not exist on cluster "
            f"{quoted(self._cluster)}, or is outside this endpoint's scope."
        )

    def out_of_scope(self, kind: Kind, name: str) -> OutOfScope:
        return OutOfScope(str(self.not_found(kind, name)))

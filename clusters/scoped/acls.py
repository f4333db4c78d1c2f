"""Which ACLs a limited scope shows: those that bear on something in it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from clusters.kafka.acls import Acl
from clusters.scoped.hidden_names import shows_transactional_id
from clusters.scoped.scope import Scope


@dataclass(frozen=True)
class AclFilter:
    """Each listing is read only if an entry needs it."""

    scope: Scope
    # The names in scope that exist.
    topics: Callable[[], Collection[str]]
    groups: Callable[[], Collection[str]]
    every_acl: Callable[[], list[Acl]]

    def __call__(self, acl: Acl) -> bool:
        name, prefixed = acl.resource_name, acl.pattern_type == "prefixed"
        everything = name == "*" and not prefixed
        match acl.resource_type:
            case "topic" | "group" | "transactional_id" if everything:
                return True
            case "topic":
                return self.scope.allows("topic", name) or (
                    prefixed and _begins(name, self._topics)
                )
            case "group" if self.scope.follows_topics("group"):
                return _begins(name, self._groups) if prefixed else name in self._groups
            case "group":
                return self.scope.allows("group", name) or (
                    prefixed and _begins(name, self._groups)
                )
            case "transactional_id":
                return shows_transactional_id(self.scope, name)
            case "cluster":
                return acl.principal in self._principals
        return False

    @cached_property
    def _topics(self) -> Collection[str]:
        return self.topics()

    @cached_property
    def _groups(self) -> Collection[str]:
        return self.groups()

    @cached_property
    def _principals(self) -> set[str]:
        """Those that the other entries in scope name. The rest belong to other teams."""
        shown = (acl for acl in self.every_acl() if acl.resource_type != "cluster" and self(acl))
        return {"User:*", *(acl.principal for acl in shown)}


def _begins(prefix: str, names: Collection[str]) -> bool:
    """The start of a name in scope tells the caller no other name."""
    return any(name.startswith(prefix) for name in names)

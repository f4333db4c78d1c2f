"""What an endpoint's scope and masks do on its cluster now, for the admin and `config check`."""

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from clusters.codecs.masks.rules import Masking, MaskRule
from clusters.deadline import Deadline
from clusters.errors import ClusterError
from clusters.mask_preview import MaskPreview, preview_masks
from clusters.models import Cluster
from clusters.registry.client import registry_for
from clusters.scoped.cluster import ScopedCluster
from clusters.scoped.rules import SECTIONS, Kind, Patterns, ScopeRules
from clusters.scoped.scope import Scope
from clusters.wording import counted, listed
from endpoints.models import Endpoint

SECONDS = 20


@dataclass
class Matches:
    """The names of one kind, sorted into what a scope does with them."""

    section: str
    total: int = 0
    # Each name is in one of these at most.
    read: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    denied: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why the names are not known.
    error: str = ""

    @property
    def by_access(self) -> dict[str, list[str]]:
        return {"read only": self.read, "read and write": self.write, "denied": self.denied}


class PolicyPreview:
    """Reads the database only when it is made. Its methods raise if the cluster is down."""

    def __init__(
        self, cluster: Cluster, rules: ScopeRules | None, masks: Sequence[MaskRule] = ()
    ) -> None:
        self.cluster, self.rules, self.masks = cluster, rules, tuple(masks)
        self._connection, self._decoding = cluster.connection(), cluster.decoding()
        self._whole, self._scoped = (
            ScopedCluster(cluster.pk, self._connection, self._decoding, Masking(), scope)
            for scope in (Scope(), Scope(rules, cluster.name))
        )

    @classmethod
    def of(cls, endpoint: Endpoint) -> Self:
        masks = [row.rule() for row in endpoint.masking_rules.all()]
        return cls(endpoint.cluster, endpoint.scope_rules(), masks)

    def matches(self) -> list[Matches]:
        deadline = self._deadline()
        found = [deadline.run(self._topics)]
        for section, read in (("groups", self._groups), ("subjects", self._subjects)):
            if section == "subjects" and not (self._decoding.registry or self._lists(section)):
                continue
            try:
                found.append(deadline.run(read))
            except ClusterError as error:
                found.append(Matches(section, error=str(error)))
        if self._lists("connectors"):
            found.append(Matches("connectors", error="This server does not list connectors."))
        return found

    def mask_effects(self) -> list[MaskPreview]:
        readable = set(self._deadline().run(self._scoped.topics.all))
        masking = Masking(self.masks)
        return preview_masks(self._connection, self._decoding, masking, readable.intersection)

    def _topics(self) -> Matches:
        return self._sort("topics", self._whole.topics.all(), self._scoped.topics.all())

    def _groups(self) -> Matches:
        whole, own = self._whole.groups.listing(), self._scoped.groups.listing()
        matches = self._sort("groups", whole.groups, own.groups)
        errors = dict.fromkeys(map(str, [*whole.errors, *own.errors]))
        matches.warnings += [f"Some groups may be missing. {error}" for error in errors]
        return matches

    def _subjects(self) -> Matches:
        if self._decoding.registry is None:
            return Matches("subjects", error="The cluster has no Schema Registry.")
        names = dict.fromkeys(registry_for(self._decoding.registry).subjects())
        return self._sort("subjects", names, self._scoped.scope.visible("subject", names))

    def _sort(self, section: str, names: Collection[str], readable: Container[str]) -> Matches:
        """`readable` is what agents would get: a name alone does not always tell."""
        kind, lists = SECTIONS[section], self._lists(section)
        matches, denied = Matches(section, len(names)), Patterns(lists.get("deny", ()))
        for name in sorted(names):
            if name in readable:
                writable = self._scoped.scope.allows(kind, name, write=True)
                (matches.write if writable else matches.read).append(name)
            elif name in denied:
                matches.denied.append(name)
        settled = {"write": {*matches.write, *matches.denied}}
        settled["read"] = settled["deny"] = {*settled["write"], *matches.read}
        for access, patterns in lists.items():
            for pattern in patterns:
                if problem := _problem(kind, pattern, names, settled[access]):
                    matches.warnings.append(f"{section}.{access}: {pattern} {problem}.")
        return matches

    def _lists(self, section: str) -> dict[str, list[str]]:
        return self.rules.config.get(section, {}) if self.rules else {}

    def _deadline(self) -> Deadline:
        return Deadline(SECONDS, f"Cluster {self.cluster.name!r} did not answer in {SECONDS} s.")


def _problem(kind: Kind, pattern: str, names: Iterable[str], settled: set[str]) -> str:
    """`settled` holds the names that have the pattern's access, or are denied."""
    glob = Patterns([pattern])
    matched = {name for name in names if name in glob}
    if not matched:
        return f"matches no {kind} now"
    if kind == "topic" and (skipped := sorted(matched - settled)):
        return (
            f"leaves out {counted(len(skipped), 'internal or state topic')}, which only a whole "
            f"name matches: {listed(skipped)}"
        )
    return ""

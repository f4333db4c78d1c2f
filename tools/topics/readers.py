"""The consumer groups that a change to a topic affects."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer

from clusters.errors import ClusterError
from clusters.kafka.groups import Group
from clusters.scoped.groups import HiddenReaders
from clusters.wording import LISTED_CHARACTERS, cut
from tools.context import ToolContext

ALL_GROUPS = "list_consumer_groups with topic has them all."
HIDDEN_READERS = "Groups outside this endpoint's scope also read the topic, and may be affected."
# A key of `loss_counts`, whose amount only approvers may see.
HIDDEN_GROUPS = "groups affected outside the scope"

GroupName = Annotated[str, PlainSerializer(lambda name: cut(name, LISTED_CHARACTERS), str)]


@dataclass(frozen=True)
class Readers:
    # Sorted by group: its committed offset on each partition.
    commits: dict[str, dict[int, int]]
    # Sorted: the groups whose members read the topic now, whether or not they commit.
    running: list[str]
    # Why groups may be missing from these.
    gaps: list[str]
    # The loss counts of the groups outside the scope. Empty if none reads it.
    hidden: dict[str, int]

    @property
    def warnings(self) -> list[str]:
        return [*self.gaps, HIDDEN_READERS] if self.hidden else self.gaps

    @property
    def uncommitted(self) -> list[str]:
        return [group for group in self.running if group not in self.commits]

    @property
    def loss_counts(self) -> dict[str, int]:
        unlisted = {"incomplete lists of groups": len(self.gaps)} | self.hidden
        return group_loss_counts([*self.commits, *self.running]) | unlisted


def group_loss_counts(groups: Iterable[str]) -> dict[str, int]:
    """One entry for each, so that a new group voids an approval even if another has gone."""
    return {f"groups affected: {cut(group, LISTED_CHARACTERS)}": 1 for group in groups}


def hidden_loss_counts(context: ToolContext, topic: str) -> dict[str, int]:
    count = _hidden_readers(context).counts[topic]
    return {HIDDEN_GROUPS: count} if count else {}


def readers_of(context: ToolContext, topic: str) -> Readers:
    groups = context.here.cluster.groups
    committers = context.once("commits of all groups", groups.committers)
    described = context.once("running groups", groups.running)
    errors = [*committers.errors, *(e for e in described if isinstance(e, ClusterError))]
    if _hidden_readers(context).incomplete:
        errors.append("Some groups could not be read.")
    return Readers(
        committers.on(topic),
        [group.name for group in described if isinstance(group, Group) and topic in group.topics],
        [f"More groups than those shown may be affected. {why}" for why in errors[:1]],
        hidden_loss_counts(context, topic),
    )


def _hidden_readers(context: ToolContext) -> HiddenReaders:
    return context.once(HiddenReaders, context.here.cluster.groups.hidden_readers)

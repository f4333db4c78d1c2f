"""The consumer groups that a change to a topic affects."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer

from clusters.errors import ClusterError
from clusters.kafka.groups import Group
from clusters.wording import LISTED_CHARACTERS, cut
from tools.context import ToolContext

ALL_GROUPS = "list_consumer_groups with topic has them all."

GroupName = Annotated[str, PlainSerializer(lambda name: cut(name, LISTED_CHARACTERS), str)]


@dataclass(frozen=True)
class Readers:
    # Sorted by group: its committed offset on each partition.
    commits: dict[str, dict[int, int]]
    # Sorted: the groups whose members read the topic now, whether or not they commit.
    running: list[str]
    warnings: list[str]

    @property
    def uncommitted(self) -> list[str]:
        return [group for group in self.running if group not in self.commits]

    @property
    def loss_counts(self) -> dict[str, int]:
        unlisted = {"incomplete lists of groups": len(self.warnings)}
        return group_loss_counts([*self.commits, *self.running]) | unlisted


def group_loss_counts(groups: Iterable[str]) -> dict[str, int]:
    """One entry for each, so that a new group voids an approval even if another has gone."""
    return {f"groups affected: {cut(group, LISTED_CHARACTERS)}": 1 for group in groups}


def readers_of(context: ToolContext, topic: str) -> Readers:
    groups = context.here.cluster.groups
    committers = context.once("commits of all groups", groups.committers)
    described = context.once("running groups", groups.running)
    errors = [*committers.errors, *(e for e in described if isinstance(e, ClusterError))]
    return Readers(
        committers.on(topic),
        [group.name for group in described if isinstance(group, Group) and topic in group.topics],
        [f"More groups than those shown may be affected. {why}" for why in errors[:1]],
    )

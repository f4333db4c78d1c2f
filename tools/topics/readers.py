"""The consumer groups that a change to a topic touches."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound
from clusters.kafka.commits import commits_on
from clusters.kafka.groups import Group, describe_groups, list_groups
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
    """One for each, so that a group that goes does not make room for one that comes."""
    return {f"groups affected: {cut(group, LISTED_CHARACTERS)}": 1 for group in groups}


def readers_of(context: ToolContext, topic: str) -> Readers:
    connection = context.here.connection
    committers = context.once(("commits", connection), lambda: commits_on(connection))
    described = context.once(("running", connection), lambda: _with_members(connection))
    errors = [*committers.errors, *(e for e in described if isinstance(e, ClusterError))]
    return Readers(
        committers.on(topic),
        [group.name for group in described if isinstance(group, Group) and topic in group.topics],
        [f"More groups than those shown may be affected. {why}" for why in errors[:1]],
    )


def _with_members(connection: Connection) -> list[Group | ClusterError]:
    listed = list_groups(connection).groups.values()
    described = describe_groups(connection, (g.name for g in listed if g.active and g.consumes))
    return [group for group in described.values() if not isinstance(group, NotFound)]

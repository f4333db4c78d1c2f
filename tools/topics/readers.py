"""The consumer groups that a change to a topic touches."""

from dataclasses import dataclass
from typing import Annotated

from clusters.kafka.commits import commits_on
from tools.context import ToolContext
from tools.cutting import cut_notice, only_first
from tools.wording import listed

GROUPS_SHOWN = 100

GroupNames = Annotated[list[str], only_first(GROUPS_SHOWN)]


@dataclass(frozen=True)
class Readers:
    # Sorted by group: its committed offset on each partition.
    commits: dict[str, dict[int, int]]
    warnings: list[str]

    @property
    def names(self) -> str:
        return listed(self.commits)


def groups_cut(field: str, total: int) -> list[str]:
    return cut_notice(field, total, GROUPS_SHOWN, "list_consumer_groups with topic has them all.")


def readers_of(context: ToolContext, topic: str) -> Readers:
    connection = context.here.connection
    committers = context.once(("commits", connection), lambda: commits_on(connection))
    warnings = [f"More groups than those shown may be affected. {why}" for why in committers.errors]
    return Readers(committers.on(topic), warnings[:1])

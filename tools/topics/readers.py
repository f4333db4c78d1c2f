"""The consumer groups that a change to a topic touches."""

from dataclasses import dataclass

from clusters.kafka.commits import commits_on
from tools.context import ToolContext

NAMES_IN_A_SENTENCE = 10


@dataclass(frozen=True)
class Readers:
    # Sorted by group: its committed offset on each partition.
    commits: dict[str, dict[int, int]]
    warnings: list[str]

    @property
    def names(self) -> str:
        shown = list(self.commits)[:NAMES_IN_A_SENTENCE]
        more = len(self.commits) - len(shown)
        return ", ".join(shown) + (f" and {more} more" if more else "")


def readers_of(context: ToolContext, topic: str) -> Readers:
    connection = context.here.connection
    committers = context.once(("commits", connection), lambda: commits_on(connection))
    warnings = [f"More groups than those shown may be affected. {why}" for why in committers.errors]
    return Readers(committers.on(topic), warnings[:1])

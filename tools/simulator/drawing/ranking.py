"""Ranks topics and groups, since the playground shows only a few."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from clusters.wording import listed
from tools.simulator.drawing.snapshot import ClusterState, GroupState, TopicState

# A measure and its wording, the most important first. Higher ranks first.
Scores = Sequence[tuple[int, str]]


@dataclass(frozen=True)
class Candidate:
    name: str
    scores: Scores

    @property
    def rank(self) -> tuple[list[int], str]:
        return [-measure for measure, _ in self.scores], self.name

    def __str__(self) -> str:
        reasons = (wording.format(measure) for measure, wording in self.scores if measure)
        return f"{self.name} ({next(reasons, 'first by name')})"


def topic_candidates(
    topics: Sequence[TopicState], snapshot: ClusterState, requested: Collection[str]
) -> list[Candidate]:
    readers = defaultdict(list)
    for group in snapshot.groups:
        for name in group.commits:
            readers[name].append(group)

    def scores(topic: TopicState) -> Scores:
        unhealthy = sum(
            partition.leader not in snapshot.online or len(partition.isr) < len(partition.replicas)
            for partition in topic.partitions
        )
        return (
            (topic.name in requested, "listed in topics"),
            (unhealthy, "unhealthy partitions: {}"),
            (sum(group.lag(topic) for group in readers[topic.name]), "lag: {}"),
            (len(readers[topic.name]), "groups: {}"),
            (sum(partition.records for partition in topic.partitions), "records: {}"),
        )

    return [Candidate(topic.name, scores(topic)) for topic in topics]


def group_candidate(group: GroupState, lag: int) -> Candidate:
    return Candidate(group.id, ((lag, "lag: {}"), (len(group.members), "members: {}")))


def keep_best(noun: str, candidates: list[Candidate], limit: int) -> tuple[list[str], list[str]]:
    """The names that are kept, sorted, and a warning if any had to go."""
    ranked = sorted(candidates, key=lambda candidate: candidate.rank)
    kept, dropped = ranked[:limit], ranked[limit:]
    warning = (
        f"The playground has room for {limit} of these {len(ranked)} {noun}. "
        f"Kept: {listed(kept)}. Left out: {listed(candidate.name for candidate in dropped)}."
    )
    return sorted(candidate.name for candidate in kept), [warning] if dropped else []

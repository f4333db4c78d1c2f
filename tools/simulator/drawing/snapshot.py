"""What a drawing needs to know about a cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clusters.kafka.members import Member


@dataclass(frozen=True)
class ProducerState:
    """An idempotent or transactional producer, as one partition's leader remembers it."""

    id: int
    # Since its last write; None if the leader does not know.
    age_ms: int | None
    in_transaction: bool


@dataclass(frozen=True)
class PartitionState:
    id: int
    leader: int | None
    replicas: tuple[int, ...]
    isr: tuple[int, ...]
    earliest: int = 0
    latest: int = 0
    producers: tuple[ProducerState, ...] = ()
    # Why the producers could not be read.
    producers_error: str = ""

    @property
    def records(self) -> int:
        return max(0, self.latest - self.earliest)


@dataclass(frozen=True)
class TopicState:
    name: str
    partitions: tuple[PartitionState, ...]
    configs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class GroupState:
    id: str
    members: tuple[Member, ...]
    # Committed offsets, by topic and then by partition.
    commits: Mapping[str, Mapping[int, int]]

    def lag(self, topic: TopicState) -> int:
        commits = self.commits.get(topic.name, {})
        return sum(
            max(0, partition.latest - commits[partition.id])
            for partition in topic.partitions
            if partition.id in commits
        )


@dataclass(frozen=True)
class ClusterState:
    online: frozenset[int]
    topics: tuple[TopicState, ...]
    groups: tuple[GroupState, ...] = ()

"""All that the checks have to go on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from clusters.kafka.topics import TopicPartition
from clusters.lag.diagnosis.contents import DominantKey, Inspection
from clusters.lag.diagnosis.findings import Step, batch_step
from clusters.lag.observations import REBALANCING, RECENT_SECONDS, GroupLag, PartitionLag, TopicLag
from clusters.lag.open_transactions import Blockage

# Three times the interval at which Kafka's clients commit by default.
SHORTEST_PATIENCE = 15.0
LONGEST_PATIENCE = 300.0
_CYCLES_OF_PATIENCE = 5
# Fewer moves of a stopped group's commits are likelier to be an operator's.
_SOLO_COMMITS = 3


@dataclass
class Case:
    group: GroupLag
    interval: float
    # The operator's own figure for `patience`, or 0.
    stuck_seconds: float = 0
    # It has no members, and was seen to keep committing all the same.
    committing: bool = False
    # Transactions that have outlasted a second look.
    blockages: dict[TopicPartition, Blockage] = field(default_factory=dict)
    inspections: dict[TopicPartition, Inspection] = field(default_factory=dict)
    dominant_keys: dict[TopicPartition, DominantKey] = field(default_factory=dict)

    @property
    def now(self) -> float:
        return self.group.observed_at

    @property
    def topics(self) -> list[TopicLag]:
        """Those that the group still consumes."""
        return [topic for topic in self.group.topics if not topic.leftover]

    @property
    def partitions(self) -> Iterator[tuple[TopicLag, PartitionLag]]:
        return ((topic, partition) for topic in self.topics for partition in topic.partitions)

    @property
    def self_assigned(self) -> bool:
        """Commits keep coming with no member, as from Flink or Spark."""
        commits = self._solo_commits
        if self.committing or len(commits) < _SOLO_COMMITS:
            return self.committing
        usual = max(later - earlier for earlier, later in pairwise(commits))
        due = self.stuck_seconds or min(max(2 * usual, SHORTEST_PATIENCE), LONGEST_PATIENCE)
        waiting = any(p.behind and p.waited(self.now) > due for _, p in self.partitions)
        return not waiting or self.now - commits[-1] <= due

    @property
    def _solo_commits(self) -> list[float]:
        commits = self.group.solo_commits
        return [at for at in commits if commits[-1] - at <= RECENT_SECONDS]

    @property
    def running(self) -> bool:
        return self.group.state != "empty" or self.self_assigned

    @property
    def running_for(self) -> float:
        """Since the group was last seen to start; infinite if it never was."""
        if self.group.state == "empty" and not self.committing:
            return self.now - min(self._solo_commits, default=self.now)
        return self.now - max(self._starts, default=-math.inf)

    def tried_for(self, partition: PartitionLag) -> float:
        """How long a partition has waited since the group first started on it. Restarts count."""
        waited = partition.waited(self.now)
        starts = [self.now - at for at in self._starts if self.now - at <= waited]
        return max(starts, default=min(waited, self.running_for))

    @property
    def _starts(self) -> list[float]:
        return [change.at for change in self.group.transitions if change.before == "empty"]

    @property
    def rebalancing(self) -> bool:
        return self.group.state in REBALANCING

    @property
    def describe_step(self) -> Step:
        return batch_step("describe_consumer_group", group=self.group.name)

    def lag_step(self, topic: str) -> Step:
        return batch_step("consumer_lag", topic=topic, group=self.group.name)

    def patience(self, topic: TopicLag | None = None) -> float:
        """How long a commit may stand still: five cycles, or twice what the group usually takes."""
        seconds = max(_CYCLES_OF_PATIENCE * self.interval, 2 * topic.commit_gap if topic else 0)
        return self.stuck_seconds or min(max(seconds, SHORTEST_PATIENCE), LONGEST_PATIENCE)

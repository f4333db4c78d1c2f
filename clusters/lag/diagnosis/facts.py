"""What was read about one group: the input of every check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from clusters.kafka.topics import TopicPartition
from clusters.lag.diagnosis.findings import ToolCall, batch_call
from clusters.lag.diagnosis.record_comparison import DominantKey, Inspection
from clusters.lag.observations import (
    REBALANCING,
    RECENT_SECONDS,
    ObservedGroup,
    ObservedPartition,
    ObservedTopic,
)
from clusters.lag.open_transactions import BlockedPartition

# Three times the interval at which Kafka's clients commit by default.
MIN_STUCK_SECONDS = 15.0
MAX_STUCK_SECONDS = 300.0
_STUCK_CYCLES = 5
# Fewer moves of a stopped group's commits are likelier to be an operator's.
_MIN_MEMBERLESS_COMMITS = 3


@dataclass
class GroupFacts:
    group: ObservedGroup
    interval: float
    # The configured value of `stuck_after`, or 0.
    stuck_seconds: float = 0
    # It has no members, and was seen to keep committing all the same.
    committing: bool = False
    # Partitions whose transaction was still open when read again.
    blocked: dict[TopicPartition, BlockedPartition] = field(default_factory=dict)
    inspections: dict[TopicPartition, Inspection] = field(default_factory=dict)
    dominant_keys: dict[TopicPartition, DominantKey] = field(default_factory=dict)

    @property
    def now(self) -> float:
        return self.group.observed_at

    @property
    def topics(self) -> list[ObservedTopic]:
        """Those that the group still consumes."""
        return [topic for topic in self.group.topics if not topic.leftover]

    @property
    def partitions(self) -> Iterator[tuple[ObservedTopic, ObservedPartition]]:
        return ((topic, partition) for topic in self.topics for partition in topic.partitions)

    @property
    def self_assigned(self) -> bool:
        """Commits keep coming with no member, as from Flink or Spark."""
        commits = self._memberless_commits
        if self.committing or len(commits) < _MIN_MEMBERLESS_COMMITS:
            return self.committing
        usual = max(later - earlier for earlier, later in pairwise(commits))
        due = self.stuck_seconds or min(max(2 * usual, MIN_STUCK_SECONDS), MAX_STUCK_SECONDS)
        waiting = any(p.behind and p.waited(self.now) > due for _, p in self.partitions)
        return not waiting or self.now - commits[-1] <= due

    @property
    def _memberless_commits(self) -> list[float]:
        commits = self.group.memberless_commits
        return [at for at in commits if commits[-1] - at <= RECENT_SECONDS]

    @property
    def running(self) -> bool:
        return self.group.state != "empty" or self.self_assigned

    @property
    def running_for(self) -> float:
        """Since the group was last seen to start; infinite if it never was."""
        if self.group.state == "empty" and not self.committing:
            return self.now - min(self._memberless_commits, default=self.now)
        return self.now - max(self._starts, default=-math.inf)

    def tried_for(self, partition: ObservedPartition) -> float:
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
    def describe_call(self) -> ToolCall:
        return batch_call("describe_consumer_group", group=self.group.name)

    def lag_call(self, topic: str) -> ToolCall:
        return batch_call("consumer_lag", topic=topic, group=self.group.name)

    def stuck_after(self, topic: ObservedTopic | None = None) -> float:
        """Seconds without a commit until stuck: five cycles, or twice the group's usual gap."""
        seconds = max(_STUCK_CYCLES * self.interval, 2 * topic.commit_gap if topic else 0)
        return self.stuck_seconds or min(max(seconds, MIN_STUCK_SECONDS), MAX_STUCK_SECONDS)

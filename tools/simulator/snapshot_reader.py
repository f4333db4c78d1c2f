"""Reads the metadata that a drawing needs. What cannot be read is left out, with a warning."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from clusters.deadline import Deadline
from clusters.errors import ClusterError, RequestError
from clusters.kafka.groups import Group
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.topics import Partition, Topic, TopicPartition
from clusters.lag.positions import hidden_topics_warnings
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import listed
from tools.simulator.drawing.snapshot import (
    ClusterState,
    GroupState,
    PartitionState,
    ProducerState,
    TopicState,
)
from tools.simulator.topic_filter import TopicFilter

K = TypeVar("K")
T = TypeVar("T")

MAX_GROUPS_READ = 200
PRODUCERS_SECONDS = 5


@dataclass
class SnapshotReader:
    cluster: ScopedCluster
    deadline: Deadline
    warnings: list[str] = field(default_factory=list)

    def overview(self, selection: TopicFilter) -> ClusterState:
        """What is needed to choose what to show."""
        brokers = self.deadline.run(self.cluster.brokers.describe).brokers
        topics = self._topics(selection)
        # Commits come first: against an older end offset, a group could seem caught up.
        groups = self._groups({topic.name for topic in topics})
        online = frozenset(broker.id for broker in brokers)
        return ClusterState(online, self._with_offsets(topics), groups)

    def with_details(
        self, snapshot: ClusterState, shown: Collection[str], *, producers: bool
    ) -> ClusterState:
        """Adds what is worth reading only for the few topics that are shown."""
        configs = self._successes(
            self.deadline.run(self.cluster.topics.configs, shown),
            "Shown with the playground's defaults, because their configs could not be read",
        )
        topics = {topic.name: topic for topic in snapshot.topics}
        for name, entries in configs.items():
            values = {key: config.value for key, config in entries.items()}
            topics[name] = replace(topics[name], configs=values)
        if producers:
            topics |= self._with_producers([topics[name] for name in shown])
        return replace(snapshot, topics=tuple(topics.values()))

    def _topics(self, selection: TopicFilter) -> list[Topic]:
        found = self.deadline.run(self.cluster.topics.all) if selection.matches else {}
        scoped = self.cluster.scope.limited
        # A listing leaves out a hidden name, and the audit record must show that it was refused.
        if scoped or not selection.matches:
            found |= self.deadline.run(self.cluster.topics.describe_many, selection.names)
        chosen = selection.choose(found, self.deadline, scoped=scoped)
        topics = list(
            self._successes(chosen, "Topics left out, as they could not be read").values()
        )
        if not topics:
            raise RequestError(f"No topic remains to be drawn. {self.warnings[-1]}")
        if faults := [
            f"{t.name}-{p.number} ({p.error})" for t in topics for p in t.partitions if p.error
        ]:
            self.warnings.append(f"Partitions that report an error: {listed(faults)}.")
        return topics

    def _with_offsets(self, topics: list[Topic]) -> tuple[TopicState, ...]:
        addresses = [address for topic in topics for address in topic.addresses]
        outcomes = self.deadline.run(self.cluster.topics.offset_ranges, addresses)
        ranges = self._successes(
            {f"{topic}-{number}": found for (topic, number), found in outcomes.items()},
            "Shown without records or lag, because their offsets could not be read",
        )
        if not ranges and any(p.leader is not None for t in topics for p in t.partitions):
            raise RequestError(f"No partition leader gave its offsets. {self.warnings[-1]}")

        def partition(topic: str, real: Partition) -> PartitionState:
            held = ranges.get(f"{topic}-{real.number}", OffsetRange(0, 0))
            return PartitionState(
                real.number, real.leader, real.replicas, real.isr, held.start, held.end
            )

        return tuple(
            TopicState(topic.name, tuple(partition(topic.name, real) for real in topic.partitions))
            for topic in topics
        )

    def _groups(self, topics: set[str]) -> tuple[GroupState, ...]:
        warning = "Groups left out, as they could not be read"
        described = self._successes(
            self.deadline.run(self.cluster.groups.with_members, self._listed_groups()), warning
        )
        self.warnings += hidden_topics_warnings(
            [g.name for g in described.values() if g.hidden_topics]
        )
        committed = self.deadline.run(self.cluster.groups.commits_of, described.values())
        groups = []
        for name, offsets in self._successes(committed, warning).items():
            commits: dict[str, dict[int, int]] = defaultdict(dict)
            for (topic, number), offset in offsets.commits.items():
                if topic in topics:
                    commits[topic][number] = offset
            groups.append(GroupState(name, described[name].members or (), dict(commits)))
        return tuple(groups)

    def _listed_groups(self) -> list[Group]:
        listing = self.deadline.run(self.cluster.groups.listing)
        self.warnings += [f"Groups may be missing. {error}" for error in listing.errors]
        if unjoined := [name for name, group in listing.groups.items() if not group.protocol_type]:
            self.warnings.append(
                f"Groups that commit without joining are not drawn: {listed(unjoined)}."
            )
        groups = [g for g in listing.groups.values() if g.protocol_type in ("consumer", "streams")]
        if len(groups) > MAX_GROUPS_READ:
            self.warnings.append(
                f"Only the first {MAX_GROUPS_READ} of {len(groups)} groups, by id, were read."
            )
        return groups[:MAX_GROUPS_READ]

    def _with_producers(self, topics: list[TopicState]) -> dict[str, TopicState]:
        addresses = [TopicPartition(t.name, p.id) for t in topics for p in t.partitions]
        deadline = Deadline(PRODUCERS_SECONDS, f"No answer came in {PRODUCERS_SECONDS} seconds.")
        try:
            outcomes = deadline.run(self.cluster.brokers.producers, addresses)
        except ClusterError as error:
            outcomes = dict.fromkeys(addresses, error)
        now_ms = round(time.time() * 1000)

        def filled(topic: str, partition: PartitionState) -> PartitionState:
            found = outcomes[TopicPartition(topic, partition.id)]
            if isinstance(found, ClusterError):
                return replace(partition, producers_error=str(found))
            producers = tuple(
                ProducerState(
                    real.id,
                    None if real.last_timestamp_ms is None else now_ms - real.last_timestamp_ms,
                    in_transaction=real.transaction_start is not None,
                )
                for real in found
            )
            return replace(partition, producers=producers)

        return {
            topic.name: replace(
                topic, partitions=tuple(filled(topic.name, one) for one in topic.partitions)
            )
            for topic in topics
        }

    def _successes(self, outcomes: Mapping[K, T | ClusterError], warning: str) -> dict[K, T]:
        """The values. One warning names the keys that failed, and gives the first reason."""
        failed = {key: why for key, why in outcomes.items() if isinstance(why, ClusterError)}
        if failed:
            self.warnings.append(f"{warning}: {listed(failed)}. {next(iter(failed.values()))}")
        return {key: got for key, got in outcomes.items() if not isinstance(got, ClusterError)}

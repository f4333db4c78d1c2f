"""The reads behind a snapshot. What cannot be read costs only its own part, and a warning."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from clusters.connection import Connection
from clusters.deadline import Deadline
from clusters.errors import ClusterError, RequestError
from clusters.kafka import topics as kafka
from clusters.kafka.brokers import describe_cluster
from clusters.kafka.commits import committed_offsets
from clusters.kafka.configs import topic_configs
from clusters.kafka.groups import describe_groups, list_groups
from clusters.kafka.offsets import OffsetRange, offset_ranges
from clusters.kafka.transactions import describe_producers
from clusters.wording import listed
from tools.simulator.drawing.snapshot import (
    ClusterState,
    GroupState,
    MemberState,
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
    connection: Connection
    deadline: Deadline
    warnings: list[str] = field(default_factory=list)

    def overview(self, selection: TopicFilter) -> ClusterState:
        """All that it takes to choose what to show."""
        brokers = self.deadline.run(describe_cluster, self.connection).brokers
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
            self.deadline.run(topic_configs, self.connection, shown),
            "Shown with the playground's defaults, because their configs could not be read",
        )
        topics = {topic.name: topic for topic in snapshot.topics}
        for name, entries in configs.items():
            values = {key: config.value for key, config in entries.items()}
            topics[name] = replace(topics[name], configs=values)
        if producers:
            topics |= self._with_producers([topics[name] for name in shown])
        return replace(snapshot, topics=tuple(topics.values()))

    def _topics(self, selection: TopicFilter) -> list[kafka.Topic]:
        if selection.matches:
            found = self.deadline.run(kafka.list_topics, self.connection)
        else:
            found = self.deadline.run(kafka.describe_topics, self.connection, selection.names)
        chosen = selection.choose(found, self.deadline)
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

    def _with_offsets(self, topics: list[kafka.Topic]) -> tuple[TopicState, ...]:
        addresses = [address for topic in topics for address in topic.addresses]
        outcomes = self.deadline.run(offset_ranges, self.connection, addresses)
        ranges = self._successes(
            {f"{topic}-{number}": found for (topic, number), found in outcomes.items()},
            "Shown without records or lag, because their offsets could not be read",
        )
        if not ranges and any(p.leader is not None for t in topics for p in t.partitions):
            raise RequestError(f"No partition leader gave its offsets. {self.warnings[-1]}")

        def partition(topic: str, real: kafka.Partition) -> PartitionState:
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
            self.deadline.run(describe_groups, self.connection, self._group_names()), warning
        )
        committed = self.deadline.run(committed_offsets, self.connection, described)
        groups = []
        for name, offsets in self._successes(committed, warning).items():
            commits: dict[str, dict[int, int]] = defaultdict(dict)
            for (topic, number), offset in offsets.items():
                if topic in topics:
                    commits[topic][number] = offset
            members = (MemberState(one.id, one.client_id) for one in described[name].members or ())
            groups.append(GroupState(name, tuple(members), dict(commits)))
        return tuple(groups)

    def _group_names(self) -> list[str]:
        listing = self.deadline.run(list_groups, self.connection)
        self.warnings += [f"Groups may be missing. {error}" for error in listing.errors]
        by_protocol = defaultdict(list)
        for name, group in listing.groups.items():
            by_protocol[group.protocol_type].append(name)
        if unjoined := by_protocol[""]:
            self.warnings.append(
                f"Groups that commit without joining are not drawn: {listed(unjoined)}."
            )
        names = sorted(by_protocol["consumer"] + by_protocol["streams"])
        if len(names) > MAX_GROUPS_READ:
            self.warnings.append(
                f"Only the first {MAX_GROUPS_READ} of {len(names)} groups, by id, were read."
            )
        return names[:MAX_GROUPS_READ]

    def _with_producers(self, topics: list[TopicState]) -> dict[str, TopicState]:
        addresses = [kafka.TopicPartition(t.name, p.id) for t in topics for p in t.partitions]
        deadline = Deadline(PRODUCERS_SECONDS, f"No answer came in {PRODUCERS_SECONDS} seconds.")
        try:
            outcomes = deadline.run(describe_producers, self.connection, addresses)
        except ClusterError as error:
            outcomes = dict.fromkeys(addresses, error)
        now_ms = round(time.time() * 1000)

        def filled(topic: str, partition: PartitionState) -> PartitionState:
            found = outcomes[kafka.TopicPartition(topic, partition.id)]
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

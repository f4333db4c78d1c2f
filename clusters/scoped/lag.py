"""Lag, its history and its causes. The history is stored whole, and narrowed as it is read."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING

from msgspec import structs

from clusters.errors import ClusterError
from clusters.kafka.topics import Topic, TopicPartition
from clusters.lag import lookup
from clusters.lag.lookup import GroupSummaries
from clusters.lag.observations import ObservedGroup
from clusters.lag.open_transactions import BlockedPartition, find_blocked
from clusters.lag.positions import LagPosition
from clusters.lag.produce_rate import ProduceRate, produce_rates
from clusters.lag.ranking import GroupSummary
from clusters.lag.store import LagStore
from clusters.lag.transaction_markers import MarkerCheck
from clusters.scoped.base import ScopedApi

if TYPE_CHECKING:
    from clusters.lag.diagnosis.checks import DiagnosisReport


@dataclass(frozen=True)
class CollectorStatus:
    # The latest cycle is recent and succeeded.
    fresh: bool
    # Of the last cycle that succeeded, as are the summaries.
    age_ms: int | None
    summaries: list[GroupSummary]
    duration: timedelta
    lifetime: timedelta


class ScopedLag(ScopedApi):
    def group(self, name: str) -> ObservedGroup:
        self._scope.check("group", name)
        return self._narrowed(lookup.latest_group(self._connection, self._store(), name))

    def diagnose(self, name: str) -> "DiagnosisReport":
        # Every command loads the scoped cluster, and only this method needs these modules.
        from clusters.lag.diagnosis.checks import run_checks
        from clusters.lag.diagnosis.read_facts import read_facts

        self._scope.check("group", name)
        connection, store = self._connection, self._store()
        group = self._narrowed(lookup.read_group(connection, store, name))
        return run_checks(
            read_facts(connection, self._decoding, self._masking, group, store.interval)
        )

    def summaries(self) -> GroupSummaries:
        """From the collector while it runs, and otherwise from Kafka."""
        found = lookup.latest_summaries(self._connection, self._store())
        return replace(found, summaries=self._narrowed_summaries(found.summaries))

    def collector_status(self) -> CollectorStatus:
        store = self._store()
        row, summaries = store.snapshot, self._narrowed_summaries(store.summaries())
        return CollectorStatus(row.fresh, row.age_ms, summaries, row.duration, row.lifetime)

    def stored(self, names: Collection[str] | None = None) -> dict[str, ObservedGroup]:
        """As last observed, however long ago. By default every group."""
        found = self._scope.visible("group", self._store().groups(names))
        return {name: self._narrowed(group) for name, group in found.items()}

    def recent(self, names: Collection[str]) -> dict[str, ObservedGroup]:
        """As a running collector has them; otherwise none."""
        return self.stored(names) if self._store().snapshot.fresh else {}

    def produce_rates(self, topics: Sequence[Topic]) -> dict[str, ProduceRate | ClusterError]:
        self._scope.check_all("topic", (topic.name for topic in topics))
        return produce_rates(self._connection, topics)

    def marker_check(self, topic: str) -> Callable[[Sequence[LagPosition]], bool]:
        return MarkerCheck(self._connection, self._scope.check("topic", topic)).only_markers

    def blocked_partitions(
        self, topics: Iterable[Topic]
    ) -> dict[TopicPartition, BlockedPartition | ClusterError]:
        checked = (topic for topic in topics if self._scope.check("topic", topic.name))
        return find_blocked(self._connection, (at for topic in checked for at in topic.addresses))

    def _store(self) -> LagStore:
        return LagStore(self._cluster_id)

    def _shows(self, topic: str) -> bool:
        return self._scope.allows("topic", topic)

    def _narrowed(self, group: ObservedGroup) -> ObservedGroup:
        topics = [topic for topic in group.topics if self._shows(topic.name)]
        missing = list(filter(self._shows, group.missing_topics))
        return structs.replace(group, topics=topics, missing_topics=missing)

    def _narrowed_summaries(self, summaries: list[GroupSummary]) -> list[GroupSummary]:
        """A summary that counts a topic out of scope is computed again without it."""
        visible = self._scope.visible("group", {summary.name: summary for summary in summaries})
        too_wide = {
            name
            for name, summary in visible.items()
            if summary.topics is None or not all(map(self._shows, summary.topics))
        }
        narrowed = map(GroupSummary.of, self.stored(too_wide).values())
        return [*(visible[name] for name in visible if name not in too_wide), *narrowed]

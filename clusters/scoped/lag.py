"""Lag, its history and its causes. The history is stored whole, and narrowed as it is read."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import structs

from clusters.connection import Connection
from clusters.errors import ClusterError, Failure, RequestError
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
from clusters.scoped.group_access import GroupApi
from clusters.scoped.groups import UNREAD_GROUPS, ScopedGroups
from clusters.scoped.hidden_names import (
    error_without_hidden_names,
    shows_transactional_id,
    without_hidden_names,
)
from clusters.wording import quoted

if TYPE_CHECKING:
    from clusters.lag.diagnosis.checks import DiagnosisReport

_Lookup = Callable[[Connection, LagStore, str], ObservedGroup]

_HIDDEN_TRANSACTIONAL_ID = (
    "A transactional id is outside this endpoint's scope. An operator can find it by producer_id."
)


@dataclass(frozen=True)
class CollectorStatus:
    # The latest cycle is recent and succeeded.
    fresh: bool
    # Of the last cycle that succeeded, as are the summaries.
    age_ms: int | None
    summaries: list[GroupSummary]
    duration: timedelta
    lifetime: timedelta


class ScopedLag(GroupApi):
    def group(self, name: str) -> ObservedGroup:
        return self._latest(name, lookup.latest_group, self._store())

    def diagnose(self, name: str) -> "DiagnosisReport":
        # Every command loads the scoped cluster, and only this method needs these modules.
        from clusters.lag.diagnosis.checks import run_checks
        from clusters.lag.diagnosis.read_facts import read_facts

        store = self._store()
        group = self._latest(name, lookup.read_group, store)
        facts = read_facts(self._connection, self._decoding, self._masking, group, store.interval)
        facts.blocked = {at: self._narrowed_transactions(one) for at, one in facts.blocked.items()}
        return run_checks(facts)

    def summaries(self) -> GroupSummaries:
        """From the collector while it runs, and otherwise from Kafka."""
        found = lookup.latest_summaries(self._connection, self._store())
        warnings = [without_hidden_names(self._scope, text) for text in found.warnings]
        if self._scope.follows_topics("group") and any(
            summary.error and not summary.topics for summary in found.summaries
        ):
            warnings.append(UNREAD_GROUPS)
        return replace(
            found, summaries=self._narrowed_summaries(found.summaries), warnings=warnings
        )

    def collector_status(self) -> CollectorStatus:
        store = self._store()
        row, summaries = store.snapshot, self._narrowed_summaries(store.summaries())
        return CollectorStatus(row.fresh, row.age_ms, summaries, row.duration, row.lifetime)

    def stored(self, names: Collection[str] | None = None) -> dict[str, ObservedGroup]:
        """As last observed, however long ago. By default every group."""
        found = self._scope.visible("group", self._store().groups(names))
        self._check_stored(group.topic_names for group in found.values() if not group.error)
        return {name: part for name, group in found.items() if (part := self._narrowed(group))}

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
        found = find_blocked(self._connection, (at for topic in checked for at in topic.addresses))
        return {
            at: self._narrowed_transactions(one) if isinstance(one, BlockedPartition) else one
            for at, one in found.items()
        }

    def _store(self) -> LagStore:
        return LagStore(self._cluster_id)

    def _latest(self, name: str, read: _Lookup, store: LagStore) -> ObservedGroup:
        """The history answers for a group that it shows to be in scope. Kafka decides the rest."""
        self._scope.check("group", name)
        if not self._scope.limited:
            return read(self._connection, store, name)
        try:
            whole = read(self._connection, store, name)
            if not whole.error:
                self._find_state_topics(whole.topic_names)
            if group := self._narrowed(whole):
                return group
            failure: Failure = RequestError(
                f"The lag history has no reading of group {quoted(name)} on a topic in this "
                "endpoint's scope yet. describe_consumer_group shows its lag now."
            )
        except ClusterError as error:
            failure = error_without_hidden_names(self._scope, error, name)
        except RequestError as error:
            failure = RequestError(without_hidden_names(self._scope, str(error), name))
        # Raises one error for a hidden and a missing group.
        ScopedGroups._beside(self).describe(name)
        raise failure

    def _check_stored(self, topics_by_group: Iterable[Iterable[str]]) -> None:
        """Stored figures are still served in an outage, when only topics' names can decide."""
        if self._scope.limited and not self._store().snapshot.error:
            with suppress(ClusterError):
                self._find_state_topics(chain.from_iterable(topics_by_group))

    def _narrowed(self, group: ObservedGroup) -> ObservedGroup | None:
        """None for a group that follows topics and has no readable one."""
        if not self._scope.limited:
            return group
        shown = list(map(self._shows, group.topic_names))
        if not any(shown) and self._scope.follows_topics("group"):
            return None
        error = without_hidden_names(self._scope, group.error, group.name)
        if all(shown):
            return structs.replace(group, error=error)
        topics = [topic for topic in group.topics if self._shows(topic.name)]
        owners = {p.owner for topic in topics for p in topic.partitions if p.owner}
        return structs.replace(
            group,
            topics=topics,
            missing_topics=list(filter(self._shows, group.missing_topics)),
            # What the other members read is not stored.
            members=group.members if group.members == len(owners) else None,
            error=error,
            hidden_topics=True,
        )

    def _narrowed_summaries(self, summaries: list[GroupSummary]) -> list[GroupSummary]:
        """One that may count or name something hidden is computed again from its observation."""
        if not self._scope.limited:
            return summaries
        self._check_stored(summary.topics or () for summary in summaries if not summary.error)
        follows_topics = self._scope.follows_topics("group")
        whole, again = [], set()
        for summary in summaries:
            if not self._scope.allows("group", summary.name):
                continue
            shown = list(map(self._shows, summary.topics or ()))
            if summary.topics is not None and follows_topics and not any(shown):
                continue
            if summary.topics is None or summary.error or not all(shown):
                again.add(summary.name)
            else:
                whole.append(summary)
        return [*whole, *map(GroupSummary.of, self.stored(again).values())]

    def _narrowed_transactions(self, blocked: BlockedPartition) -> BlockedPartition:
        if not self._scope.limited:
            return blocked
        producers = [
            producer
            if shows_transactional_id(self._scope, producer.transactional_id)
            else producer.model_copy(update={"transactional_id": ""})
            for producer in blocked.producers
        ]
        warnings = [without_hidden_names(self._scope, text) for text in blocked.warnings]
        if producers != blocked.producers:
            warnings.append(_HIDDEN_TRANSACTIONAL_ID)
        return replace(blocked, producers=producers, warnings=list(dict.fromkeys(warnings)))

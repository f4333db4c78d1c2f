"""Serves the collector's snapshot while it is fresh, and otherwise reads from Kafka."""

from dataclasses import dataclass

from clusters.connection import Connection
from clusters.errors import RequestError, Unreachable
from clusters.kafka.groups import describe_group
from clusters.lag.collector import read_cycle
from clusters.lag.merge_readings import with_error
from clusters.lag.observations import ObservedGroup
from clusters.lag.ranking import GroupSummary
from clusters.lag.read_observations import ON_DEMAND_LIMITS, observe
from clusters.lag.stats import stale_warning
from clusters.lag.store import LagStore
from clusters.wording import duration_text


@dataclass(frozen=True)
class GroupSummaries:
    summaries: list[GroupSummary]
    age_ms: int
    stale: bool
    warnings: list[str]


def latest_summaries(connection: Connection, store: LagStore) -> GroupSummaries:
    snapshot = store.snapshot
    error = snapshot.error
    if not snapshot.collecting or not snapshot.taken_at:
        try:
            cycle = read_cycle(connection, store)
        except Unreachable as failure:
            if not snapshot.taken_at:
                raise
            error = str(failure)
        else:
            # Without a collector, each call is a sample for the next.
            store.save(cycle.groups, forget_others=True)
            return GroupSummaries(cycle.summaries(), 0, False, cycle.warnings)
    age = snapshot.age_ms or 0
    warnings = [stale_warning(age, error)] if error else snapshot.warnings
    return GroupSummaries(store.summaries(), age, bool(error), warnings)


def latest_group(connection: Connection, store: LagStore, name: str) -> ObservedGroup:
    """With `error` set if these are old figures that could not be renewed."""
    snapshot = store.snapshot
    if not snapshot.collecting:
        return read_group(connection, store, name)
    stored = _stored(store, name)
    if snapshot.error:
        if stored is None:
            return read_group(connection, store, name)
        return with_error(stored, snapshot.error)
    if stored is None:
        raise RequestError(
            f"Group {name!r} was not found in the lag snapshot, taken "
            f"{duration_text((snapshot.age_ms or 0) / 1000)} ago. list_consumer_groups shows the "
            f"groups that exist now. {' '.join(snapshot.warnings)}".strip()
        )
    return stored


def read_group(connection: Connection, store: LagStore, name: str) -> ObservedGroup:
    """One group as it is now, joined to its history. Old figures if Kafka does not answer."""
    stored = _stored(store, name)
    previous = {name: stored} if stored else {}
    try:
        groups = {name: describe_group(connection, name)}
        group = observe(connection, groups, previous, ON_DEMAND_LIMITS, store.interval)[name]
    except Unreachable as error:
        if stored is None:
            raise
        return with_error(stored, error)
    if not group.error and not store.snapshot.collecting:
        store.save([group], forget_others=False)
    return group


def _stored(store: LagStore, name: str) -> ObservedGroup | None:
    if not store.covers(name):
        raise RequestError(
            f"Group {name!r} was not found in the lag snapshot: this cluster's lag settings "
            "exclude it. describe_consumer_group and consumer_lag still show its lag."
        )
    return store.groups([name]).get(name)

"""One cycle over a cluster's groups. However many workers ask, one runs it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError, transaction
from django.utils import timezone
from msgspec import msgpack

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.groups import list_groups
from clusters.lag import history
from clusters.lag.group_offsets import with_members
from clusters.lag.merge_readings import with_error
from clusters.lag.models import Snapshot, settings_digest
from clusters.lag.observations import ObservedGroup
from clusters.lag.ranking import GroupSummary
from clusters.lag.read_observations import COLLECTOR_LIMITS, observe
from clusters.lag.store import LagStore
from clusters.models import Cluster

logger = logging.getLogger(__name__)

# Short, so that a killed worker is soon replaced. A running cycle keeps renewing it.
LEASE = timedelta(seconds=10)
# Ticks come once a second, give or take.
_EARLY = timedelta(seconds=0.4)


@dataclass(frozen=True)
class Cycle:
    groups: list[ObservedGroup]
    # Why groups may be missing.
    warnings: list[str]

    def summaries(self) -> list[GroupSummary]:
        return [GroupSummary.of(group) for group in self.groups if group.consumes]


def due_clusters() -> list[int]:
    snapshots = {snapshot.pk: snapshot for snapshot in Snapshot.objects.defer("summaries")}
    return [
        cluster.pk
        for cluster in Cluster.objects.filter(lag_enabled=True)
        if cluster.pk not in snapshots or _is_due(snapshots[cluster.pk], cluster)
    ]


def collect(cluster_id: int) -> bool:
    """Run a cycle if one is due and none is running. Says whether it did."""
    cluster = Cluster.objects.filter(pk=cluster_id).first()
    started_at = _claim(cluster) if cluster else None
    if cluster is None or started_at is None:
        return False
    store = LagStore(cluster_id)
    with _lease_renewed(cluster_id, started_at):
        try:
            _publish(store, read_cycle(cluster.connection(), store), started_at)
        except ClusterError as error:
            if str(error) != store.snapshot.error:
                logger.warning("Lag collection failed: %s", error)
            _finish(store, started_at, error=str(error))
        except Exception:
            _finish(store, started_at, error="The collector failed: see the server's log.")
            raise
    return True


def read_cycle(connection: Connection, store: LagStore) -> Cycle:
    listing = list_groups(connection)
    previous = store.groups()
    groups = with_members(connection, (g for g in listing.groups.values() if store.covers(g.name)))
    observed = observe(connection, groups, previous, COLLECTOR_LIMITS, store.interval)
    if listing.errors:
        # An absent group has vanished only if every coordinator answered.
        for name in filter(store.covers, previous.keys() - observed.keys()):
            observed[name] = with_error(previous[name], listing.errors[0])
    warnings = [f"Some groups may be missing or out of date. {error}" for error in listing.errors]
    return Cycle([observed[name] for name in sorted(observed)], warnings)


def _is_due(snapshot: Snapshot, cluster: Cluster) -> bool:
    now = timezone.now()
    if snapshot.leased_until:
        # A lease that was never released means that its worker died.
        return snapshot.leased_until < now
    if snapshot.started_at is None or snapshot.source != settings_digest(cluster):
        return True
    return now - snapshot.started_at >= cluster.lag_interval - _EARLY


def _claim(cluster: Cluster) -> datetime | None:
    snapshot, _ = Snapshot.objects.defer("summaries").get_or_create(cluster=cluster)
    if not _is_due(snapshot, cluster):
        return None
    now = timezone.now()
    unchanged = Snapshot.objects.filter(pk=cluster.pk, started_at=snapshot.started_at)
    return now if unchanged.update(started_at=now, leased_until=now + LEASE) else None


@contextmanager
def _lease_renewed(cluster_id: int, started_at: datetime) -> Iterator[None]:
    ours = Snapshot.objects.filter(pk=cluster_id, started_at=started_at, leased_until__isnull=False)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE.total_seconds() / 3):
            with suppress(DatabaseError):
                ours.update(leased_until=timezone.now() + LEASE)

    threading.Thread(target=renew, name="lag-lease", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _publish(store: LagStore, cycle: Cycle, started_at: datetime) -> None:
    summaries, now = msgpack.encode(cycle.summaries()), timezone.now()
    with transaction.atomic():
        if _finish(store, started_at, taken_at=now, warnings=cycle.warnings, summaries=summaries):
            store.save(cycle.groups, forget_others=True)
            history.record(store.cluster_id, cycle.groups, now)


def _finish(store: LagStore, started_at: datetime, error: str = "", **figures: object) -> bool:
    """False if the lease was lost, or the cluster deleted, while the cycle ran."""
    now = timezone.now()
    ours = Snapshot.objects.filter(pk=store.cluster_id, started_at=started_at)
    return bool(
        ours.update(
            source=settings_digest(store.cluster),
            leased_until=None,
            finished_at=now,
            duration=now - started_at,
            error=error,
            **figures,
        )
    )

"""What the database holds of one cluster's lag."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import msgpack

from clusters.lag import history
from clusters.lag.models import Snapshot, TrackedGroup, digest
from clusters.lag.observations import ObservedGroup
from clusters.lag.ranking import GroupSummary
from clusters.models import Cluster

# Within SQLite's limit on a statement's variables.
_NAMES_PER_QUERY = 900


class LagStore:
    def __init__(self, cluster_id: int) -> None:
        self.cluster_id = cluster_id

    @cached_property
    def snapshot(self) -> Snapshot:
        """Blank and unsaved if no collector has ever run."""
        stored = Snapshot.objects.select_related("cluster").filter(pk=self.cluster_id).first()
        return stored or Snapshot(cluster=Cluster.objects.get(pk=self.cluster_id))

    @property
    def cluster(self) -> Cluster:
        return self.snapshot.cluster

    @property
    def interval(self) -> float:
        return self.cluster.lag_interval.total_seconds()

    def covers(self, group: str) -> bool:
        def matches(globs: list[str]) -> bool:
            return any(fnmatchcase(group, glob) for glob in globs)

        included = not self.cluster.lag_include or matches(self.cluster.lag_include)
        return included and not matches(self.cluster.lag_exclude)

    def summaries(self) -> list[GroupSummary]:
        return msgpack.decode(self.snapshot.summaries, type=list[GroupSummary])

    def groups(self, names: Collection[str] | None = None) -> dict[str, ObservedGroup]:
        rows = self._rows()
        if names is not None and len(names) <= _NAMES_PER_QUERY:
            rows = rows.filter(name_digest__in=[digest(name) for name in names])
        packed = rows.values_list("observation", flat=True)
        groups = (msgpack.decode(observation, type=ObservedGroup) for observation in packed)
        return {group.name: group for group in groups if names is None or group.name in names}

    def save(self, groups: Iterable[ObservedGroup], *, forget_others: bool) -> None:
        now = timezone.now()
        rows = [
            TrackedGroup(
                cluster_id=self.cluster_id,
                name_digest=digest(group.name),
                saved_at=now,
                observation=msgpack.encode(group),
            )
            # A fixed order, so that two writers cannot deadlock.
            for group in sorted(groups, key=lambda group: group.name)
        ]
        with transaction.atomic():
            TrackedGroup.objects.bulk_create(
                rows,
                batch_size=500,
                update_conflicts=True,
                unique_fields=["cluster", "name_digest"],
                update_fields=["saved_at", "observation"],
            )
            self._rows().filter(saved_at__lt=now if forget_others else now - history.KEPT).delete()

    def _rows(self) -> QuerySet[TrackedGroup]:
        return TrackedGroup.objects.filter(cluster_id=self.cluster_id)

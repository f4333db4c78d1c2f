"""Lag over the last seven days, thinned with age so that a cluster keeps under 400 points."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta

from django.utils import timezone
from msgspec import Raw, msgpack

from clusters.lag.models import HistoryPoint
from clusters.lag.observations import ObservedGroup

KEPT = timedelta(days=7)
RECENT_POINTS = 60
# Up to this age, keep one point for each such span of time.
_TIERS = (
    (timedelta(hours=1), timedelta(minutes=1)),
    (timedelta(hours=6), timedelta(minutes=5)),
    (timedelta(days=1), timedelta(minutes=20)),
    (KEPT, timedelta(hours=1)),
)

Series = list[tuple[datetime, int]]


def record(cluster_id: int, groups: Iterable[ObservedGroup], now: datetime) -> None:
    lags = {
        group.name: {topic.name: lag for topic in group.topics if (lag := topic.lag) is not None}
        for group in groups
        if not group.errors
    }
    points = HistoryPoint.objects.filter(cluster_id=cluster_id)
    points.create(cluster_id=cluster_id, taken_at=now, lags=msgpack.encode(lags))
    points.filter(pk__in=points_to_drop(dict(points.values_list("pk", "taken_at")), now)).delete()


def spacing(age: timedelta) -> timedelta | None:
    """How far apart points of this age are kept; None if not at all."""
    return next((span for oldest, span in _TIERS if age <= oldest), None)


def points_to_drop(points: Mapping[int, datetime], now: datetime) -> list[int]:
    """The points to drop. A span keeps its earliest, so each cycle keeps the same ones."""
    oldest_first = sorted(points, key=points.__getitem__)
    recent = set(oldest_first[-RECENT_POINTS:])
    taken, dropped = set(), []
    for key in oldest_first:
        span = spacing(now - points[key])
        slot = span and (span, points[key].timestamp() // span.total_seconds())
        if slot is None or (slot in taken and key not in recent):
            dropped.append(key)
        taken.add(slot)
    return dropped


def series(
    cluster_id: int, groups: Collection[ObservedGroup], span: timedelta, most: int | None = None
) -> dict[str, Series]:
    """Each group's total lag, oldest first. A cycle that could not read it leaves no point."""
    found: dict[str, Series] = {group.name: [] for group in groups}
    points = HistoryPoint.objects.filter(cluster_id=cluster_id, taken_at__gte=timezone.now() - span)
    for taken_at, packed in points.order_by("-taken_at").values_list("taken_at", "lags")[:most]:
        everyone = msgpack.decode(packed, type=dict[str, Raw])
        for group in groups:
            if group.name in everyone:
                lags = msgpack.decode(everyone[group.name], type=dict[str, int])
                current = [t.name for t in group.topics if t.since <= taken_at.timestamp()]
                if known := [lags[name] for name in current if name in lags]:
                    found[group.name].insert(0, (taken_at, sum(known)))
    return found

"""The activity chart: how many records match in each interval."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.db.models import Count, Q
from django.utils import timezone

from audit.models import Outcome
from audit.search import AuditSearch, IndexEntries

MAX_BARS = 48
SHORTEST_DEFAULT = timedelta(hours=24)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
STEPS = {
    "minute": timedelta(minutes=1),
    "5 minutes": timedelta(minutes=5),
    "15 minutes": timedelta(minutes=15),
    "hour": timedelta(hours=1),
    "6 hours": timedelta(hours=6),
    "day": timedelta(days=1),
    "7 days": timedelta(days=7),
    "30 days": timedelta(days=30),
    "365 days": timedelta(days=365),
    "10,000 days": timedelta(days=10_000),
}


@dataclass(frozen=True)
class Bar:
    since: datetime
    until: datetime
    total: int = 0
    problems: int = 0
    # Those that succeeded; one that did not is among the problems.
    writes: int = 0

    @property
    def others(self) -> int:
        return self.total - self.problems - self.writes


@dataclass(frozen=True)
class ActivityChart:
    step: str
    bars: list[Bar]

    @property
    def tallest(self) -> int:
        return max(bar.total for bar in self.bars)

    @property
    def total(self) -> int:
        return sum(bar.total for bar in self.bars)


def activity_chart(search: AuditSearch, page_size: int) -> ActivityChart:
    """Over the search's range. Without a start, over a day, or as far as its first page reaches."""
    until = search.until or timezone.now()
    since = search.since or min(
        [until - SHORTEST_DEFAULT, *(record.time for record in search.page(page_size))]
    )
    step, ranges = intervals(since, max(until, since + STEPS["minute"]))
    plan = search.plan()
    bars = []
    for start, end in ranges:
        counts = sum((_count(entries, start, end) for entries in plan), Counter())
        bars.append(Bar(start, end, **counts))
    return ActivityChart(step, bars)


def intervals(since: datetime, until: datetime) -> tuple[str, list[tuple[datetime, datetime]]]:
    """Cut a range at round times."""
    name, step = next(item for item in STEPS.items() if until - since <= item[1] * MAX_BARS)
    first = since - (since - EPOCH) % step
    starts = (first + step * index for index in range(-((first - until) // step)))
    return name, [(max(start, since), min(start + step, until)) for start in starts]


def _count(entries: IndexEntries, since: datetime, until: datetime) -> Counter[str]:
    succeeded = Q(outcome__in=[Outcome.OK, Outcome.PENDING_APPROVAL])
    return Counter(
        entries.rows.filter(time__gte=since, time__lt=until).aggregate(
            total=Count("*"),
            problems=Count("time", filter=~succeeded),
            writes=Count("time", filter=succeeded & Q(writes=True)),
        )
    )

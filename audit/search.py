"""Finds records, newest first, in a time that does not grow with the table.

Every index is ordered by time, so a page is the first matching entries of one index. With several
filters we choose that index ourselves, because SQLite cannot tell a rare value from a common one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.lookups import GreaterThan
from django.utils import timezone

from audit.models import COMMON, INDEXED, AuditRecord, AuditSubject, Kind, Outcome, subject_bit

# Of several filters, the rarest is the one whose newest this many matches reach furthest back.
SAMPLE = 1000
# Looking up a record's subject takes as long as reading this many entries of an index.
LOOKUP_COST = 6
EARLIEST = datetime.min.replace(tzinfo=UTC)
ROUTINE = {("kind", Kind.CALL), ("outcome", Outcome.OK)}

# The columns, and the kinds of subject, in which each filter looks for its value.
FILTER_FIELDS: dict[str, tuple[list[str], list[str]]] = {
    "user": (["user", "approver"], ["user"]),
    "endpoint": (["endpoint"], ["endpoint"]),
    "cluster": (["cluster"], ["cluster"]),
    "topic": ([], ["topic"]),
    "group": ([], ["group"]),
    "tool": (["action"], []),
    **{column: ([column], []) for column in ("outcome", "kind", "session", "writes", "confirm")},
}


class PageCursor(NamedTuple):
    time: datetime
    id: int


@dataclass(frozen=True)
class IndexEntries:
    """Rows of one index: records, or subjects that lead to records."""

    rows: QuerySet[Any]
    id: str = "id"
    # The way from a row to those columns of its record that it does not carry.
    via: str = ""


@dataclass(frozen=True)
class ColumnMatch:
    name: str
    value: Any

    def entries(self) -> IndexEntries | None:
        if self.name not in INDEXED or (self.name, self.value) in ROUTINE:
            return None
        return IndexEntries(
            AuditRecord.objects.filter(INDEXED[self.name], **{self.name: self.value})
        )

    def test(self, entries: IndexEntries) -> Q:
        via = "" if self.name in COMMON else entries.via
        return Q((via + self.name, self.value))


@dataclass(frozen=True)
class SubjectMatch:
    kind: str
    name: str

    def entries(self) -> IndexEntries:
        named = AuditSubject.objects.filter(kind=self.kind, name=self.name)
        return IndexEntries(named, "record_id", "record__")

    def test(self, entries: IndexEntries) -> Q:
        same = {"time": OuterRef("time"), "record_id": OuterRef(entries.id)}
        named = Q(Exists(self.entries().rows.filter(**same)))
        if entries.rows.model is AuditRecord:
            return named
        bit = F("subject_bits").bitand(subject_bit(self.kind, self.name))
        return Q(GreaterThan(bit, 0)) & named


Match = ColumnMatch | SubjectMatch


class AuditSearch:
    def __init__(
        self,
        filters: Mapping[str, Any],
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> None:
        self.filters, self.since, self.until = filters, since, until

    def page(self, size: int, before: PageCursor | None = None) -> list[AuditRecord]:
        ids = [position.id for position in self._positions(self.plan(before), size, before)]
        records = AuditRecord.objects.filter(pk__in=ids).order_by()
        return sorted(records, key=attrgetter("time", "id"), reverse=True)

    def ids(self, size: int) -> Iterator[list[int]]:
        """Of every match, a page at a time. No query stays open between two pages."""
        plan, before = self.plan(), None
        while positions := self._positions(plan, size, before):
            yield [position.id for position in positions]
            before = positions[-1]

    def plan(self, before: PageCursor | None = None) -> list[IndexEntries]:
        """Queries that together find each match once. They leave the time range to the caller."""
        rarity: dict[Match, timedelta] = {}
        choices = []
        for name, value in self.filters.items():
            columns, kinds = FILTER_FIELDS[name]
            matches: list[Match] = [ColumnMatch(column, value) for column in columns]
            matches += [SubjectMatch(kind, value) for kind in kinds]
            if len(self.filters) > 1:
                matches = [match for match in matches if self._sample(match, before, rarity)]
            choices.append([(match, matches[:index]) for index, match in enumerate(matches)])
        return [_query(choice, rarity) for choice in product(*choices)]

    def _sample(
        self, match: Match, before: PageCursor | None, rarity: dict[Match, timedelta]
    ) -> bool:
        """Note how rare the value is in this column or subject. False if it is not there at all."""
        if (entries := match.entries()) is None:
            return True
        times = self._newest(entries, before).values_list("time", flat=True)
        oldest = next(iter(times[SAMPLE : SAMPLE + 1]), EARLIEST)
        start = min(filter(None, [timezone.now(), self.until, before and before.time]))
        # Any other index would have to look this subject up for each of its entries.
        rarity[match] = (start - oldest) * (LOOKUP_COST if isinstance(match, SubjectMatch) else 1)
        return oldest > EARLIEST or times.exists()

    def _positions(
        self, plan: list[IndexEntries], size: int, before: PageCursor | None
    ) -> list[PageCursor]:
        found = (
            PageCursor(*row)
            for entries in plan
            for row in self._newest(entries, before).values_list("time", entries.id)[:size]
        )
        return sorted(found, reverse=True)[:size]

    def _newest(self, entries: IndexEntries, before: PageCursor | None) -> QuerySet[Any]:
        rows = entries.rows.order_by("-time", f"-{entries.id}")
        if self.since:
            rows = rows.filter(time__gte=self.since)
        # SQLite starts reading at only one upper bound, so it is given only the nearer.
        if before and not (self.until and self.until <= before.time):
            earlier = Q(time__lt=before.time) | Q((f"{entries.id}__lt", before.id))
            return rows.filter(earlier, time__lte=before.time)
        return rows.filter(time__lt=self.until) if self.until else rows


def _query(
    choice: Sequence[tuple[Match, list[Match]]], rarity: dict[Match, timedelta]
) -> IndexEntries:
    """Records with every chosen match, and with none that an earlier query covers."""
    indexed = {match: entries for match, _ in choice if (entries := match.entries())}
    rarest = max(indexed, key=lambda match: rarity.get(match, timedelta()), default=None)
    entries = indexed[rarest] if rarest else IndexEntries(AuditRecord.objects.all())
    tests = [match.test(entries) for match, _ in choice if match != rarest]
    tests += [~match.test(entries) for _, covered in choice for match in covered]
    return IndexEntries(entries.rows.filter(*tests), entries.id, entries.via)

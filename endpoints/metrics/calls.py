"""Counts calls from the audit log, reading no record twice once it can no longer change."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import BigIntegerField, Count, Q, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.utils import timezone

from audit.models import AuditRecord, Kind, Outcome
from endpoints.catalogue import all_tools
from endpoints.metrics.models import SettledCalls

BUCKET_SECONDS = (0.01, 0.05, 0.25, 1, 5, 30, 120)
# A record has the time at which its call began, and is complete only when the call ends.
_LONGEST_CALL = timedelta(hours=1)


class CallLabels(NamedTuple):
    cluster: str
    endpoint: str
    tool: str
    outcome: str


# "calls", "milliseconds", "scanned", and the calls within each bucket's bound.
Totals = dict[CallLabels, Counter[str]]


def call_totals() -> Totals:
    settled, _ = SettledCalls.objects.get_or_create(pk=1)
    horizon = timezone.now() - _LONGEST_CALL
    if settled.until is None or horizon - settled.until > _LONGEST_CALL:
        totals = _with_calls(settled, before=horizon)
        rows = [[*key, figures] for key, figures in totals.items()]
        # If another process got there first, its totals are as good as these.
        SettledCalls.objects.filter(pk=1, until=settled.until).update(until=horizon, totals=rows)
        settled.until, settled.totals = horizon, rows
    return _with_calls(settled, before=None)


def bucket_name(seconds: float) -> str:
    return f"within_{round(seconds * 1000)}_ms"


def _with_calls(settled: SettledCalls, before: datetime | None) -> Totals:
    totals: Totals = defaultdict(Counter)
    for *key, figures in settled.totals:
        totals[CallLabels(*key)].update(figures)
    records = AuditRecord.objects.filter(kind=Kind.CALL).exclude(outcome=Outcome.STARTED)
    if settled.until:
        records = records.filter(time__gte=settled.until)
    if before:
        records = records.filter(time__lt=before)
    measures = {
        "calls": Count("pk"),
        "milliseconds": Sum("duration_ms", default=0),
        "scanned": Sum(Cast(KT("details__scanned_messages"), BigIntegerField()), default=0),
        **{
            bucket_name(seconds): Count("pk", filter=Q(duration_ms__lte=seconds * 1000))
            for seconds in BUCKET_SECONDS
        },
    }
    grouped = records.order_by().values_list("cluster", "endpoint", "action", "outcome")
    for cluster, endpoint, action, outcome, *values in grouped.annotate(**measures):
        # A caller can ask for any name, and each would become a series.
        key = CallLabels(cluster, endpoint, action if action in all_tools() else "other", outcome)
        totals[key].update(dict(zip(measures, map(round, values), strict=True)))
    return totals

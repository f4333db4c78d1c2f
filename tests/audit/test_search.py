import random
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from audit import retention, search
from audit.chart import MAX_BARS, activity_chart, intervals
from audit.models import AuditRecord, AuditSubject
from audit.recorder import record_event, record_intent, record_outcome
from audit.search import AuditSearch, PageCursor
from tests.support.rows import unique

# Long before any other test's records.
START = datetime(2001, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
NAMES = ["a", "a", "a", "b", "c"]
CHOICES = {
    **dict.fromkeys(["user", "endpoint", "cluster", "topic", "group", "tool", "session"], NAMES),
    "outcome": ["ok", "ok", "denied"],
    "kind": ["call", "call", "config"],
    "writes": [True],
}
exact = settings(derandomize=True, deadline=None, max_examples=80)


@pytest.fixture(scope="module")
def records(database):
    """Out of order and with equal times, as slow calls and several processes leave them."""
    pick = random.Random(1).choice
    records = []
    for _ in range(150):
        kinds = ["user", "endpoint", "cluster", "topic", "topic", "group"]
        subjects = {(kind, pick(NAMES)) for kind in kinds if pick([True, False])}
        columns = ["user", "approver", "endpoint", "cluster", "session"]
        record = record_event(
            pick(CHOICES["kind"]),
            pick(NAMES),
            subjects,
            time=START + pick(range(60)) * MINUTE,
            outcome=pick(CHOICES["outcome"]),
            writes=pick([True, False]),
            **{column: pick([*NAMES, ""]) for column in columns},
        )
        record.has = {*subjects, ("tool", record.action), ("user", record.approver)}
        record.has |= {(name, getattr(record, name)) for name in CHOICES if hasattr(record, name)}
        records.append(record)
    return sorted(records, key=lambda record: (record.time, record.pk), reverse=True)


filters = st.lists(st.sampled_from(list(CHOICES)), max_size=4, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: st.sampled_from(CHOICES[name]) for name in names})
)


@exact
@given(filters, st.integers(0, 30), st.integers(31, 60))
def test_pages_export_and_chart_hold_exactly_what_matches(records, filters, first, last):
    since, until = START + first * MINUTE, START + last * MINUTE
    expected = [
        record
        for record in records
        if since <= record.time < until and filters.items() <= record.has
    ]
    wanted, found, before = AuditSearch(filters, since, until), [], None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "SAMPLE", 10)
        patch.setattr("audit.chart.MAX_BARS", 4)
        while page := wanted.page(17, before):
            found += page
            before = PageCursor(page[-1].time, page[-1].pk)
        assert found == expected
        assert [pk for ids in wanted.ids(17) for pk in ids] == [record.pk for record in expected]
        assert activity_chart(wanted, 17).total == len(expected)


@pytest.mark.parametrize(
    "filters",
    [
        *({name: choices[-1]} for name, choices in CHOICES.items()),
        {"group": "a", "tool": "a", "writes": True},
        {"user": "a", "outcome": "denied"},
    ],
    ids=str,
)
def test_every_filter_reads_an_index_of_its_own_and_sorts_nothing(records, filters):
    with CaptureQueriesContext(connection) as queries:
        AuditSearch(filters, since=START).page(5, PageCursor(START + 30 * MINUTE, 0))
    with connection.cursor() as cursor:
        plans = [cursor.execute(f"EXPLAIN QUERY PLAN {one['sql']}").fetchall() for one in queries]
    assert not [word for word in ("audit_by_time", "SCAN", "B-TREE") if word in str(plans)]


def test_a_busy_subject_and_another_filter_are_answered_from_one_index(records, monkeypatch):
    monkeypatch.setattr(search, "SAMPLE", 10)

    (entries,) = AuditSearch({"group": "a", "tool": "a"}, until=START + 60 * MINUTE).plan()

    (step,) = entries.rows.values("time", entries.id).explain().splitlines()
    assert "COVERING INDEX audit_by_subject" in step


def test_a_write_is_found_by_its_subject_and_the_outcome_that_it_ended_with(database):
    topic, record = unique("topic"), AuditRecord(action="delete_topic", writes=True)

    def found(outcome):
        return AuditSearch({"topic": topic, "outcome": outcome}).page(5)

    record_intent(record, [("topic", topic)])
    assert (found("started"), found("ok")) == ([record], [])
    record.outcome = "ok"
    record_outcome(record)
    assert (found("started"), found("ok")) == ([], [record])


@exact
@given(st.datetimes(datetime(1970, 1, 1), datetime(1990, 1, 1)), st.integers(1, 10**9))  # noqa: DTZ001
def test_the_charts_bars_cover_the_range_without_gaps(start, seconds):
    since = start.replace(tzinfo=UTC)
    until = since + timedelta(seconds=seconds)
    _, ranges = intervals(since, until)
    starts, ends = zip(*ranges, strict=True)
    assert (*starts, until) == (since, *ends)
    assert len(ranges) <= MAX_BARS + 1


def test_pruning_is_off_by_default_and_otherwise_takes_only_old_records(database, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_PER_DELETE", 2)
    # Earlier than every other record, so that no other test loses one.
    days = (timezone.now() - START).days + 100
    topic = unique("topic")
    *_, kept = [
        record_event("call", "x", [("topic", topic)], time=timezone.now() - timedelta(days=age))
        for age in (days + 3, days + 2, days + 2, days - 1)
    ]
    assert retention.prune() == 0
    with override_settings(AUDIT_RETENTION_DAYS=10**9):
        assert retention.prune() == 0
    with override_settings(AUDIT_RETENTION_DAYS=days):
        assert [retention.prune(), retention.prune()] == [3, 0]
    assert [subject.record for subject in AuditSubject.objects.filter(name=topic)] == [kept]
    assert AuditRecord.objects.filter(action=retention.PRUNED)[0].targets.startswith(
        "3 from before"
    )

from datetime import UTC, datetime

import pytest

from clusters.lag.catch_up import CommitPattern, consume_rate, estimate_catch_up
from clusters.lag.positions import LagPosition, total_lag
from clusters.wording import duration_text

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def at(committed, end, start=0, partition=0, **more):
    return LagPosition(
        topic="t", partition=partition, committed=committed, start=start, end=end, **more
    )


def judged(positions, consumed, produced=50, active=True, commit_pattern=None):
    after = {p.address: p.committed + consumed for p in positions if p.committed is not None}
    rate = consume_rate(positions, after, 5, commit_pattern)
    return estimate_catch_up(
        positions,
        active=active,
        only_markers=False,
        consuming=rate,
        produced_per_second=produced,
        now=NOON,
    )


@pytest.mark.parametrize(
    ("position", "lag", "lost", "backlog", "percent"),
    [
        (at(4, 10), 6, 0, None, 60),
        (at(None, 29), None, 0, 29, None),
        (at(2, 10, start=7), 8, 5, None, 100),
        (at(2, 10, start=10), 8, 8, None, 100),
        (at(7, 10, start=7), 3, 0, None, 100),
        (at(50, 10), 0, 0, None, 0),
        (at(10, 10, start=10), 0, 0, None, None),
        (at(4, None, start=None), None, 0, None, None),
    ],
)
def test_the_definition_of_lag(position, lag, lost, backlog, percent):
    assert (position.lag, position.lost, position.backlog) == (lag, lost, backlog)
    assert position.retention_percent == percent


def test_a_total_leaves_out_the_unknown_and_is_itself_unknown_if_that_is_all():
    assert total_lag([at(4, 10), at(None, 99)]) == 6
    assert (total_lag([at(None, 99)]), total_lag([])) == (None, 0)


def test_the_time_to_catch_up_allows_for_what_keeps_arriving():
    result = judged([at(0, 4200)], consumed=600)

    assert (result.status, result.drain_per_second, result.eta_seconds) == ("draining", 70, 60)
    assert (result.eta_human, result.eta_at) == ("1m 0s", NOON.replace(minute=1))


@pytest.mark.parametrize(
    ("position", "consumed", "active", "status"),
    [
        (at(5, None, start=None, error="offline"), 0, True, "unknown"),
        (at(9, 9), 0, False, "caught_up"),
        (at(5, 9), 0, False, "no_active_consumers"),
        (at(5, 9), 0, True, "stalled"),
        (at(5, 9), -3, True, "stalled"),
        (at(5, 900), 250, False, "stable"),
        (at(5, 900), 240, False, "growing"),
    ],
)
def test_no_other_status_has_an_eta(position, consumed, active, status):
    result = judged([position], consumed, active=active)

    assert (result.status, result.eta_seconds, result.eta_at) == (status, None, None)


def test_history_stands_in_for_a_slow_committer_until_its_commit_is_overdue():
    def status(last_commit_ago):
        return judged([at(0, 900)], 0, commit_pattern=CommitPattern(80, 30, last_commit_ago)).status

    assert (status(20), status(61)) == ("draining", "stalled")


def test_an_eta_beyond_the_calendar_has_no_date():
    result = judged([at(0, 2**62)], consumed=251)

    assert (result.status, result.eta_at) == ("draining", None)


def test_durations_start_at_their_largest_unit():
    assert [duration_text(s) for s in (0, 59.6, 90061)] == ["0s", "1m 0s", "1d 1h 1m 1s"]
    assert [duration_text(s, "") for s in (2472, 3723)] == ["41m12s", "1h2m3s"]

"""Tracking and diagnosis, on readings that would take hours to workload."""

import random
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.codecs.decoder import decoder_for
from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.errors import NotFound
from clusters.kafka.groups import Group
from clusters.kafka.members import Member
from clusters.kafka.offsets import TimedOffset
from clusters.kafka.records import Record
from clusters.kafka.topics import Partition, Topic
from clusters.lag import history, stats
from clusters.lag.charts import chart
from clusters.lag.diagnosis.checks import run_checks
from clusters.lag.diagnosis.facts import GroupFacts
from clusters.lag.diagnosis.findings import Severity
from clusters.lag.diagnosis.record_comparison import Inspection, find_poison_message, inspect
from clusters.lag.group_offsets import GroupOffsets
from clusters.lag.merge_readings import merge_reading, with_error
from clusters.lag.observations import NextRecord, Retention
from clusters.lag.positions import LagPosition, Owner
from clusters.lag.ranking import GroupSummary
from clusters.lag.read_observations import estimate_write_time
from endpoints.metrics.lag import _group_on_topic
from tools.groups.list_consumer_groups import GroupList, ListedGroup, _add_lag

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def read(before, now, *offsets, state="Stable", member="m", topic_id="id", start=0, **more):
    """One more reading, of a (commit, end) for each partition."""
    members = () if state == "Empty" else (Member(member, "c", "/h", subscribed=("t",)),)
    positions = [
        LagPosition(topic="t", partition=n, committed=commit, start=start, end=end, **more)
        for n, (commit, end) in enumerate(offsets)
    ]
    for position in positions if members else ():
        position.owner = Owner(member, "c", "/h")
    offsets = GroupOffsets(Group("g", state, "consumer", "classic", 1, members=members), positions)
    topic = Topic("t", topic_id, False, ()) if topic_id else NotFound("gone")
    return merge_reading(before, offsets, {"t": topic}, now, 60)


def followed(offsets_at, times, **fields):
    group = None
    for now in times:
        group = read(group, now, *offsets_at(now), **fields)
    return group


def causes(group, interval=60, least=Severity.WARNING, **fields):
    findings = run_checks(GroupFacts(group, interval, **fields)).findings
    return [finding.cause for finding in findings if finding.severity >= least]


def readings(interval, commit_every, produce, consume, seed):
    """A group after each of 60 slightly irregular cycles. It commits what it had consumed."""
    jitter, group = random.Random(seed), None
    phase = jitter.uniform(0, commit_every)
    for cycle in range(60):
        now = 1000 + (cycle + jitter.uniform(0, 0.3)) * interval
        committed_at = now - (now + phase) % commit_every
        commit = int(produce * 900 + consume * (committed_at - 900))
        group = read(group, now, (commit, max(commit, int(produce * now))))
        yield group


@SEEDED
@given(
    st.sampled_from([(1, 1), (1, 5), (2, 5), (10, 5), (10, 30), (60, 5), (60, 30), (60, 60)]),
    st.integers(1, 100_000),
    st.integers(),
)
def test_a_group_that_keeps_up_never_raises_a_warning(timing, rate, seed):
    interval, commit_every = timing
    for group in readings(interval, commit_every, rate, rate, seed):
        assert causes(group, interval) == []


@SEEDED
@given(st.sampled_from([1, 10, 60]), st.integers(50, 100_000), st.floats(0.1, 0.7), st.integers())
def test_a_group_that_falls_behind_is_too_slow(interval, rate, share, seed):
    *_, group = readings(interval, 5, rate, rate * share, seed)

    assert causes(group, interval) == ["too_slow"]


def test_partitions_that_may_yet_prove_stuck_do_not_make_a_group_too_slow():
    group = followed(
        lambda t: [(100 * t, 100 * t + 50), *[(0, 100 * t + 50)] * 2], [0, 60, 120, 180]
    )

    assert causes(group, least=Severity.OK) == ["needs_history"]


def test_consumers_that_barely_move_are_not_told_to_add_thousands_of_partitions():
    group = followed(lambda t: [(t // 10, 1000 * t)], range(0, 600, 60))

    (finding,) = run_checks(GroupFacts(group, 60)).findings

    assert finding.evidence["would_help"] == "faster_consumers"
    assert "add_partitions" not in [step.tool for step in finding.next_calls]


@pytest.mark.parametrize(("later", "watched"), [(60, True), (400_000, False)])
def test_a_change_is_dated_only_by_readings_that_are_close(later, watched):
    emptied = read(read(None, 0, (9, 9)), later, (9, 9), state="Empty")
    unsettled = followed(lambda _: [(9, 9)], [0, later], state="PreparingRebalance")

    assert run_checks(GroupFacts(emptied, 60)).findings[0].evidence["since_is_exact"] == watched
    assert causes(unsettled, stuck_seconds=30) == ["rebalancing"] * watched


def test_a_log_that_is_mostly_unread_is_reported_even_if_its_retention_is_unknown():
    group = read(None, 0, (10, 100), state="Empty")
    group.topics[0].retention = Retention(0, error="denied")

    assert causes(group, least=Severity.OK) == ["no_consumers", "retention_risk"]


def test_a_burst_that_is_draining_is_catching_up():
    group = followed(
        lambda t: [(max(0, t - 480) * 50, 90_000 if t > 480 else 0)], range(0, 1200, 60)
    )

    assert group.trend == "shrinking"
    assert causes(group, least=Severity.INFO) == ["catching_up"]


def test_a_partition_is_stuck_after_five_minutes_or_the_operators_own_limit():
    def after(seconds):
        return followed(lambda t: [(t, t), (7, 9 + t)], range(0, seconds + 1, 60))

    assert (causes(after(240)), causes(after(300))) == ([], ["stuck_partition"])
    assert causes(after(240), least=Severity.OK) == ["needs_history", "uneven_lag"]
    assert causes(after(300), stuck_seconds=900) == []
    assert causes(after(60), stuck_seconds=30) == ["stuck_partition"]


def test_a_group_that_has_just_started_is_not_stuck_for_the_time_it_was_down():
    started = read(followed(lambda _: [(5, 9)], [0, 600], state="Empty"), 660, (5, 9))

    assert (causes(started), causes(read(started, 960, (5, 9)))) == ([], ["stuck_partition"])


def test_one_partition_with_a_lag_of_one_is_stuck_or_a_convention():
    (finding,) = run_checks(GroupFacts(followed(lambda _: [(8, 9)], [0, 150, 300]), 60)).findings

    assert finding.cause == "stuck_partition" and "last offset it read" in finding.detail
    assert "may be only a transaction marker" in finding.detail


def test_a_broken_first_record_is_blamed_with_a_caveat_where_there_is_no_commit():
    group = followed(lambda _: [(None, 9)], [0, 60])
    broken = {group.partitions[0].address: Inspection(fails_to_decode=True)}

    (finding,) = run_checks(GroupFacts(group, 60, inspections=broken)).findings

    assert "only if its auto.offset.reset is earliest" in finding.detail


def test_many_stuck_partitions_are_cut_and_counted():
    verdict = run_checks(GroupFacts(followed(lambda _: [(1, 9)] * 50, [0, 150, 300]), 60))

    assert len(verdict.findings) == 5 and "5 of 50 stuck_partition" in verdict.notes[0]


def test_staleness_needs_lag_and_restarts_with_any_move():
    waiting = followed(lambda _: [(5, 9)], [0, 60, 120])
    caught_up = read(waiting, 180, (9, 9))

    assert (waiting.staleness, caught_up.staleness) == (120, -1)
    assert read(waiting, 180, (2, 9)).staleness == read(caught_up, 9000, (9, 10)).staleness == 0


def test_velocity_takes_three_of_the_last_twenty_readings():
    def offsets(now):
        return [(2**62, 2**62 + max(0, int(now) - 100) * 3)]

    assert followed(offsets, [100, 110]).topics[0].velocity is None
    assert followed(offsets, range(0, 300, 10)).topics[0].velocity == pytest.approx(3)
    assert followed(offsets, [100, 100.1, 100.2, 100.3]).topics[0].velocity is None
    assert followed(offsets, [100 + n / 5 for n in range(10)]).topics[0].velocity > 0
    assert followed(offsets, [100, 110, 120, 5000]).topics[0].velocity is None


def test_a_first_commit_or_an_outage_is_no_velocity():
    group = followed(lambda _: [(5, 9), (None, 5000)], [0, 60, 120])

    assert read(group, 180, (5, 9), (0, 5000)).topics[0].velocity is None
    offline = read(group, 180, (5, None), (None, None), error="offline")
    assert (offline.lag, read(offline, 240, (5, 9), (None, 5000)).staleness) == (None, 240)


@pytest.mark.parametrize(("topic_id", "end"), [("other", 900), ("id", 3)])
def test_a_new_id_or_a_fallen_end_drops_the_history(topic_id, end):
    group = read(followed(lambda _: [(500, 900)], [0, 60]), 120, (1, end), topic_id=topic_id)

    assert (group.topics[0].since, group.partitions[0].rewind, group.staleness) == (120, None, 0)


def test_commits_on_a_deleted_topic_are_orphaned_and_the_group_is_kept():
    gone = {"topic_id": "", "start": None, "error": "gone", "orphaned": True}
    group = read(read(None, 0, (5, 9)), 60, (5, None), **gone)

    assert (group.lag, group.errors) == (None, [])
    assert causes(group, least=Severity.OK) == ["missing_topic", "leftover_commits"]


@pytest.mark.parametrize(
    ("states", "later", "warned"),
    [
        (["Empty", "PreparingRebalance", "CompletingRebalance", "Stable"], 0, False),
        (["Stable", "Reconciling", "Stable", "Assigning", "Stable"], 0, True),
        (["Stable", "Reconciling", "Stable", "Assigning", "Stable"], 1800, False),
        (["Stable", "PreparingRebalance"], 300, True),
    ],
)
def test_churn_is_more_than_one_recent_rebalance(states, later, warned):
    group = None
    for now, state in [*enumerate(states), (len(states) + later, states[-1])]:
        group = read(group, now, (9, 9), state=state)

    assert causes(group) == ["rebalancing"] * warned


def test_rebalances_between_cycles_show_as_changing_members():
    group = None
    for cycle in range(4):
        group = read(group, 60 * cycle, (9, 9), member=f"m{cycle}")

    assert (group.transitions, causes(group)) == ([], ["rebalancing"])


def test_an_empty_group_is_alive_while_its_commits_advance_but_not_after_two_resets():
    alive = followed(lambda t: [(t, t + 5)], [0, 60, 120, 180], state="Empty")
    stopped = read(alive, 500, (180, 505), state="Empty")
    reset = followed(lambda t: [(min(t, 120), 900)], [0, 60, 120, 180], state="Empty")

    assert (causes(alive), causes(stopped), causes(reset)) == ([], *[["no_consumers"]] * 2)


def test_a_partition_is_not_stuck_for_the_time_before_a_memberless_groups_commits_began():
    moved = followed(
        lambda t: [(max(600, t), 900), (600, 900)], [0, 600, 610, 620, 630], state="Empty"
    )

    assert "stuck_partition" not in causes(moved)
    assert causes(read(moved, 660, (630, 900), (600, 900), state="Empty")) == ["no_consumers"]


@SEEDED
@given(st.sampled_from([1, 10, 60]), st.integers(1, 100_000), st.integers())
def test_the_rise_and_fall_between_commits_is_no_trend(interval, rate, seed):
    *_, group = readings(interval, 5, rate, rate, seed)

    assert (group.trend, group.fastest_growing) == ("stable", None)


def test_a_broken_record_past_the_commit_is_blamed_once_the_group_has_had_time():
    def severities(group, **fields):
        found = Inspection(fails_to_decode=True, offset=57, preceded_by=17, **fields)
        findings = run_checks(
            GroupFacts(group, 60, inspections={group.partitions[0].address: found})
        ).findings
        return [finding.severity.name for finding in findings if finding.cause == "stuck_partition"]

    first, down = read(None, 0, (40, 99)), followed(lambda _: [(40, 99)], [0, 900], state="Empty")
    started = read(down, 960, (40, 99))
    restarted = read(read(started, 970, (40, 99), state="Empty"), 980, (40, 99))

    assert [*map(severities, (first, down, started))] == [["INFO"], [], ["INFO"]]
    assert severities(read(first, 15, (40, 99))) == severities(restarted) == ["WARNING"]
    assert severities(read(first, 15, (40, 99)), passed_another=True) == []


@pytest.mark.parametrize(
    ("suspicious", "offset"), [({17}, 17), (range(20, 50), 20), (range(5, 50, 5), 0), ((), 0)]
)
def test_a_later_record_of_another_shape_is_named_unless_the_topic_just_varies(suspicious, offset):
    def decoded(number, total):
        record = Record(0, number, 0, b"k", b'{"total": %s}' % total)
        return decoder_for(Decoding(), Masking(), "t").decode(record)

    unread = [decoded(n, b"null" if n in suspicious else b"5") for n in range(50)]

    assert find_poison_message(unread, [decoded(0, b"5")] * 9, shapes=True).offset == offset


def test_a_marker_that_expires_unread_is_no_lost_data():
    idle = read(None, 0, (1, 2))
    idle.partitions[0].last_stable, idle.partitions[0].next_record = 2, NextRecord(2)
    assert idle.partitions[0].retention_percent == 0

    expired = read(idle, 60, (1, 2), start=2)

    assert (expired.lag, causes(expired, least=Severity.OK)) == (1, ["healthy"])
    assert read(expired, 120, (1, 9), start=5).partitions[0].lost == 3


def test_a_log_at_its_size_limit_gives_the_time_left_by_rate():
    group = None
    for now in range(0, 601, 60):
        group = read(group, now, (7000, 100_000 + 10 * now), start=10 * now, state="Empty")
    group.topics[0].retention = Retention(0, bytes=2**20)

    (risk,) = [f for f in run_checks(GroupFacts(group, 60)).findings if f.cause == "retention_risk"]

    assert (risk.severity, risk.evidence["time_left_seconds"]) == (Severity.WARNING, 100)


def test_time_lag_is_interpolated_but_never_extrapolated():
    first, newest = TimedOffset(100, 1_000_000), TimedOffset(200, 2_000_000)
    sampled = followed(lambda t: [(max(0, t - 31), t)], [0, 60, 120])

    assert [estimate_write_time(offset, first, newest).at for offset in (150, 200, 999)] == [
        1500,
        2000,
        2000,
    ]
    assert estimate_write_time(150, TimedOffset(100, -1), newest) is None
    assert sampled.partitions[0].written == (90, "end_offset_samples")
    assert followed(lambda t: [(t, 900 + t)], [0, 60]).partitions[0].written is None


@pytest.mark.parametrize(
    ("lags", "hot"),
    [
        ([10, 900, 10], [1]),
        ([5] * 9 + [900], [9]),
        ([7] * 4, []),
        ([900], []),
        ([80, 100, 120], []),
    ],
)
def test_outliers_are_found_among_few_partitions_as_among_many(lags, hot):
    assert [*stats.outliers(dict(enumerate(lags)))] == hot


@pytest.mark.parametrize(
    ("value", "fails", "differences"),
    [
        (b'{"id": 1, "tags": ["a"]}', False, []),
        (b'{"id": 1, "tags', True, []),
        (b"\xff\xfe", True, []),
        (None, False, ["it is a tombstone"]),
        pytest.param(b'{"tags": [%s0]}' % (b"0," * 2000), False, [], id="too long to compare"),
        (b'{"id": null, "tags": ["a"]}', False, ["id is null, not number"]),
        (b'{"ID": 1, "tags": ["a"]}', False, ["id is missing", "ID is new"]),
    ],
)
def test_a_record_is_compared_with_those_before_it(value, fails, differences):
    def decoded(data):
        return decoder_for(Decoding(), Masking(), "t").decode(Record(0, 0, 0, b"k", data))

    found = inspect(
        decoded(value), [decoded(b'{"id": 2, "tags": ["b"]}')] * 3, [decoded(value)] * 9
    )

    assert (found.fails_to_decode, found.differences) == (fails, differences)


def test_a_topic_that_this_server_cannot_decode_has_no_poison():
    framed = decoder_for(Decoding(), Masking(), "t").decode(
        Record(0, 0, 0, None, b"\0\0\0\0\x07\xff")
    )

    assert inspect(framed, [framed] * 5, []).fails_to_decode is None


def test_history_stays_bounded_and_spans_a_week():
    points = {}
    steps = [timedelta(minutes=10)] * 1300 + [timedelta(seconds=30)] * 800
    now = NOON
    for key, step in enumerate(steps):
        now += step
        points[key] = now
        for dropped in history.points_to_drop(points, now):
            del points[dropped]
        assert len(points) < 400

    assert timedelta(days=6, hours=22) < now - min(points.values()) <= history.KEPT
    assert [*points][-60:] == [*range(len(steps))][-60:]


def test_a_chart_leaves_a_gap_where_nothing_was_read():
    series = [(NOON + timedelta(minutes=minute), 7) for minute in (0, 1, 2, 30, 31)]

    drawn = chart(series, timedelta(minutes=1))

    assert ([len(run) for run in drawn.runs], drawn.top) == ([3, 2], 8)
    assert chart(series[:1], timedelta(minutes=1)) is None


def test_the_list_of_groups_says_when_a_total_is_out_of_date():
    summary = GroupSummary.of(with_error(read(None, 0, (5, 9)), "No coordinator."))
    collector = SimpleNamespace(fresh=True, age_ms=1, summaries=[summary])
    listed = ListedGroup(group="g", state="Stable", protocol_type="", members=1, topics=["t"])

    _add_lag(GroupList(groups=[listed], count=1, group_count=1), collector)

    assert (listed.total_lag, listed.error) == (
        4,
        "totalLag is partial or out of date. No coordinator.",
    )


def test_metrics_give_a_backlog_and_no_sum_that_leaves_out_an_unreadable_partition():
    def gauges(topic):
        return {name: value for name, _, value in _group_on_topic(topic, {}, 0)}

    (topic,) = read(None, 0, (5, 9), (None, 30), (1, 9)).topics
    whole = gauges(topic)
    topic.partitions[2].end, topic.partitions[2].error = None, "offline"

    assert (whole["klag_consumer_lag_sum"], whole["kafkamcp_consumer_backlog"]) == (12, 30)
    assert gauges(topic)["klag_consumer_lag_sum"] is None


def test_a_replica_on_a_dead_broker_is_missing_even_if_it_is_said_to_be_in_sync():
    position = LagPosition(topic="t", partition=0, committed=9, start=0, end=9)
    offsets = GroupOffsets(Group("g", "Stable", "consumer", "classic", 1, members=()), [position])
    topic = Topic("t", "id", False, (Partition(0, 1, (1, 2), (1, 2)).among({1}),))

    assert merge_reading(None, offsets, {"t": topic}, 0, 60).partitions[0].missing_replicas == (2,)

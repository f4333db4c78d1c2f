"""The planner, the backlog and the cursor, over logs in memory, against a plain loop."""

import heapq
import random
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.scan import planner
from clusters.scan.cursor import read_cursor, write_cursor
from clusters.scan.offsets import Offsets, Span
from clusters.scan.planner import Stop, search
from clusters.scan.result import Match, MatchSelection, RecordPosition, ScanResult
from clusters.scan.slice_queue import SliceQueue
from clusters.scan.window import ScanWindow, choose_window

EVERYTHING = 10**12


@pytest.fixture(scope="module", autouse=True)
def small_rounds():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner, "FIRST_ROUND", 2)
        patch.setattr(planner, "LARGEST_ROUND", 40)
        yield


@dataclass
class Topic:
    records: list[RecordPosition]
    hits: set[RecordPosition]
    logs: Offsets

    def first_at(self, time):
        return {
            partition: min(
                (
                    r.offset
                    for r in self.records
                    if r.partition == partition and r.timestamp >= time
                ),
                default=None,
            )
            for partition, _, _ in self.logs
        }


class Reader:
    """Reads in portions of random size, finishes them in any order and may run out of time."""

    def __init__(self, topic, selection, times, seed, portions=EVERYTHING):
        self.topic, self.selection, self.times, self.portions = topic, selection, times, portions
        self.random, self.rounds = random.Random(seed), 0

    def __call__(self, planned):
        self.rounds += 1
        queue, parts = SliceQueue(planned.slices, backwards=planned.backwards), []
        while queue and self.portions > 0:
            self.portions -= 1
            size = max(self.random.randint(1, 9), queue.size // 3)
            parts += map(self._read, queue.take(size))
        self.random.shuffle(parts)
        found = ScanResult()
        wanted = Offsets.of(span for span, _ in planned.slices)
        for part in parts:
            found.add(part, self.selection)
            found.trim(self.selection, wanted - found.covered)
        return found

    def _read(self, piece):
        (partition, start, end), max_records = piece
        records = [r for r in self.topic.records if r.partition == partition]
        records = [r for r in records if start <= r.offset < end]
        if max_records is not None and len(records) > max_records:
            return ScanResult(over_limit={partition})
        hits = [r for r in records if r in self.topic.hits and r.timestamp in self.times]
        return ScanResult(
            read=Offsets.of([piece.span]),
            scanned={partition: len(records)},
            matched={partition: len(hits)},
            last_read={partition: records[0 if self.selection.newest_first else -1]}
            if records
            else {},
            kept=[Match(hit, {}) for hit in hits] if self.selection.keep else [],
        )


@st.composite
def topics(draw, skews=(0, 8)):
    chance = random.Random(draw(st.integers(0, 10**6)))
    skew, density = draw(st.sampled_from(skews)), draw(st.sampled_from([0.05, 0.5, 1]))
    gaps = draw(st.sampled_from([[0], [0, 0, 1], [0, 0, 0, 0, 3, 500, 10**7]]))
    records, logs = [], []
    for partition in range(draw(st.integers(1, 4))):
        offset = start = chance.choice([0, 7])
        time, pace = chance.randint(10, 30), chance.choice([0, 1, 3])
        for _ in range(chance.choice([0, 1, 10, 40])):
            offset += chance.choice(gaps)
            time += chance.randint(0, pace)
            records.append(RecordPosition(time + chance.randint(-skew, skew), partition, offset))
            offset += 1
        logs.append(Span(partition, start, offset + chance.choice(gaps)))
    return Topic(records, {r for r in records if chance.random() < density}, Offsets.of(logs))


def merged(stamps, selection):
    """Takes, again and again, the best of the partitions' next records."""
    logs = [
        sorted((s for s in stamps if s.partition == n), key=lambda s: s.offset) for n in range(4)
    ]
    return list(
        heapq.merge(
            *(log[:: -1 if selection.newest_first else 1] for log in logs), key=selection.rank
        )
    )


def optional(top):
    return st.none() | st.integers(0, top)


bounds = st.tuples(optional(20), optional(60), optional(40), optional(70))
budgets = st.sampled_from([1, 3, 17, EVERYTHING])


def select(topic, bounds):
    """The window, the times that may match, and the matches that a plain loop finds."""
    from_offset, to_offset, since, until = bounds
    window = choose_window(
        topic.logs,
        from_offset=from_offset,
        to_offset=to_offset,
        firsts=None if since is None else topic.first_at(since),
        cuts=None if until is None else topic.first_at(until),
    )
    times = range(since or 0, EVERYTHING if until is None else until)
    offsets = range(from_offset or 0, EVERYTHING if to_offset is None else to_offset)
    return window, times, {r for r in topic.hits if r.timestamp in times and r.offset in offsets}


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    topics(), bounds, st.booleans(), st.integers(0, 6), budgets, st.sampled_from([2, EVERYTHING])
)
def test_following_cursors_gives_every_match_exactly_once(
    topic, bounds, newest_first, keep, budget, portions
):
    window, times, expected = select(topic, bounds)
    selection = MatchSelection(newest_first, keep, stop_when_full=bool(keep))
    returned, counted = [], 0
    if portions < EVERYTHING and window.everything.size > 1000:
        portions = 200
    for page in range(1000):
        outcome = search(window, selection, budget, Reader(topic, selection, times, page, portions))
        stamps = [match.position for match in outcome.result.kept]
        assert stamps == merged(stamps, selection)
        assert len(stamps) <= keep
        assert outcome.result.scanned_count <= budget
        assert (outcome.stop == Stop.RANGE_EXHAUSTED) == (not outcome.left)
        returned += stamps
        counted += outcome.result.match_count
        if not outcome.left:
            break
        window = read_cursor(write_cursor(outcome.left, "search"), "search")
    else:
        pytest.fail("the cursor makes no progress")

    assert sorted(returned) == sorted(expected) if keep else counted == len(expected)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(topics(skews=[0]), bounds, st.booleans(), st.integers(1, 6))
def test_the_matches_are_the_first_of_the_whole_topic(topic, bounds, newest_first, keep):
    window, times, expected = select(topic, bounds)
    selection = MatchSelection(newest_first, keep, stop_when_full=True)

    outcome = search(window, selection, EVERYTHING, Reader(topic, selection, times, 0))

    assert [m.position for m in outcome.result.kept] == sorted(expected, key=selection.rank)[:keep]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(topics(skews=[8]), st.booleans(), st.integers(1, 6), st.booleans())
def test_a_partitions_matches_come_in_order_of_offset_whatever_their_times(
    topic, newest_first, keep, stop_when_full
):
    selection = MatchSelection(newest_first, keep, stop_when_full)
    reader = Reader(topic, selection, range(EVERYTHING), 0)

    kept = [
        m.position
        for m in search(ScanWindow(topic.logs), selection, EVERYTHING, reader).result.kept
    ]

    expected = merged(topic.hits, selection)
    assert len(kept) == len(expected[:keep])
    assert stop_when_full or kept == expected[:keep]
    for partition in range(4):
        own, every = ([s for s in each if s.partition == partition] for each in (kept, expected))
        assert own == every[: len(own)]


@settings(derandomize=True, deadline=None)
@given(topics(), bounds, st.booleans(), st.integers(1, 6), budgets)
def test_how_the_reading_is_shared_out_changes_nothing(topic, bounds, newest_first, keep, budget):
    window, times, _ = select(topic, bounds)
    selection = MatchSelection(newest_first, keep, stop_when_full=True)

    one, other = (
        search(window, selection, budget, Reader(topic, selection, times, n)) for n in (1, 2)
    )

    assert one == other


@pytest.mark.parametrize("newest_first", [True, False])
def test_a_huge_gap_is_crossed_in_few_rounds_without_passing_the_scan_limit(newest_first):
    offsets = [*range(30), *range(10**12, 10**12 + 30)]
    records = [RecordPosition(0, 0, offset) for offset in offsets]
    topic, selection = (
        Topic(records, set(), Offsets.of([Span(0, 0, 10**12 + 30)])),
        MatchSelection(newest_first),
    )
    reader = Reader(topic, selection, range(1), 0)

    outcome = search(ScanWindow(topic.logs), selection, 40, reader)

    assert (outcome.stop, outcome.result.scanned_count) == (Stop.MAX_SCANNED, 40)
    assert reader.rounds < 100


def test_evenly_spread_matches_are_not_read_far_past():
    records = [RecordPosition(offset, 0, offset) for offset in range(500)]
    topic = Topic(records, set(records[::3]), Offsets.of([Span(0, 0, 500)]))
    selection = MatchSelection(newest_first=False, keep=10, stop_when_full=True)

    outcome = search(
        ScanWindow(topic.logs), selection, 500, Reader(topic, selection, range(500), 0)
    )

    assert len(outcome.result.kept) == 10
    assert outcome.result.scanned_count < 40

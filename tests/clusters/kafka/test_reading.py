import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.connection import Connection
from clusters.kafka.fetch import last_records, reading
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.offsets import OffsetRange
from tests.support.log_shapes import Transactions, compacted


@pytest.fixture(scope="module")
def connection(kafka):
    return Connection("reading", (kafka.brokers,))


@pytest.fixture(scope="module")
def transactional(topics):
    """Offsets: 0 1 committed, 2 marker, 3 4 aborted, 5 marker, 6 open, 7 plain."""
    topic = topics.create()
    transactions = Transactions(topics, topic)
    transactions.write("a", "b")
    transactions.write("c", "d", commit=False)
    transactions.open("e")
    topics.produce(topic, ["f"])
    yield topic
    transactions.end(commit=False)


def offsets(records):
    return [record.offset for record in records]


def test_ranges_and_tails_skip_markers(connection, transactional):
    assert offsets(reading.read_range(connection, transactional, 0, range(1, 6))[0]) == [1, 3, 4]
    assert reading.read_range(connection, transactional, 0, range(2, 3)) == ([], OffsetRange(0, 8))
    assert offsets(last_records.last_records(connection, transactional, {0: range(6)}, 3)[0]) == [
        1,
        3,
        4,
    ]
    assert last_records.last_records(connection, transactional, {0: range(0)}, 3) == {0: []}


def test_records_hidden_from_read_committed_consumers_are_named(connection, transactional):
    fates = {0: None, 1: None, 3: "aborted", 4: "aborted", 6: "open", 7: "open"}
    for start in range(8):
        records, _ = reading.read_range(connection, transactional, 0, range(start, 99))
        found = {record.offset: record.transaction for record in records}
        assert found == {offset: fate for offset, fate in fates.items() if offset >= start}


def test_a_committed_reader_gets_nothing_from_markers_or_aborts(connection, transactional):
    def first(span):
        return reading.first_records(connection, transactional, {0: span}, 1, committed=True)[0]

    assert offsets(first(range(1, 6))) == [1]
    assert first(range(2, 6)) == []


def test_a_read_that_would_take_too_much_memory_is_refused(connection, transactional):
    with pytest.raises(OverBudget, match="Ask for fewer"):
        reading.read_range(connection, transactional, 0, range(8), ByteBudget(2))


def test_a_range_that_the_log_no_longer_reaches_says_so(connection, transactional):
    found = reading.first_records(connection, transactional, {0: range(99)}, 99)
    assert "now ends at offset 8, before offset 99" in str(found[0])


def test_a_tail_behind_a_gap_does_not_take_all_the_large_records_before_it(connection, topics):
    large = [str(number).ljust(200_000) for number in range(60)]
    topic = compacted(topics, [*large, *["again"] * 3000, "last"])
    found = last_records.last_records(
        connection, topic, {0: range(3061)}, 3, ByteBudget(16 * 2**20)
    )
    assert offsets(found[0]) == [59, 3059, 3060]


@pytest.fixture(scope="module", params=["none", "zstd"])
def large(request, topics):
    """Twelve records of 3 MiB, each in a batch of its own."""
    topic = topics.create(config={"max.message.bytes": str(2**22)})
    settings = {"message.max.bytes": 2**22, "compression.type": request.param}
    topics.produce(topic, [b"x" * 3 * 2**20] * 12, **settings)
    return topic


def test_a_stream_ends_with_its_budget_and_says_so(connection, large):
    whole = ByteBudget(7 * 2**20)
    stream = reading.RecordStream(connection, large, {0: range(12)}, whole.part(1))
    assert offsets(stream) == [0]
    assert isinstance(stream.failures[0], OverBudget)
    assert offsets(reading.RecordStream(connection, large, {0: range(5, 12)}, whole)) == [5, 6]


def test_a_tail_that_its_budget_cuts_short_keeps_the_newest(connection, large):
    found = last_records.newest_records(
        connection, large, {0: range(12)}, 10, ByteBudget(14 * 2**20)
    )
    assert offsets(found[0]) == [9, 10, 11]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 10**9), st.integers(0, 10**5)), max_size=3),
    st.integers(0, 10**9),
    st.integers(1, 50),
)
def test_the_search_for_a_tail_is_exact_and_short_whatever_the_gaps(stretches, last_gap, count):
    runs, end = [], 0
    for gap, length in stretches:
        runs.append(range(end + gap, end + gap + length))
        end = runs[-1].stop
    tail, fetches = last_records._Tail(range(end + last_gap), count, count + 1), 0
    while tail.wanted and tail.unread:
        window = tail.window
        inside = [range(max(r.start, window.start), min(r.stop, window.stop)) for r in runs]
        found = [offset for run in inside for offset in run[: tail.limit]][: tail.limit]
        tail.take([reading.Record(0, offset, 0, None, None) for offset in found])
        fetches += 1
    assert offsets(tail.records) == [offset for run in runs for offset in run[-count:]][-count:]
    assert fetches < 45

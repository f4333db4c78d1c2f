"""`complete: true` is a promise, whatever the log looks like."""

import json
import random
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from confluent_kafka import Producer
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.log_shapes import Transactions, compacted, truncate
from tests.support.rows import unique
from tests.support.topics import Topics

T0 = 1_790_000_000_000
DIRECTIONS = ["newest_first", "oldest_first"]


def offsets(result):
    return [match["offset"] for match in result["matches"]]


def test_an_empty_topic_is_complete(agent, topics):
    result = agent.call("search_messages", topic=topics.create(3))

    assert (result["complete"], result["matches"], result["scanned_messages"]) == (True, [], 0)


def test_transactions_end_in_markers_and_hide_records_from_read_committed(agent, topics):
    topic = topics.create()
    transactions = Transactions(topics, topic)

    def search(**arguments):
        return agent.call("search_messages", topic=topic, direction="oldest_first", **arguments)

    transactions.write("x")
    transactions.write("x", commit=False)
    assert (offsets(search()), search()["complete"]) == ([0, 2], True)
    assert search(to_offset=2)["complete"]
    transactions.open("x")

    everything, committed = search(), search(isolation="read_committed")
    exported = search(output_file=unique("tx"))["output_file"]
    transactions.end(commit=False)

    states = [None, "aborted", "open"]
    assert [match.get("transaction") for match in everything["matches"]] == states
    with Path(exported).open() as lines:
        assert [json.loads(line).get("transaction") for line in lines] == states
    assert (offsets(committed), committed["complete"]) == ([0], True)
    assert "open transaction" in committed["warnings"][0]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_window_may_begin_and_end_inside_a_compressed_batch(agent, topics, codec):
    topic = topics.create()
    topics.produce(topic, ["x" * 100] * 500, **{"compression.type": codec, "linger.ms": 100})

    result = agent.call(
        "search_messages", topic=topic, from_offset=7, to_offset=490, count_only=True
    )

    assert (result["match_count"], result["complete"]) == (483, True)


def test_records_larger_than_a_fetch_are_searched_whole(agent, topics):
    topic = topics.create(2, config={"max.message.bytes": "20000000"})
    large = [{"value": "x" * 9_000_000 + str(n), "partition": n % 2} for n in range(4)]
    topics.produce(topic, large, **{"message.max.bytes": 20_000_000})

    result = agent.call("search_messages", topic=topic, script="return value.endsWith('3')")

    [match] = result["matches"]
    assert (match["value_bytes"], match["truncated"], len(match["value"])) == (9_000_001, True, 512)
    assert (result["complete"], result["scanned_messages"]) == (True, 4)


def test_a_compacted_log_is_searched_across_its_gaps(agent, topics):
    topic = compacted(topics, ["first"] * 6 + ["often"] * 50_000 + ["last"])

    for direction in DIRECTIONS:
        script = "return key === 'first'"
        result = agent.call("search_messages", topic=topic, script=script, direction=direction)
        assert (offsets(result), result["complete"]) == ([5], True)
    in_gap = agent.call("search_messages", topic=topic, from_offset=6, to_offset=40_000)
    assert (offsets(in_gap), in_gap["complete"]) == ([], True)


def test_records_removed_under_a_cursor_are_reported_and_not_complete(agent, topics):
    topic = topics.create()
    topics.produce(topic, ["x"] * 20)
    first = agent.call("search_messages", topic=topic)
    truncate(topics, topic, 0, 6)

    rest = agent.call("search_messages", topic=topic, cursor=first["cursor"])
    afresh = agent.call("search_messages", topic=topic, from_offset=0, count_only=True)

    assert offsets(rest) == [9, 8, 7, 6]
    assert (rest["complete"], rest["stopped_reason"]) == (False, "records_removed")
    assert rest["removed_ranges"] == [{"partition": 0, "start": 0, "end": 6}]
    assert (afresh["match_count"], afresh["complete"]) == (14, True)


def test_a_topic_that_is_made_anew_or_widened_is_read_as_it_is_now(agent, topics, kafka):
    topic = topics.create()
    topics.produce(topic, ["old"] * 5)
    agent.call("search_messages", topic=topic)
    topics.admin.delete_topics([topic])[topic].result(60)
    # The old client would go on believing in the old topic.
    Topics(kafka.brokers).create(2, name=topic)
    topics.produce(topic, [{"value": "new", "partition": partition} for partition in (0, 1)])

    result = agent.call("search_messages", topic=topic)

    assert ([match["value"] for match in result["matches"]], result["complete"]) == (
        ["new"] * 2,
        True,
    )


def test_the_window_is_fixed_while_producers_write(agent, topics):
    topic, stop, producer = topics.create(2), threading.Event(), Producer(topics.settings)

    def write():
        while not stop.is_set():
            for number in range(200):
                producer.produce(topic, "x", partition=number % 2)
            producer.flush()

    topics.produce(topic, ["x"])
    writer = threading.Thread(target=write)
    writer.start()
    try:
        arguments = {"topic": topic, "count_only": True, "max_messages_scanned": 10**9}
        results = [agent.call("search_messages", **arguments) for _ in range(5)]
    finally:
        stop.set()
        writer.join()

    for result in results:
        assert result["complete"]
        assert result["match_count"] == sum(span["end"] for span in result["scanned_ranges"])


@pytest.fixture(scope="module")
def untidy(topics):
    """Skewed clocks, markers, aborted records, a deleted head and an empty partition."""
    topic = topics.create(4, config={"retention.ms": "-1"})
    chance, time = random.Random(1), T0
    producer = Producer(topics.settings | {"transactional.id": unique("untidy")})
    producer.init_transactions(60)
    for _ in range(8):
        commits = chance.random() < 0.7
        producer.begin_transaction()
        for _ in range(chance.choice([1, 30, 600])):
            time += chance.randint(0, 2)
            value = json.dumps({"n": chance.randrange(1000), "committed": commits})
            stamp = time + chance.choice([0, 0, 0, -400, 90])
            producer.produce(topic, value, partition=chance.choice([0, 0, 1, 3]), timestamp=stamp)
        producer.flush()
        producer.commit_transaction() if commits else producer.abort_transaction()
    # The next transaction cannot write until the markers of the last are in every log.
    producer.begin_transaction()
    producer.produce(topics.create(), "x")
    producer.commit_transaction()
    truncate(topics, topic, 1, 20)
    return topic, [record for partition in range(4) for record in topics.read(topic, partition)]


def moment(milliseconds):
    return milliseconds and datetime.fromtimestamp((T0 + milliseconds) / 1000, UTC).isoformat()


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    below=st.sampled_from([0, 8, 60]),
    partitions=st.lists(st.integers(0, 3), max_size=3),
    first=st.none() | st.integers(0, 400),
    last=st.none() | st.integers(300, 1500),
    since=st.none() | st.integers(1, 900),
    until=st.none() | st.integers(600, 2500),
    committed=st.booleans(),
    limits=st.fixed_dictionaries(
        {
            "direction": st.sampled_from(DIRECTIONS),
            "max_matches": st.sampled_from([9, 40, 1000]),
            "max_messages_scanned": st.sampled_from([333, 10_000]),
            "count_only": st.booleans(),
            "parallelism": st.integers(0, 16),
        }
    ),
)
def test_following_cursors_equals_a_plain_loop(
    agent, untidy, below, partitions, first, last, since, until, committed, limits
):
    topic, records = untidy
    expected = [
        (record.partition(), record.offset())
        for record in records
        if (value := json.loads(record.value()))["n"] < below
        and (value["committed"] or not committed)
        and record.partition() in (partitions or range(4))
        and (first or 0) <= record.offset() < (last or 10**9)
        and (since or -(10**9)) <= record.timestamp()[1] - T0 < (until or 10**9)
    ]
    arguments = limits | {
        "topic": topic,
        "script": f"return value.n < {below}",
        "partitions": partitions,
        "from_offset": first,
        "to_offset": last,
        "from_timestamp": moment(since),
        "to_timestamp": moment(until),
        "isolation": "read_committed" if committed else "read_uncommitted",
    }

    pages = [agent.call("search_messages", **arguments)]
    while not pages[-1]["complete"]:
        pages.append(agent.call("search_messages", **arguments, cursor=pages[-1]["cursor"]))

    found = [(match["partition"], match["offset"]) for page in pages for match in page["matches"]]
    assert sum(page["match_count"] for page in pages) == len(expected)
    assert sorted(found) == ([] if limits["count_only"] else expected)
    assert all(page["scanned_messages"] <= limits["max_messages_scanned"] for page in pages)

from datetime import timedelta

import pytest

from clusters.connection import Connection
from clusters.errors import NotFound
from clusters.kafka.offsets import (
    EPOCH,
    OffsetRange,
    TimedOffset,
    highest_timestamps,
    offset_ranges,
    offsets_at,
)


@pytest.fixture(scope="module")
def connection(kafka):
    return Connection("offsets", (kafka.brokers,))


@pytest.fixture(scope="module")
def name(topics):
    name = topics.create(2, config={"retention.ms": "-1"})
    topics.produce(name, [{"value": b"x", "partition": 0, "timestamp": t} for t in (100, 300, 200)])
    return name


def test_what_is_missing_fails_alone(connection, name):
    found = offset_ranges(connection, [(name, 2), (name, 0), ("no-such-topic", 0), (name, 1)])

    assert list(found) == sorted(found)
    assert (found.pop((name, 0)), found.pop((name, 1))) == (OffsetRange(0, 3), OffsetRange(0, 0))
    assert [type(error) for error in found.values()] == [NotFound, NotFound]


@pytest.mark.parametrize(
    ("milliseconds", "first"),
    [
        # To Kafka, -1 would mean the end offset.
        (-1, TimedOffset(0, 100)),
        (100, TimedOffset(0, 100)),
        (100.5, TimedOffset(1, 300)),
        (301, None),
    ],
)
def test_a_time_finds_the_first_record_at_or_after_it(connection, name, milliseconds, first):
    moment = EPOCH + timedelta(milliseconds=milliseconds)

    assert offsets_at(connection, [(name, 0)], moment) == {(name, 0): first}


def test_the_highest_timestamp_need_not_be_the_last(connection, name):
    found = highest_timestamps(connection, [(name, 0), (name, 1)])

    assert list(found.values()) == [TimedOffset(1, 300), None]


def test_asking_about_nothing_needs_no_broker():
    assert offset_ranges(Connection("nowhere", ()), []) == {}

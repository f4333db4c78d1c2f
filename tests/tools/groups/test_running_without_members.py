"""A job such as Flink's commits without joining its group."""

import threading
from contextlib import contextmanager
from itertools import count, repeat

import pytest

from clusters.kafka.fetch.commit_log import offsets_partition
from clusters.lag.commit_activity import is_regular, seconds_to_wait
from tests.support.agent import ItemFailed
from tests.support.groups import commit, commits_of, fill
from tests.support.rows import add_cluster
from tests.support.topics import Topics
from tests.support.waiting import wait_until


@contextmanager
def job(topics, topic, offsets):
    """Commits the next of `offsets` on partition 0 twice a second, and gives its group."""
    group, stop = commit(topics, topic, {0: next(offsets)}), threading.Event()

    def run():
        while not stop.wait(0.5):
            commit(topics, topic, {0: next(offsets)}, group)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield group
    finally:
        stop.set()
        thread.join()


def test_it_is_neither_moved_nor_deleted_until_it_stops(agent, topics):
    topic = fill(topics, [10, 10])
    # It has nothing new to commit, so its offsets do not show that it runs.
    with job(topics, topic, repeat(4)) as group:
        move = {"confirm": True, "topic": topic, "group": group, "position": "latest"}
        with pytest.raises(ItemFailed, match=r"is running.*Stop it first"):
            agent.one("commit_offset", **move)
        with pytest.raises(ItemFailed, match="is running"):
            agent.one("delete_consumer_group", confirm=True, group=group)
        assert agent.one("commit_offset", partition=1, **move)["applied"]
        assert agent.one("commit_offset", allow_active_members=True, **move)["applied"]
        wait_until(lambda: commits_of(topics, group)[topic, 0] == 4)

    assert agent.one("commit_offset", **move)["applied"]


def test_without_the_right_to_read_the_offsets_topic_its_offsets_are_watched(connect, secured):
    topics, user = Topics(secured.brokers), secured.new_user()
    topic = fill(topics, [500])
    secured.allow(user, "READ", "TOPIC", topic)
    secured.allow(user, "READ", "GROUP", "*")
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))
    agent = connect(cluster)

    with job(topics, topic, count()) as group:
        move = {"topic": topic, "group": group, "position": "latest"}
        with pytest.raises(ItemFailed, match="is running"):
            agent.one("commit_offset", **move)

    assert "last committed is unknown" in agent.one("commit_offset", **move)["warnings"][-1]
    with pytest.raises(ItemFailed, match="lacks DELETE on group"):
        agent.one("delete_consumer_group", group=group)


@pytest.mark.parametrize(
    ("times", "now", "regular", "wait"),
    [
        ([0, 60, 121, 180], 200, True, 0),
        ([0, 60, 121, 180], 300, False, 0),
        ([0, 60, 70, 180], 200, False, 0),
        ([0, 60, 120], 130, False, 0),
        ([0, 5, 10, 15], 16, False, 6.5),
        ([10], 10.5, False, 1),
        # The broker's clock is ahead.
        ([99], 10, False, 1.5),
    ],
)
def test_slow_commits_count_by_their_rhythm_and_quick_ones_are_awaited(times, now, regular, wait):
    assert (is_regular(times, now), seconds_to_wait(times, now)) == (regular, wait)


# Java's hash codes are 99162322, -2147483648 and 1772899.
@pytest.mark.parametrize(
    ("group", "number"), [("hello", 22), ("polygenelubricants", 0), ("😀", 49)]
)
def test_a_groups_commits_are_looked_for_where_the_broker_keeps_them(group, number):
    assert offsets_partition(group, 50) == number

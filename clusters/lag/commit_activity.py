"""Tells whether a group without members is running, as Flink's and Spark's are.

Such a job commits without joining. Kafka accepts any change to its group, and the job's next
commit undoes that.
"""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.commits import group_commits
from clusters.kafka.fetch.commit_log import recent_commit_times
from clusters.kafka.groups import Group
from clusters.kafka.topics import TopicPartition

# How long after a commit the next is waited for.
SHORTEST_WAIT, LONGEST_WAIT = 1.5, 8.0
# An interval may be this much longer or shorter than usual.
_TOLERANCE = 1.5
_REGULAR_COMMITS = 4

Wait = Callable[[float], object]


@dataclass(frozen=True)
class CommitActivity:
    # Those on which it keeps committing.
    partitions: Collection[TopicPartition] = ()
    # Why it may still be running.
    warnings: Sequence[str] = ()


def is_regular(times: Sequence[float], now: float) -> bool:
    """Its commits are too far apart to wait for, but evenly so, and the next is not yet late."""
    intervals = [later - earlier for earlier, later in pairwise(times[-_REGULAR_COMMITS:])]
    if len(intervals) < _REGULAR_COMMITS - 1:
        return False
    usual = median(intervals)
    even = all(usual / _TOLERANCE <= interval <= usual * _TOLERANCE for interval in intervals)
    return even and usual * _TOLERANCE > LONGEST_WAIT and now - times[-1] < usual * _TOLERANCE


def seconds_to_wait(times: Sequence[float], now: float) -> float:
    """Until the next commit would have come. A single commit may be a job's first."""
    expected = (times[-1] - times[-2]) * _TOLERANCE if len(times) > 1 else 0
    wait = max(expected, SHORTEST_WAIT) if expected <= LONGEST_WAIT else SHORTEST_WAIT
    return min(wait, max(0, times[-1] + wait - now))


def watch_commits(connection: Connection, group: Group, wait: Wait = time.sleep) -> CommitActivity:
    """It waits only if the last commit is so recent that another may be on its way."""
    try:
        before, now = recent_commit_times(connection, group.name), time.time()
        running = {address for address, times in before.items() if is_regular(times, now)}
        if seconds := max((seconds_to_wait(times, now) for times in before.values()), default=0):
            wait(seconds)
            after = recent_commit_times(connection, group.name)
            running |= {at for at, times in after.items() if times[-1:] != before.get(at, [])[-1:]}
    except ClusterError as error:
        return _watch_offsets(connection, group, wait, error)
    return CommitActivity(running)


def _watch_offsets(
    connection: Connection, group: Group, wait: Wait, why: ClusterError
) -> CommitActivity:
    """This misses a job that commits seldom, or has nothing new to commit."""
    before = group_commits(connection, group.name)
    wait(SHORTEST_WAIT)
    after = group_commits(connection, group.name)
    warning = (
        "This group commits without joining, as Flink and Spark do, so it may be running. Its "
        f"offsets stood still for a moment, but when it last committed is unknown. {why}"
    )
    moved = {address for address, commit in after.items() if commit != before.get(address)}
    return CommitActivity(moved, [] if moved or group.protocol_type else [warning])

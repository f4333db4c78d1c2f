"""How fast topics are written to, for estimating what arrives while an approval waits."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from clusters.connection import Connection
from clusters.kafka.offsets import TimedOffset, end_offsets, offsets_at
from clusters.kafka.topics import Topic

# How far a preview looks ahead. Its text says "an hour".
SOON = timedelta(hours=1)

_PERIODS_SECONDS = (60, 1)
_PERIODS_IN_A_ROW = 3


def steady_write_rates(connection: Connection, topics: Mapping[str, Topic]) -> dict[str, float]:
    """Messages a second, in the slowest of the last few minutes or seconds.

    A single burst is thus ignored, and so is a partition that cannot be read.
    """
    now = datetime.now(UTC)
    ends = end_offsets(connection, [at for topic in topics.values() for at in topic.addresses])
    rates = dict.fromkeys(topics, 0.0)
    for seconds in _PERIODS_SECONDS:
        # The messages since the start of each period, for the topics with some in every one.
        totals = {name: [0] for name in topics if not rates[name]}
        for periods in range(1, _PERIODS_IN_A_ROW + 1):
            addresses = [at for name in totals for at in topics[name].addresses]
            firsts = offsets_at(connection, addresses, now - timedelta(seconds=seconds * periods))
            since = dict.fromkeys(totals, 0)
            for at, first in firsts.items():
                if isinstance(first, TimedOffset) and isinstance(end := ends[at], int):
                    since[at.topic] += max(0, end - first.offset)
            totals = {n: [*sums, since[n]] for n, sums in totals.items() if since[n] > sums[-1]}
        for name, sums in totals.items():
            rates[name] = min(more - fewer for fewer, more in pairwise(sums)) / seconds
    return rates


def written_in(span: timedelta, rate: float) -> int:
    return max(0, round(rate * span.total_seconds()))

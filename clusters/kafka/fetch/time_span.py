"""The smallest and the largest timestamp of a topic's records, which need not be in order.

The brokers' time indexes say where to look, and only those places are read. An index alone will
not do: it counts transaction markers and deleted records, and Redpanda's may name the wrong record.
"""

from collections.abc import Mapping
from typing import NamedTuple

from clusters.connection import Connection
from clusters.errors import unwrap_all
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.last_records import last_records
from clusters.kafka.fetch.reading import RecordStream
from clusters.kafka.offsets import TimedOffset, highest_timestamps, offsets_after
from clusters.kafka.records import NO_TIMESTAMP
from clusters.kafka.topics import TopicPartition

# At each end: how many partitions are read, and how many bytes in each step.
_PARTITIONS, _STEP_BYTES = 8, 2 * 2**20
_FIRST_OFFSETS = 250


class TimeSpan(NamedTuple):
    # Milliseconds; None if no record that was seen has a time.
    oldest: int | None = None
    newest: int | None = None
    # Kafka has no lookup for the smallest time, so it is that of the partitions' first records.
    # This says that those are out of order, and that more records follow them.
    may_have_older: bool = False
    # Too many records would have had to be read to rule that out.
    may_have_newer: bool = False
    # Whether a partition was seen to end in an offset without a record.
    ends_in_gap: bool = False


def time_span(
    connection: Connection, topic: str, spans: Mapping[int, range], budget: ByteBudget
) -> TimeSpan:
    spans = {number: span for number, span in spans.items() if span}
    return _Search(connection, topic, spans, budget).run() if spans else TimeSpan()


class _Search:
    def __init__(
        self, connection: Connection, topic: str, spans: Mapping[int, range], budget: ByteBudget
    ) -> None:
        self._connection, self._topic, self._spans, self._budget = connection, topic, spans, budget
        self._addresses = [TopicPartition(topic, number) for number in spans]
        self._times: set[int] = set()
        self._out_of_order = False

    def run(self) -> TimeSpan:
        self._budget.check()
        ends_in_gap = self._read_likely_newest()
        later = self._first_after(max(self._times, default=NO_TIMESTAMP))
        rest = {n: range(first.offset, self._spans[n].stop) for n, first in later.items()}
        may_have_newer = bool(self._read(rest))

        firsts = self._first_after(NO_TIMESTAMP)
        earliest = sorted(firsts, key=lambda number: firsts[number].timestamp_ms)[:_PARTITIONS]
        heads = {number: self._spans[number][:_FIRST_OFFSETS] for number in earliest}
        unread = self._read(heads) | (firsts.keys() - heads.keys())
        has_more = bool(unread) or any(head != self._spans[n] for n, head in heads.items())
        return TimeSpan(
            oldest=min(self._times | {firsts[n].timestamp_ms for n in unread}, default=None),
            newest=max(self._times, default=None),
            may_have_older=self._out_of_order and has_more,
            may_have_newer=may_have_newer,
            ends_in_gap=ends_in_gap,
        )

    def _read_likely_newest(self) -> bool:
        """Returns whether a partition ends in a gap. Before Kafka 3.0 no partition is likelier."""
        highest = {
            address.partition: found
            for address, found in highest_timestamps(self._connection, self._addresses).items()
            if isinstance(found, TimedOffset)
        }
        ranked = sorted(highest, key=lambda n: -highest[n].timestamp_ms) or list(self._spans)
        tails = {number: self._spans[number] for number in ranked[:_PARTITIONS]}
        if top := highest.get(number := ranked[0]):
            self._read({number: range(top.offset, top.offset + 1)})
            if self._times and top.offset >= tails[number][-1]:
                del tails[number]
        allowed = self._budget.part(_STEP_BYTES)
        found = last_records(self._connection, self._topic, tails, 1, allowed)
        lasts = unwrap_all(
            {n: last for n, last in found.items() if not isinstance(last, OverBudget)}
        )
        times = (record.timestamp for last in lasts.values() for record in last)
        self._times.update(time for time in times if time is not None)
        return any(not last or last[0].offset < tails[n][-1] for n, last in lasts.items())

    def _first_after(self, timestamp: int) -> dict[int, TimedOffset]:
        found = unwrap_all(offsets_after(self._connection, self._addresses, timestamp))
        return {address.partition: first for address, first in found.items() if first}

    def _read(self, spans: Mapping[int, range]) -> set[int]:
        """Notes their times. Returns the partitions that the budget cut short."""
        allowed = self._budget.part(_STEP_BYTES)
        stream = RecordStream(self._connection, self._topic, spans, allowed, or_to_the_end=True)
        previous: dict[int, int] = {}
        for record in stream:
            if (time := record.timestamp) is not None:
                self._times.add(time)
                self._out_of_order |= time < previous.get(record.partition, time)
                previous[record.partition] = time
        for failure in stream.failures.values():
            if not isinstance(failure, OverBudget):
                raise failure
        return set(stream.failures)

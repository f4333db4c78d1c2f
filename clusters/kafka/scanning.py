"""Reads offset ranges to their true end, in bulk. It joins no group and commits nothing."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import groupby
from typing import Any, Self

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from clusters.connection import Connection
from clusters.errors import ClusterError, Unreachable
from clusters.kafka.answers import Need, explain
from clusters.kafka.clients import REQUEST_TIMEOUT, lease_consumer

SETTINGS = {
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    # A fetch that waits at the end of a partition holds up the next range's first fetch.
    "fetch.wait.max.ms": 2,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 50,
    # What is fetched ahead bounds both the memory and the waste past a range's end.
    "queued.max.messages.kbytes": 4096,
    "queued.min.messages": 20_000,
    "fetch.max.bytes": 4 * 2**20,
}
# Fetching far ahead of short ranges would cost many times more than reading them.
SHORT_RANGE = 500
SHORT_SETTINGS = {**SETTINGS, "max.partition.fetch.bytes": 2**18, "queued.min.messages": 1}
METADATA_WAIT = 1.0


class RangeReader:
    """Reads one range in each of some partitions of a topic.

    The last offset of a range may hold no record (compaction, a transaction marker), so a range
    also ends at a later record or at the end of the log. Silence never ends one.
    """

    def __init__(
        self,
        connection: Connection,
        topic: str,
        ranges: Mapping[int, range],
        *,
        committed: bool = False,
    ) -> None:
        self._connection, self._topic, self._committed = connection, topic, committed
        self._stops = {partition: span.stop for partition, span in ranges.items() if span}
        self._runs: deque[tuple[int, list[Message]]] = deque()
        # The first offset of each partition that has not been read.
        self.positions = {partition: span.start for partition, span in ranges.items()}
        # Offsets that retention or a deletion took before they could be read.
        self.removed: dict[int, list[range]] = defaultdict(list)

    def __enter__(self) -> Self:
        isolation = "read_committed" if self._committed else "read_uncommitted"
        short = all(stop - self.positions[at] <= SHORT_RANGE for at, stop in self._stops.items())
        settings = {**(SHORT_SETTINGS if short else SETTINGS), "isolation.level": isolation}
        with ExitStack() as lease:
            self._consumer = lease.enter_context(lease_consumer(self._connection, settings))
            # Left alone, the client learns of a new topic or partition only on a slow timer.
            with suppress(KafkaException):
                self._consumer.list_topics(self._topic, timeout=METADATA_WAIT)
            self._consumer.incremental_assign([self._at_position(number) for number in self._stops])
            self._lease = lease.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._lease.__exit__(*failure)

    @property
    def done(self) -> bool:
        return not self._stops

    def read(self, most: int, wait: float) -> list[Message]:
        """Up to `most` records that follow each other in one partition; none if `wait` passes."""
        if not self._runs:
            self._fetch(most, wait)
        if not self._runs:
            return []
        partition, run = self._runs.popleft()
        if partition not in self._stops:
            return []
        if run[0].error():
            self._handle(partition, run[0])
            return []
        after, stop = _offset(run[-1]) + 1, self._stops[partition]
        self._advance(partition, after)
        return run if after <= stop else run[: bisect_left(run, stop, key=_offset)]

    def read_runs(self, most: int, wait: float) -> list[list[Message]]:
        """The same from every partition that has records ready."""
        runs = [self.read(most, wait)]
        while self._runs:
            runs.append(self.read(most, wait))
        return [run for run in runs if run]

    def abandon(self, partition: int) -> None:
        """Read no more of a partition."""
        if self._stops.pop(partition, None) is not None:
            self._consumer.incremental_unassign([self._address(partition)])

    def _fetch(self, most: int, wait: float) -> None:
        # `consume` waits for as many records as it is asked for, so wait for one only.
        batch = self._consumer.consume(most, 0) or self._consumer.consume(1, wait)
        if len(batch) == 1 < most:
            batch += self._consumer.consume(most - 1, 0)
        start = 0
        for event in filter(Message.error, batch):
            at = batch.index(event, start)
            self._queue(batch[start:at])
            self._note(event)
            start = at + 1
        self._queue(batch[start:] if start else batch)

    def _queue(self, records: list[Message]) -> None:
        runs: Any = groupby(records, Message.partition)
        self._runs.extend((partition, list(run)) for partition, run in runs)

    def _note(self, event: Message) -> None:
        """Queue what concerns one partition in its place, and deal with the rest at once."""
        partition = event.partition()
        # Such as a refusal of the group id, which the client looks up and a reader never needs.
        if event.topic() != self._topic:
            return
        if partition is not None and partition in self.positions:
            self._runs.append((partition, [event]))
        else:
            self._raise_unless_passing(event, None)

    def _handle(self, partition: int, event: Message) -> None:
        error: Any = event.error()
        if error.code() == KafkaError._PARTITION_EOF:
            self._advance(partition, _offset(event))
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._skip_removed(partition)
        else:
            self._raise_unless_passing(event, partition)

    def _raise_unless_passing(self, event: Message, partition: int | None) -> None:
        failure = self._explain(event.error(), partition)
        # The client reconnects and follows leaders by itself, and skips nothing meanwhile.
        if not isinstance(failure, Unreachable):
            raise failure

    def _skip_removed(self, partition: int) -> None:
        address, position = self._address(partition), self.positions[partition]
        try:
            start, end = self._consumer.get_watermark_offsets(address, timeout=REQUEST_TIMEOUT)
        except KafkaException as failure:
            raise self._explain(failure.args[0], partition) from None
        if position > end:
            raise ClusterError(
                f"Partition {partition} of topic {self._topic!r} now ends at offset {end}, before "
                f"offset {position}: its log was truncated, or the topic was made anew."
            )
        if start > position:
            self.removed[partition].append(range(position, min(start, self._stops[partition])))
            self._advance(partition, start)
        if partition in self._stops:
            self._consumer.incremental_unassign([address])
            self._consumer.incremental_assign([self._at_position(partition)])

    def _advance(self, partition: int, offset: int) -> None:
        stop = self._stops[partition]
        self.positions[partition] = max(self.positions[partition], min(offset, stop))
        if offset >= stop:
            self.abandon(partition)

    def _explain(self, error: Any, partition: int | None) -> ClusterError:
        return explain(self._connection, error, Need("READ", "topic", self._topic, partition))

    def _address(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition)

    def _at_position(self, partition: int) -> TopicPartition:
        return TopicPartition(self._topic, partition, self.positions[partition])


_offset: Any = Message.offset

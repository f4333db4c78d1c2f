"""Reads offset ranges to their true end, in bulk. It joins no group and commits nothing."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping

from clusters.connection import Connection
from clusters.errors import ClusterError, Unreachable
from clusters.kafka.fetch.batches import MAX_DECOMPRESSED_BYTES, Batches
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.fetcher import Fetched, Fetcher, PartitionFetch
from clusters.kafka.fetch.record_format import UnreadableBatch
from clusters.kafka.offsets import OffsetRange
from clusters.kafka.records import RecordRun


class RangeReader:
    """Reads one range in each of some partitions of a topic.

    The last offset of a range may hold no record (compaction, a transaction marker), so a range
    ends where the batches show that it does. Silence never ends one.

    `expected` is how many records the caller is likely to take from each range, if not all.
    With `or_to_the_end`, the end of the log ends a range too. A spent `budget` fails them all.
    """

    def __init__(
        self,
        connection: Connection,
        topic: str,
        ranges: Mapping[int, range],
        *,
        committed: bool = False,
        expected: int | None = None,
        or_to_the_end: bool = False,
        budget: ByteBudget | None = None,
    ) -> None:
        self._topic, self._committed, self._budget = topic, committed, budget
        self._expected, self._or_to_the_end = expected, or_to_the_end
        self._fetcher = Fetcher(connection, topic)
        self._stops = {partition: span.stop for partition, span in ranges.items() if span}
        # What to fetch next, in turn.
        self._next_fetches: dict[int, PartitionFetch] = {}
        self._fetched: deque[tuple[int, int, Iterator[RecordRun]]] = deque()
        # The first offset of each partition that has not been read.
        self.positions = {partition: span.start for partition, span in ranges.items()}
        # Offsets that retention or a deletion took before they could be read.
        self.removed: dict[int, list[range]] = defaultdict(list)
        # Each partition's offsets when it last answered, or why it has not answered since.
        self.log_ranges: dict[int, OffsetRange] = {}
        self.delays: dict[int, Unreachable] = {}
        # Why some partitions were given up. The others are read all the same.
        self.failures: dict[int, ClusterError] = {}
        for partition in self._stops:
            self._plan_fetch(partition, self.positions[partition])

    @property
    def done(self) -> bool:
        return not self._stops

    @property
    def unfinished(self) -> Iterable[int]:
        return self._stops.keys()

    def read(self, most: int, wait: float) -> list[RecordRun]:
        """About `most` records, in order within each partition. There may be none for a time."""
        runs, count, size = [], 0, 0
        try:
            if not self._fetched:
                self._fetch(most, wait)
            while self._fetched and count < most and size <= MAX_DECOMPRESSED_BYTES:
                if run := self._next_run():
                    runs.append(run)
                    count, size = count + len(run.records), size + run.batch_bytes
        except OverBudget as error:
            for partition in list(self._stops):
                # Its frames would keep the fetched bytes until the next garbage collection.
                self.fail(partition, error.with_traceback(None))
        return runs

    def abandon(self, partition: int) -> None:
        """Read no more of a partition."""
        self._stops.pop(partition, None)
        self._next_fetches.pop(partition, None)
        if self.done:
            self._fetched.clear()

    def fail(self, partition: int, error: ClusterError) -> None:
        self.failures.setdefault(partition, error)
        self.abandon(partition)

    def _next_run(self) -> RecordRun | None:
        partition, end, runs = self._fetched[0]
        try:
            run = next(runs, None) if partition in self._stops else None
        except UnreadableBatch as error:
            self.fail(partition, self._unreadable(partition, error))
            run = None
        if run is None and self._fetched:
            self._fetched.popleft()
        if partition in self._stops:
            self.positions[partition] = run.records[-1].offset + 1 if run else end
            if self.positions[partition] >= self._stops[partition]:
                self.abandon(partition)
        return run

    def _fetch(self, most: int, wait: float) -> None:
        if self._budget:
            self._budget.check()
        self._fetcher.start(self._next_fetches)
        for partition, fetch, answer in self._fetcher.results(wait):
            # A former leader may answer after its successor has.
            if self._next_fetches.get(partition) != fetch:
                continue
            if isinstance(answer, Unreachable):
                self.delays[partition] = answer
            elif isinstance(answer, ClusterError):
                self.fail(partition, answer)
            else:
                self.delays.pop(partition, None)
                self.log_ranges[partition] = answer.log_range
                self._accept(partition, fetch.offset, answer, most)
        # The next response is on its way while this one is read, unless it may go unused.
        if self._fetched and self._expected is None and not self._budget:
            self._fetcher.start(self._next_fetches)

    def _accept(self, partition: int, offset: int, fetched: Fetched, most: int) -> None:
        stop, stable = self._stops[partition], fetched.stable
        if stable is None:
            self._handle_out_of_range(partition, offset, fetched.log_range)
            return
        span = range(offset, min(stop, stable) if self._committed else stop)
        try:
            batches = Batches(partition, fetched.data, span, stable, fetched.aborted)
        except UnreadableBatch as error:
            self.fail(partition, self._unreadable(partition, error))
            return
        if batches.batch_bytes:
            self._fetcher.hints.update(batches.batch_bytes, batches.offset_bytes)
        if batches.end > offset:
            runs = batches.runs(most, committed=self._committed, budget=self._budget)
            self._fetched.append((partition, batches.end, runs))
        transactional = batches.ends_at_transaction or fetched.aborted is not None
        self._plan_fetch(partition, batches.end, committed=transactional and batches.end < stable)

    def _handle_out_of_range(self, partition: int, offset: int, log_range: OffsetRange) -> None:
        if self._or_to_the_end and offset >= log_range.end:
            self.abandon(partition)
        elif offset >= log_range.end:
            self.fail(partition, self._truncated(partition, log_range))
        elif removed := range(offset, min(log_range.start, self._stops[partition])):
            self.removed[partition].append(removed)
            self._fetched.append((partition, removed.stop, iter(())))
            self._plan_fetch(partition, removed.stop)

    def _plan_fetch(self, partition: int, offset: int, *, committed: bool = False) -> None:
        self._next_fetches.pop(partition, None)
        if (left := self._stops[partition] - offset) > 0:
            self._next_fetches[partition] = PartitionFetch(
                offset, min(left, self._expected or left), committed
            )

    def _truncated(self, partition: int, log_range: OffsetRange) -> ClusterError:
        return ClusterError(
            f"Partition {partition} of topic {self._topic!r} now ends at offset {log_range.end}, "
            f"before offset {self._stops[partition]}: its log was truncated, or the topic was made "
            "anew."
        )

    def _unreadable(self, partition: int, error: UnreadableBatch) -> ClusterError:
        return ClusterError(
            f"In partition {partition} of topic {self._topic!r}, the batch of records {error}."
        )

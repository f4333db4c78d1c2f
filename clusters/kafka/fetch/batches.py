"""Turns the record batches of a fetch into records, each marked if aborted or still open."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from clusters.kafka.fetch import record_format
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.record_format import UnreadableBatch
from clusters.kafka.records import ParsedRecord, RecordRun, TransactionStatus

# Decompression pauses at this much, until the records have been taken.
MAX_DECOMPRESSED_BYTES = 4 * 2**20

_offset, _next_offset = attrgetter("offset"), attrgetter("next_offset")


class AbortedTransaction(NamedTuple):
    """A transaction that runs from this offset to its producer's next marker."""

    first_offset: int
    producer_id: int


class _BatchGroup(NamedTuple):
    """Consecutive batches with the same transaction state."""

    batches: list[Iterable[ParsedRecord]]
    transaction: TransactionStatus | None
    size: int
    # How many offsets the batches span.
    offsets: int


class Batches:
    """What one fetch brought of a span. No record is parsed before it is asked for.

    `stable` is the last stable offset. `aborted` is None if the broker was not asked for them.
    """

    def __init__(
        self,
        partition: int,
        data: bytes,
        span: range,
        stable: int,
        aborted: list[AbortedTransaction] | None,
    ) -> None:
        self.partition = partition
        self._data, self._unread, self._stable, self._aborted = data, span, stable, aborted or []
        try:
            self._batches, self._frames = batches, _ = record_format.split(data)
        except record_format.MALFORMED:
            raise self._malformed() from None
        # The sizes of a batch and of an offset, which tell how much to fetch next.
        offsets = max(1, batches[-1].next_offset - int.from_bytes(data[:8])) if batches else 1
        self.batch_bytes, self.offset_bytes = len(data) // (len(batches) or 1), len(data) / offsets
        self._offsets = offsets
        del batches[bisect_left(batches, span.stop, key=_next_offset) + 1 :]
        self._plain = record_format.are_plain(batches)
        # Whether it ends early, at a transaction that is over and may have been aborted.
        self.ends_at_transaction = (
            aborted is None and not self._plain and self._cut_at_transaction()
        )
        # Where the next fetch begins. A batch keeps its last offset even if compaction empties it.
        self.end: int = max(span.start, min(batches[-1].next_offset if batches else 0, span.stop))

    def runs(
        self, most: int, *, committed: bool = False, budget: ByteBudget | None = None
    ) -> Iterator[RecordRun]:
        """Up to `most` records at a time. May raise `UnreadableBatch` or `OverBudget`."""
        try:
            try:
                yield from self._runs(most, self._groups(committed, budget, lenient=False))
            except UnicodeDecodeError:
                # A batch can be read only once.
                self._batches = record_format.split(self._data)[0][: len(self._batches)]
                yield from self._runs(most, self._groups(committed, budget, lenient=True))
        except record_format.MALFORMED:
            raise self._malformed() from None

    def _malformed(self) -> UnreadableBatch:
        return UnreadableBatch(f"at or after offset {self._unread.start} is malformed")

    def _cut_at_transaction(self) -> bool:
        for index, batch in enumerate(self._batches):
            in_transaction = batch.is_transactional and not batch.is_control_batch
            if in_transaction and batch.next_offset <= self._stable:
                del self._batches[index:]
                return True
        return False

    def _runs(self, most: int, groups: Iterable[_BatchGroup]) -> Iterator[RecordRun]:
        for batches, transaction, size, offsets in groups:
            records = chain.from_iterable(batches)
            # Parsing copies a record, and one batch can hold hundreds of megabytes of them.
            fitting = (
                most
                if size <= 2 * MAX_DECOMPRESSED_BYTES
                else offsets * MAX_DECOMPRESSED_BYTES // size
            )
            while self._unread and (found := list(islice(records, min(most, fitting or 1)))):
                start, stop = self._unread.start, self._unread.stop
                self._unread = range(max(start, found[-1].offset + 1), stop)
                del found[bisect_left(found, stop, key=_offset) :]
                del found[: bisect_left(found, start, key=_offset)]
                if found:
                    yield RecordRun(self.partition, found, transaction, size)

    def _groups(
        self, committed: bool, budget: ByteBudget | None, *, lenient: bool
    ) -> Iterator[_BatchGroup]:
        # Many producers put one record in each batch, so the usual case has no step for each.
        usual = self._plain and self.end <= self._stable and not lenient
        if usual and record_format.are_intact(self._batches, self._frames[: len(self._batches)]):
            if budget:
                budget.check()
                budget.spend(sum(map(len, self._frames[: len(self._batches)])))
            yield _BatchGroup(self._batches, None, len(self._data), self._offsets)
            return
        opened: list[Iterable[ParsedRecord]] = []
        current, size, offsets = None, 0, 0
        for batch, raw, transaction in self._with_transaction_states():
            if committed and transaction:
                continue
            if transaction != current or size > MAX_DECOMPRESSED_BYTES:
                yield _BatchGroup(opened, current, size, offsets)
                opened, current, size, offsets = [], transaction, 0, 0
            try:
                records, decompressed = _open(batch, raw, budget, lenient=lenient)
            except (UnreadableBatch, OverBudget):
                yield _BatchGroup(opened, current, size, offsets)
                raise
            opened.append(records)
            size += decompressed
            offsets += batch.next_offset - int.from_bytes(raw[:8])
        yield _BatchGroup(opened, current, size, offsets)

    def _with_transaction_states(
        self,
    ) -> Iterator[tuple[Any, memoryview, TransactionStatus | None]]:
        """Each batch but the transactions' markers, with its bytes."""
        later = sorted(self._aborted, reverse=True)
        aborting: set[int] = set()
        for batch, raw in zip(self._batches, self._frames, strict=False):
            while later and later[-1].first_offset < batch.next_offset:
                aborting.add(later.pop().producer_id)
            if batch.is_control_batch:
                aborting.discard(batch.producer_id)
            elif batch.next_offset > self._stable:
                yield batch, raw, "open"
            elif batch.is_transactional and batch.producer_id in aborting:
                yield batch, raw, "aborted"
            else:
                yield batch, raw, None


def _open(
    batch: Any, raw: memoryview, budget: ByteBudget | None, *, lenient: bool
) -> tuple[Iterable[ParsedRecord], int]:
    if budget is None:
        return record_format.open_batch(batch, raw, lenient=lenient)
    with budget.lock:
        budget.check()
        records, size = record_format.open_batch(batch, raw, lenient=lenient)
        budget.spend(size)
    return records, size

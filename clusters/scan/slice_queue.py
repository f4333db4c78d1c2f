"""Cuts slices into portions of work, for a scan process or for a job's worker."""

from collections import deque
from collections.abc import Iterable, Iterator

from clusters.scan.offsets import Offsets, Span
from clusters.scan.planner import Slice
from clusters.scan.window import Window

# The client fetches ahead in every partition that it reads, so more at once would waste more.
PARTITIONS_AT_ONCE = 64
# A job's range is what a killed worker loses, and each takes some milliseconds to lease and start.
SMALLEST_RANGE, USUAL_RANGE = 20_000, 1_000_000
FEWEST_RANGES, MOST_RANGES = 8, 2000


class SliceQueue:
    """Partitions take turns, and each gives up its offsets in the direction of travel."""

    def __init__(self, slices: Iterable[Slice], *, backwards: bool) -> None:
        self._backwards = backwards
        self._by_partition: dict[int, deque[Slice]] = {}
        for piece in sorted(slices, reverse=backwards, key=lambda piece: piece.span.start):
            self._by_partition.setdefault(piece.span.partition, deque()).append(piece)

    def __bool__(self) -> bool:
        return bool(self._by_partition)

    @property
    def size(self) -> int:
        return sum(_weight(piece) for pieces in self._by_partition.values() for piece in pieces)

    def take(self, size: int) -> list[Slice]:
        """About `size` offsets, in at most one slice a partition."""
        chunk: list[Slice] = []
        for partition in list(self._by_partition)[:PARTITIONS_AT_ONCE]:
            pieces = self._by_partition.pop(partition)
            piece = pieces.popleft()
            # Leave no crumb behind: starting a read costs more than a little extra reading.
            if piece.max_records is None and piece.span.size > size * 1.25:
                head, rest = piece.span.split(size, backwards=self._backwards)
                piece = Slice(head)
                pieces.appendleft(Slice(rest))
            if pieces:
                self._by_partition[partition] = pieces
            chunk.append(piece)
            size -= _weight(piece)
            if size <= 0:
                break
        return chunk

    def put_back(self, chunk: Iterable[Slice], covered: Offsets, scanned: dict[int, int]) -> None:
        """Return what a reader did not get to."""
        for span, max_records in chunk:
            spare = None if max_records is None else max_records - scanned.get(span.partition, 0)
            for rest in Offsets((span,)) - covered:
                self._by_partition.setdefault(span.partition, deque()).appendleft(
                    Slice(rest, spare)
                )


def split_window(window: Window, *, backwards: bool) -> Iterator[list[Span]]:
    """The ranges of a job, in the order of the scan."""
    total = window.everything.size
    size = max(SMALLEST_RANGE, min(USUAL_RANGE, total // FEWEST_RANGES), total // MOST_RANGES)
    for offsets in (window.main, window.late):
        queue = SliceQueue(map(Slice, offsets), backwards=backwards)
        while queue:
            yield [piece.span for piece in queue.take(size)]


def _weight(piece: Slice) -> int:
    return piece.span.size if piece.max_records is None else piece.max_records

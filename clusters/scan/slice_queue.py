"""Cuts slices into chunks for scan processes, and a window into the ranges of a job."""

from collections import deque
from collections.abc import Iterable, Iterator

from clusters.scan.offsets import Offsets, Span
from clusters.scan.planner import Slice
from clusters.scan.window import ScanWindow

# The client fetches ahead in every partition that it reads, so more at once would waste more.
PARTITIONS_AT_ONCE = 64
# A job's range is what a killed worker loses, and each takes some milliseconds to lease and start.
SMALLEST_RANGE, USUAL_RANGE = 20_000, 1_000_000
FEWEST_RANGES, MOST_RANGES = 8, 2000


class SliceQueue:
    """Round-robin over partitions, each in the direction of the scan."""

    def __init__(self, slices: Iterable[Slice], *, backwards: bool) -> None:
        self._backwards = backwards
        self._slices: dict[int, deque[Slice]] = {}
        for piece in sorted(slices, reverse=backwards, key=lambda piece: piece.span.start):
            self._slices.setdefault(piece.span.partition, deque()).append(piece)

    def __bool__(self) -> bool:
        return bool(self._slices)

    @property
    def size(self) -> int:
        return sum(_weight(piece) for pieces in self._slices.values() for piece in pieces)

    def take(self, size: int) -> list[Slice]:
        """About `size` offsets, in at most one slice a partition."""
        chunk: list[Slice] = []
        for partition in list(self._slices)[:PARTITIONS_AT_ONCE]:
            pieces = self._slices.pop(partition)
            piece = pieces.popleft()
            # Leave no small remainder: starting a read costs more than a little extra reading.
            if piece.max_records is None and piece.span.size > size * 1.25:
                head, rest = piece.span.split(size, backwards=self._backwards)
                piece = Slice(head)
                pieces.appendleft(Slice(rest))
            if pieces:
                self._slices[partition] = pieces
            chunk.append(piece)
            size -= _weight(piece)
            if size <= 0:
                break
        return chunk

    def put_back(self, chunk: Iterable[Slice], covered: Offsets, scanned: dict[int, int]) -> None:
        """Queue again what a scan process left unread."""
        for span, max_records in chunk:
            spare = None if max_records is None else max_records - scanned.get(span.partition, 0)
            for rest in Offsets((span,)) - covered:
                self._slices.setdefault(span.partition, deque()).appendleft(Slice(rest, spare))


def split_window(window: ScanWindow, *, backwards: bool) -> Iterator[list[Span]]:
    """The ranges of a job, in the order of the scan."""
    total = window.everything.size
    size = max(SMALLEST_RANGE, min(USUAL_RANGE, total // FEWEST_RANGES), total // MOST_RANGES)
    for offsets in (window.main, window.late):
        queue = SliceQueue(map(Slice, offsets), backwards=backwards)
        while queue:
            yield [piece.span for piece in queue.take(size)]


def _weight(piece: Slice) -> int:
    return piece.span.size if piece.max_records is None else piece.max_records

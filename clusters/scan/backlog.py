"""Cuts slices into portions of work, for a scan process or for a job's worker."""

from collections import deque
from collections.abc import Iterable

from clusters.scan.offsets import Offsets
from clusters.scan.planner import Slice

# The client fetches ahead in every partition that it reads, so more at once would waste more.
PARTITIONS_AT_ONCE = 64


class Backlog:
    """Partitions take turns, and each gives up its offsets in the direction of travel."""

    def __init__(self, slices: Iterable[Slice], *, backwards: bool) -> None:
        self._backwards = backwards
        self._turns: dict[int, deque[Slice]] = {}
        for piece in sorted(slices, reverse=backwards, key=lambda piece: piece.span.start):
            self._turns.setdefault(piece.span.partition, deque()).append(piece)

    def __bool__(self) -> bool:
        return bool(self._turns)

    @property
    def size(self) -> int:
        return sum(_weight(piece) for pieces in self._turns.values() for piece in pieces)

    def take(self, size: int) -> list[Slice]:
        """About `size` offsets, in at most one slice a partition."""
        portion: list[Slice] = []
        for partition in list(self._turns)[:PARTITIONS_AT_ONCE]:
            pieces = self._turns.pop(partition)
            piece = pieces.popleft()
            # Leave no crumb behind: starting a read costs more than a little extra reading.
            if piece.most is None and piece.span.size > size * 1.25:
                head, rest = piece.span.split(size, backwards=self._backwards)
                piece = Slice(head)
                pieces.appendleft(Slice(rest))
            if pieces:
                self._turns[partition] = pieces
            portion.append(piece)
            size -= _weight(piece)
            if size <= 0:
                break
        return portion

    def put_back(self, portion: Iterable[Slice], settled: Offsets, scanned: dict[int, int]) -> None:
        """Return what a reader did not get to."""
        for span, most in portion:
            spare = None if most is None else most - scanned.get(span.partition, 0)
            for rest in Offsets((span,)) - settled:
                self._turns.setdefault(span.partition, deque()).appendleft(Slice(rest, spare))


def _weight(piece: Slice) -> int:
    return piece.span.size if piece.most is None else piece.most

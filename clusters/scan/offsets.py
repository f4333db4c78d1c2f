"""Sets of offsets across partitions: what a scan has to read, has read, or has left."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple


class Span(NamedTuple):
    """`[start, end)` in one partition."""

    partition: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def split(self, size: int, *, backwards: bool) -> tuple["Span", "Span"]:
        """The first `size` offsets in the direction of travel, and the rest."""
        size = min(size, self.size)
        cut = self.end - size if backwards else self.start + size
        low, high = self._replace(end=cut), self._replace(start=cut)
        return (high, low) if backwards else (low, high)


@dataclass(frozen=True)
class Offsets:
    """Sorted spans, none of which is empty or touches another. Build one with `of`."""

    spans: tuple[Span, ...] = ()

    @classmethod
    def of(cls, spans: Iterable[Span]) -> "Offsets":
        joined: list[Span] = []
        for span in sorted(span for span in spans if span.size > 0):
            last = joined[-1] if joined else None
            if last and last.partition == span.partition and span.start <= last.end:
                joined[-1] = last._replace(end=max(last.end, span.end))
            else:
                joined.append(span)
        return cls(tuple(joined))

    @property
    def size(self) -> int:
        return sum(span.size for span in self.spans)

    def by_partition(self) -> dict[int, list[Span]]:
        return {number: list(spans) for number, spans in groupby(self.spans, lambda s: s.partition)}

    def hull(self) -> "Offsets":
        """One span for each partition, from its lowest offset to its highest."""
        partitions = self.by_partition().values()
        return Offsets(tuple(spans[0]._replace(end=spans[-1].end) for spans in partitions))

    def __iter__(self) -> Iterator[Span]:
        return iter(self.spans)

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __or__(self, other: "Offsets") -> "Offsets":
        return Offsets.of(self.spans + other.spans) if self and other else self or other

    def __and__(self, other: "Offsets") -> "Offsets":
        return self - (self - other) if other else other

    def __sub__(self, other: "Offsets") -> "Offsets":
        if not other:
            return self
        return Offsets.of(piece for span in self for piece in other._around(span))

    def _around(self, span: Span) -> Iterator[Span]:
        """The pieces of a span that lie outside this set."""
        partition, start, end = span
        at = bisect_right(self.spans, (partition, start), key=lambda s: (s.partition, s.end))
        while at < len(self.spans) and self.spans[at][:2] < (partition, end):
            yield Span(partition, start, self.spans[at].start)
            start = self.spans[at].end
            at += 1
        yield Span(partition, start, end)

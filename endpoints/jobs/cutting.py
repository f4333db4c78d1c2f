"""Cuts a job's window into the ranges that workers share."""

from collections.abc import Iterator

from clusters.scan.backlog import Backlog
from clusters.scan.offsets import Span
from clusters.scan.planner import Slice
from clusters.scan.window import Window

# A range is what a killed worker loses, and each costs some milliseconds to lease and to start.
SMALLEST, USUAL = 20_000, 1_000_000
FEWEST_RANGES, MOST_RANGES = 8, 2000


def cut(window: Window, max_scanned: int, *, newest_first: bool) -> Iterator[list[Span]]:
    """In the order of the search. Partitions take turns, so that they advance together."""
    # Which records fall within a scan limit depends on the gaps between them. The last range
    # finds that out, as a foreground search would.
    if window.everything.size > max_scanned:
        return
    total = window.everything.size
    size = max(SMALLEST, min(USUAL, total // FEWEST_RANGES), total // MOST_RANGES)
    for offsets in (window.main, window.late):
        backlog = Backlog(map(Slice, offsets), backwards=newest_first)
        while backlog:
            yield [piece.span for piece in backlog.take(size)]

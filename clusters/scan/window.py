"""The offsets that a search's bounds select."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from clusters.scan.offsets import Offsets, Span


@dataclass(frozen=True)
class ScanWindow:
    # Where the records that the bounds select are, if their timestamps are in order.
    main: Offsets = field(default_factory=Offsets)
    # Past the end time's offset. A producer with a slow clock can put a match here.
    late: Offsets = field(default_factory=Offsets)

    @property
    def everything(self) -> Offsets:
        return self.main | self.late

    def __bool__(self) -> bool:
        return bool(self.main or self.late)

    def within(self, offsets: Offsets) -> "ScanWindow":
        return ScanWindow(self.main & offsets, self.late & offsets)


def choose_window(
    logs: Offsets,
    *,
    from_offset: int | None = None,
    to_offset: int | None = None,
    firsts: Mapping[int, int | None] | None = None,
    cuts: Mapping[int, int | None] | None = None,
    in_time_order: bool = False,
) -> ScanWindow:
    """Combine the bounds; the tighter wins.

    `firsts` and `cuts` hold each partition's first offset stamped at or after the start and the
    end time, or None if it has none. Nothing before the first can match, however skewed.
    """
    main, late = [], []
    for partition, start, end in logs:
        first, cut = (firsts or {}).get(partition, start), (cuts or {}).get(partition)
        if first is None:
            continue
        start = max(start, first, from_offset or 0)
        end = end if to_offset is None else min(end, to_offset)
        cut = end if cut is None else max(start, min(cut, end))
        main.append(Span(partition, start, cut))
        late.append(Span(partition, cut, end))
    return ScanWindow(Offsets.of(main), Offsets() if in_time_order else Offsets.of(late))

"""The geometry of lag charts, in percent of the plot so that CSS can size it."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from clusters.lag.history import Series, spacing

# More missed points than this are drawn as a gap.
_MISSED_STEPS = 3


class Point(NamedTuple):
    x: float
    y: float
    at: datetime
    lag: int


class Tick(NamedTuple):
    position: float
    label: str


@dataclass(frozen=True)
class Chart:
    runs: list[list[Point]]
    top: int

    @property
    def points(self) -> list[Point]:
        return [point for run in self.runs for point in run]

    @property
    def line(self) -> str:
        # Repeating the first point gives a run of one a visible dot.
        return "".join(f"M{_path([run[0], *run])}" for run in self.runs)

    @property
    def area(self) -> str:
        return "".join(f"M{run[0].x},100 {_path(run)} {run[-1].x},100Z" for run in self.runs)

    @property
    def lag_ticks(self) -> list[Tick]:
        return [Tick(100 - 25 * step, f"{self.top * step // 4:,}") for step in range(5)]

    @property
    def time_ticks(self) -> list[Tick]:
        first, last = self.runs[0][0].at, self.runs[-1][-1].at
        span = last - first
        layout = "%b %d %H:%M" if span > timedelta(days=1) else "%H:%M"
        if span < timedelta(minutes=10):
            layout = "%H:%M:%S"
        return [Tick(25 * step, f"{first + span * step / 4:{layout}}") for step in range(5)]


def chart(series: Series, interval: timedelta) -> Chart | None:
    """None until there is a line to draw."""
    if len(series) < 2:
        return None
    first, last = series[0][0], series[-1][0]
    top = _round_top(max(lag for _, lag in series))
    points = [
        Point(
            round(100 * (at - first) / (last - first), 2), round(100 - 100 * lag / top, 2), at, lag
        )
        for at, lag in series
    ]
    runs = [[points[0]]]
    for before, point in pairwise(points):
        expected = max(interval, spacing(last - before.at) or interval)
        if point.at - before.at > _MISSED_STEPS * expected:
            runs.append([])
        runs[-1].append(point)
    return Chart(runs, top)


def _round_top(highest: int) -> int:
    """Four equal, round steps reach it."""
    unit: int = 10 ** math.floor(math.log10(max(1, highest / 4)))
    return next(4 * step * unit for step in (1, 2, 3, 5, 10) if 4 * step * unit >= highest)


def _path(points: list[Point]) -> str:
    return " ".join(f"{point.x},{point.y}" for point in points)

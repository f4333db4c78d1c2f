"""The statistics behind the lag figures."""

import time
from collections.abc import Mapping, Sequence
from statistics import fmean, linear_regression, median, pstdev
from typing import Literal, NamedTuple

from clusters.wording import duration_text

MIN_SAMPLES = 3
# No value among so few can lie two standard deviations from their mean.
_TOO_FEW_FOR_Z_SCORE = 5
_TIMES_THE_MEDIAN = 3
# Messages a second within which lag counts as stable.
DEADBAND = 1.0

Trend = Literal["growing", "shrinking", "stable", "unknown"]


class LagChange(NamedTuple):
    # Messages a second. Positive if the lag grows.
    velocity: float | None
    trend: Trend


class Outlier(NamedTuple):
    value: float
    mean: float
    z_score: float


def trend(velocity: float | None) -> Trend:
    if velocity is None:
        return "unknown"
    if abs(velocity) <= DEADBAND:
        return "stable"
    return "growing" if velocity > 0 else "shrinking"


def slope(times: Sequence[float], values: Sequence[float]) -> float | None:
    """Change a second, by least squares."""
    if len(values) < MIN_SAMPLES:
        return None
    if min(values) == max(values):
        return 0.0
    # Offsets can be too large for a float to keep their last digits.
    return linear_regression(times, [value - values[0] for value in values]).slope


def lag_change(times: Sequence[float], lags: Sequence[float]) -> LagChange:
    """Whether a lag is growing, and how fast, from a window of readings."""
    whole, later = slope(times, lags), later_half(times)
    if whole is None:
        return LagChange(None, "unknown")
    # A burst that is already draining still gives the whole window a positive slope.
    lately = slope(times[later], lags[later]) or 0.0
    turned = trend(whole) not in ("stable", trend(lately))
    velocity, times, lags = (lately, times[later], lags[later]) if turned else (whole, times, lags)
    # Lag rises between commits and falls at each, which is no trend.
    scatter = [lag - velocity * (at - times[0]) for at, lag in zip(times, lags, strict=True)]
    clear = abs(velocity) * (times[-1] - times[0]) > max(scatter) - min(scatter)
    return LagChange(velocity, trend(velocity) if clear else "stable")


def later_half(times: Sequence[float]) -> slice:
    return slice(-max(MIN_SAMPLES, len(times) // 2), None)


def time_to_close(lag: int, velocity: float | None) -> int | None:
    if velocity is None or velocity > -0.001 or lag < 100:
        return None
    return round(lag / -velocity)


def outliers(values: Mapping[int, float]) -> dict[int, Outlier]:
    """The partitions that stand far above the rest of their topic."""
    if len(set(values.values())) < 2:
        return {}
    mean = fmean(values.values())
    spread = pstdev(values.values(), mean)

    def stands_out(number: int) -> bool:
        if len(values) > _TOO_FEW_FOR_Z_SCORE:
            return values[number] > mean + 2 * spread
        others = median(value for other, value in values.items() if other != number)
        return values[number] > _TIMES_THE_MEDIAN * max(others, 1)

    return {
        number: Outlier(value, mean, (value - mean) / spread)
        for number, value in values.items()
        if stands_out(number)
    }


def interpolate(offset: int, low: tuple[int, float], high: tuple[int, float]) -> float:
    """The time of an offset between two (offset, time) points."""
    return low[1] + (high[1] - low[1]) * (offset - low[0]) / (high[0] - low[0])


def rounded(figure: float | None, digits: int) -> float | None:
    return None if figure is None else round(figure, digits)


def age_ms(moment: float) -> int:
    return max(0, round((time.time() - moment) * 1000))


def stale_warning(age: int, error: str) -> str:
    return f"These figures are {duration_text(age / 1000)} old and could not be renewed. {error}"

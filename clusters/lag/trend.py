"""The one meaning of "growing"."""

from typing import Literal

# Messages a second within which lag counts as stable.
DEADBAND = 1.0

Trend = Literal["growing", "shrinking", "stable", "unknown"]


def trend(velocity: float | None) -> Trend:
    if velocity is None:
        return "unknown"
    if abs(velocity) <= DEADBAND:
        return "stable"
    return "growing" if velocity > 0 else "shrinking"

"""Whether a group will catch up on a topic, and when. It does no I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from clusters.kafka.commits import Commits
from clusters.kafka.offsets import Offsets
from clusters.lag.positions import LagPosition, lag_caveats, total_lag
from clusters.lag.stats import trend
from clusters.results import Output
from clusters.wording import duration_text

Status = Literal[
    "unknown",
    "caught_up",
    "not_measured",
    "no_active_consumers",
    "stalled",
    "growing",
    "stable",
    "draining",
]

_LONGEST_DATED_ETA = timedelta(days=36500).total_seconds()


class Rate(Output):
    per_second: float
    per_minute: float
    per_hour: float


class ConsumeRate(Rate):
    messages_consumed: int
    sampled_seconds: float
    sample_inconclusive: bool = False
    note: str


class CatchUp(Output):
    status: Status
    consume_rate: ConsumeRate | None = None
    drain_per_second: float | None = None
    growing_by_per_minute: float | None = None
    eta_seconds: float | None = None
    eta_human: str = ""
    eta_at: datetime | None = None
    note: str = ""


@dataclass(frozen=True)
class CommitPattern:
    """A group's consume rate and commit interval on a topic, from the lag history."""

    per_second: float
    commit_gap: float
    last_commit_ago: float

    def is_slower_than(self, sample_seconds: float) -> bool:
        """Its commits are further apart than the sample, and the next is not overdue."""
        return self.commit_gap > sample_seconds and self.last_commit_ago <= 2 * self.commit_gap


def rate_fields(per_second: float) -> dict[str, Any]:
    units = {"per_second": 1, "per_minute": 60, "per_hour": 3600}
    return {name: round(per_second * seconds, 3) for name, seconds in units.items()}


def consume_rate(
    before: Sequence[LagPosition],
    after: Commits,
    seconds: float,
    pattern: CommitPattern | None,
) -> ConsumeRate:
    steps = [
        after[position.address] - position.committed
        for position in before
        if position.committed is not None and position.address in after and not position.error
    ]
    rewound = any(step < 0 for step in steps)
    consumed = 0 if rewound else sum(steps)
    per_second, note = consumed / seconds, "Sampled from two readings of the committed offsets."
    if rewound:
        note += " A commit moved back between them."
    elif not consumed and pattern and pattern.is_slower_than(seconds):
        per_second = pattern.per_second
        note = (
            "From the lag history: no commit moved during the sample, but they may be up to "
            f"{duration_text(pattern.commit_gap)} apart. One that just stalled looks the same."
        )
    elif not consumed and not pattern:
        note += " They did not move, but a group that commits less often would look the same."
    return ConsumeRate(
        messages_consumed=consumed,
        sampled_seconds=round(seconds, 3),
        sample_inconclusive=not consumed,
        note=note,
        **rate_fields(per_second),
    )


def arrival_rate(before: Sequence[LagPosition], ends: Offsets, seconds: float) -> float | None:
    """How fast the partitions that have a lag grew; None if an end could not be read again."""
    steps = [
        end - at.end if isinstance(end := ends[at.address], int) else None
        for at in before
        if at.lag is not None and at.end is not None
    ]
    return None if None in steps else sum(max(0, step or 0) for step in steps) / seconds


def estimate_catch_up(
    positions: Sequence[LagPosition],
    *,
    active: bool,
    only_markers: bool,
    consuming: ConsumeRate | None,
    produced_per_second: float,
    now: datetime,
) -> CatchUp:
    lag, left_out = total_lag(positions) if positions else None, lag_caveats(positions)
    result = CatchUp(status="draining", consume_rate=consuming, note=" ".join(left_out))
    drain = round(consuming.per_second - produced_per_second, 3) if consuming else 0.0
    if consuming:
        result.drain_per_second = drain
    if lag is None or (left_out and (not lag or only_markers)):
        result.status = "unknown"
        result.note = result.note or "The group has no commit on this topic."
    elif not lag or only_markers:
        result.status = "caught_up"
        if lag:
            result.note = "Only transaction markers or aborted records remain: nothing to read."
        elif any(position.past_end for position in positions):
            result.note = "A commit lies past its partition's end. diagnose says more."
    elif not consuming:
        result.status = "not_measured"
    elif not consuming.per_second:
        result.status = "stalled" if active else "no_active_consumers"
    elif trend(-drain) == "growing":
        result.status, result.growing_by_per_minute = "growing", round(-drain * 60, 3)
    elif drain <= 0:
        result.status = "stable"
    else:
        eta = lag / drain
        result.eta_seconds, result.eta_human = round(eta, 1), duration_text(eta)
        if eta < _LONGEST_DATED_ETA:
            result.eta_at = (now + timedelta(seconds=eta)).replace(microsecond=0)
    return result

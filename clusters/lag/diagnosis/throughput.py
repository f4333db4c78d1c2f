"""How fast some partitions are written and read, and whether the reader is keeping up."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from clusters.lag.observations import ObservedPartition, ObservedTopic
from clusters.lag.stats import MIN_SAMPLES, lag_change, later_half, slope

# Kafka's clients commit this often by default, so lag rises and falls by this much traffic.
USUAL_COMMIT_GAP = 5.0

ThroughputStatus = Literal[
    "unknown", "keeping_up", "not_moving", "catching_up", "steady_lag", "falling_behind"
]


@dataclass(frozen=True)
class Throughput:
    status: ThroughputStatus
    produce: float = 0.0
    consume: float = 0.0
    # Of the lag, over the later half of the window.
    recent_velocity: float = 0.0


def throughput(
    topic: ObservedTopic, partitions: Sequence[ObservedPartition], stuck_after: float
) -> Throughput:
    times, measured = topic.times, [partition for partition in partitions if partition.commits]
    if len(times) < MIN_SAMPLES or not measured:
        return Throughput("unknown")
    ends = [sum(offsets) for offsets in zip(*(p.ends for p in measured), strict=True)]
    commits = [sum(offsets) for offsets in zip(*(p.commits for p in measured), strict=True)]
    lags = [max(0, end - commit) for end, commit in zip(ends, commits, strict=True)]
    produce, consume = slope(times, ends) or 0.0, slope(times, commits) or 0.0
    later, growing = later_half(times), lag_change(times, lags).trend == "growing"
    recent_velocity = slope(times[later], lags[later]) or 0.0
    normal_swing = produce * max(USUAL_COMMIT_GAP, 2 * _longest_pause(times, commits))
    growth = (produce - consume) * (times[-1] - times[0])
    far_behind = lags[-1] >= produce * stuck_after

    status: ThroughputStatus
    if not any(partition.behind for partition in measured):
        status = "keeping_up"
    elif commits[0] == commits[-1]:
        status = "not_moving"
    elif 0 in lags[later]:
        status = "keeping_up"
    elif growing and (growth >= normal_swing or far_behind):
        status = "falling_behind"
    elif recent_velocity < 0 and (far_behind or lags[-1] > normal_swing or not produce):
        status = "catching_up"
    elif far_behind:
        status = "steady_lag"
    else:
        # Normal lag falls at each commit. One that has only risen may be a new problem.
        status = "unknown" if growing and lags == sorted(lags) else "keeping_up"
    return Throughput(status, produce, consume, recent_velocity)


def _longest_pause(times: Sequence[float], commits: Sequence[int]) -> float:
    moves = [at for at, (old, new) in zip(times[1:], pairwise(commits), strict=True) if old != new]
    return max(later - earlier for earlier, later in pairwise([times[0], *moves, times[-1]]))

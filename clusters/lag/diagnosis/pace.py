"""How fast some partitions are written and read, and whether the reader is keeping up."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from clusters.lag.figures import MIN_SAMPLES, lag_change, later_half, slope
from clusters.lag.observations import PartitionLag, TopicLag

# Kafka's clients commit this often by default, so lag saws by so many seconds of traffic.
USUAL_COMMIT_GAP = 5.0

Verdict = Literal["unknown", "keeping_up", "not_moving", "catching_up", "level", "losing"]


@dataclass(frozen=True)
class Pace:
    verdict: Verdict
    produce: float = 0.0
    consume: float = 0.0
    # Of the lag, over the later half of the window.
    lately: float = 0.0


def pace(topic: TopicLag, partitions: Sequence[PartitionLag], patience: float) -> Pace:
    times, measured = topic.times, [partition for partition in partitions if partition.commits]
    if len(times) < MIN_SAMPLES or not measured:
        return Pace("unknown")
    ends = [sum(offsets) for offsets in zip(*(p.ends for p in measured), strict=True)]
    commits = [sum(offsets) for offsets in zip(*(p.commits for p in measured), strict=True)]
    lags = [max(0, end - commit) for end, commit in zip(ends, commits, strict=True)]
    produce, consume = slope(times, ends) or 0.0, slope(times, commits) or 0.0
    later, growing = later_half(times), lag_change(times, lags).trend == "growing"
    lately = slope(times[later], lags[later]) or 0.0
    sawtooth = produce * max(USUAL_COMMIT_GAP, 2 * _longest_pause(times, commits))
    growth = (produce - consume) * (times[-1] - times[0])
    far_behind = lags[-1] >= produce * patience

    verdict: Verdict
    if not any(partition.behind for partition in measured):
        verdict = "keeping_up"
    elif commits[0] == commits[-1]:
        verdict = "not_moving"
    elif 0 in lags[later]:
        verdict = "keeping_up"
    elif growing and (growth >= sawtooth or far_behind):
        verdict = "losing"
    elif lately < 0 and (far_behind or lags[-1] > sawtooth or not produce):
        verdict = "catching_up"
    elif far_behind:
        verdict = "level"
    else:
        # A sawtooth falls now and then. This may be the start of something else.
        verdict = "unknown" if growing and lags == sorted(lags) else "keeping_up"
    return Pace(verdict, produce, consume, lately)


def _longest_pause(times: Sequence[float], commits: Sequence[int]) -> float:
    moves = [at for at, (old, new) in zip(times[1:], pairwise(commits), strict=True) if old != new]
    return max(later - earlier for earlier, later in pairwise([times[0], *moves, times[-1]]))

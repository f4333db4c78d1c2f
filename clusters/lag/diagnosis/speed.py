"""Partitions that move, but perhaps not fast enough."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from clusters.lag import figures
from clusters.lag.diagnosis.blocks import is_held, is_stuck
from clusters.lag.diagnosis.case import SHORTEST_PATIENCE, Case
from clusters.lag.diagnosis.findings import (
    LISTED,
    Finding,
    Severity,
    Step,
    address,
    batch_step,
    place,
)
from clusters.lag.diagnosis.pace import USUAL_COMMIT_GAP, Pace, pace
from clusters.lag.observations import PartitionLag, TopicLag
from clusters.lag.positions import known_lags
from clusters.wording import counted, duration_text

# A smaller lag is not worth a finding unless it grows.
NOTABLE_LAG = 100
# Consumers that would need more than so many times the partitions are ailing, not too few.
_WIDEST_GROWTH = 20


def hot_partitions(case: Case, topic: TopicLag) -> list[PartitionLag]:
    """Those that get far more than their share of the traffic, and are behind because of it."""
    busiest, laggiest = figures.outliers(_traffic(topic)), topic.hot_by_lag
    return [
        partition
        for partition in _free(case, topic)
        if partition.partition in busiest
        and (
            _pace(case, topic, [partition]).verdict == "losing"
            or (partition.partition in laggiest and _notably_behind(case, topic, partition))
        )
    ]


def speed(case: Case) -> Iterator[Finding]:
    for topic in case.topics:
        hot = hot_partitions(case, topic)
        yield from (_hot(case, topic, partition) for partition in hot)
        if not case.running:
            continue
        free = _free(case, topic)
        rest = [partition for partition in free if partition not in hot]
        moving = [partition for partition in rest if not _halted(case, topic, partition)]
        losing = [p for p in moving if _pace(case, topic, [p]).verdict == "losing"]
        verdict, lag = _pace(case, topic, moving).verdict, sum(known_lags(moving))
        if losing or verdict == "losing":
            yield _too_slow(case, topic, moving, losing or moving, Severity.WARNING)
            continue
        if verdict == "level" and lag > NOTABLE_LAG:
            yield _too_slow(case, topic, moving, moving, Severity.INFO)
        overall = _pace(case, topic, free)
        if overall.verdict == "catching_up" and sum(known_lags(free)) > NOTABLE_LAG:
            yield _catching_up(case, topic, sum(known_lags(free)), overall)
        elif doubtful := [
            p for p in rest if p.behind and (verdict == "unknown" or _overdue(case, topic, p))
        ]:
            yield _undecided(case, topic, doubtful)
        yield from _uneven(case, topic, rest)


def _free(case: Case, topic: TopicLag) -> list[PartitionLag]:
    """The partitions whose lag has no plainer cause."""
    return [
        partition
        for partition in topic.partitions
        if not (is_held(case, partition) or is_stuck(case, topic, partition) or partition.error)
    ]


def _halted(case: Case, topic: TopicLag, partition: PartitionLag) -> bool:
    """It may yet prove stuck, so its growing lag says nothing of the consumers' speed."""
    return partition.waited(case.now) > 2 * max(USUAL_COMMIT_GAP, topic.commit_gap)


def _pace(case: Case, topic: TopicLag, partitions: Sequence[PartitionLag]) -> Pace:
    return pace(topic, partitions, case.patience(topic))


def _notably_behind(case: Case, topic: TopicLag, partition: PartitionLag) -> bool:
    keeping_up = _pace(case, topic, [partition]).verdict == "keeping_up"
    return partition.behind and (partition.lag or 0) >= NOTABLE_LAG and not keeping_up


def _traffic(topic: TopicLag) -> dict[int, float]:
    """Produce rates; or, until there are any, what each partition holds."""
    rates = topic.produce_rates
    if sum(rates.values()) > 0:
        return rates
    return {p.partition: (p.end or 0) - (p.start or 0) for p in topic.partitions if not p.error}


def _outlier_evidence(topic: TopicLag, partition: PartitionLag) -> dict[str, Any]:
    evidence = {**address(partition), "lag": partition.lag, **partition.owner_fields}
    if outlier := topic.hot_by_lag.get(partition.partition):
        evidence |= {"mean_lag": round(outlier.mean, 1), "z_score": round(outlier.z_score, 2)}
    return evidence


def _outlier_text(topic: TopicLag, partition: PartitionLag) -> str:
    if not (outlier := topic.hot_by_lag.get(partition.partition)):
        return f"Its lag is {partition.lag:,}."
    return (
        f"Its lag is {partition.lag:,} against a mean of {outlier.mean:,.0f} "
        f"(z-score {outlier.z_score:.1f})."
    )


def _hot(case: Case, topic: TopicLag, partition: PartitionLag) -> Finding:
    traffic = _traffic(topic)
    share = traffic[partition.partition] / sum(traffic.values())
    own = _pace(case, topic, [partition])
    fresh = (partition.time_lag(case.now) or math.inf) < SHORTEST_PATIENCE
    coping = case.running and own.verdict != "losing" and (own.verdict == "catching_up" or fresh)
    evidence = _outlier_evidence(topic, partition) | {
        "traffic_share": round(share, 3),
        "even_share": round(1 / len(traffic), 3),
        "traffic_measured_by": "produce_rate" if traffic == topic.produce_rates else "log_size",
    }
    advice = "Its keys could not be sampled."
    if dominant := case.dominant_keys.get(partition.address):
        evidence |= {
            "dominant_key": dominant.key,
            "dominant_key_share": round(dominant.share, 3),
            "sampled_messages": dominant.sampled,
        }
        advice = "No one key dominates it, so look at how the producer picks partitions."
        if dominant.share >= 0.5 and dominant.key is not None:
            advice = (
                f"One key makes up {dominant.share:.0%} of its newest records. Neither more "
                "consumers nor more partitions can split a key: spread it in the producer."
            )
    sample = batch_step("sample_messages", topic=topic.name, partitions=[partition.partition])
    return Finding(
        severity=Severity.INFO if coping else Severity.WARNING,
        cause="hot_partition",
        title=f"Hot partition: {place(partition)} gets {share:.0%} of the traffic",
        detail=f"{_outlier_text(topic, partition)} {advice}",
        evidence=evidence,
        steps=(sample, case.lag_step(topic.name)),
    )


def _too_slow(
    case: Case,
    topic: TopicLag,
    measured: Sequence[PartitionLag],
    slow: Sequence[PartitionLag],
    severity: Severity,
) -> Finding:
    rates, count = _pace(case, topic, measured), len(topic.partitions)
    owners = {p.owner for p in topic.partitions if p.owner}
    slow_owners = {p.owner for p in slow if p.owner}
    # Only a consumer that is behind shows what it can do.
    each = _pace(case, topic, slow).consume / max(1, len(slow_owners))
    needed = max(math.ceil(rates.produce / each), len(owners) + 1) if each > 0 and owners else None
    steps: tuple[Step, ...] = (case.lag_step(topic.name), case.describe_step)
    if needed is None:
        remedy, advice = None, "Speed the consumers up, or run more: up to one for each partition."
    elif slow_owners < owners and len(slow_owners) * 2 <= len(owners):
        names = ", ".join(sorted({owner.client_id for owner in slow_owners})[:LISTED])
        remedy = "faster_consumers"
        advice = f"The other members keep up, so look at {names} before scaling."
        steps = steps[::-1]
    elif needed <= count or case.group.shared:
        remedy = "more_consumers"
        advice = f"More consumers would help: about {needed} in all."
    elif needed > _WIDEST_GROWTH * count:
        remedy = "faster_consumers"
        advice = (
            f"It would take about {needed:,} consumers and as many partitions, which cannot be "
            "taken away again. Find out what the consumers wait for before scaling."
        )
        steps = steps[::-1]
    else:
        remedy = "more_partitions"
        advice = (
            f"It would take about {needed} consumers, and a partition feeds only one: "
            "add partitions and consumers, or make the consumers faster."
        )
        if len(owners) >= count:
            steps = (batch_step("add_partitions", topic=topic.name, partitions=needed), *steps)
    problem = "Growing lag" if severity is Severity.WARNING else "Standing lag"
    return Finding(
        severity=severity,
        cause="too_slow",
        title=f"{problem}: the consumers are too slow for {topic.name}",
        detail=f"{rates.produce:,.1f} messages a second arrive and {rates.consume:,.1f} are "
        f"consumed, by {counted(len(owners), 'member')} on {counted(count, 'partition')}. {advice}",
        evidence={
            "topic": topic.name,
            "lag": topic.lag,
            "produce_rate": round(rates.produce, 3),
            "consume_rate": round(rates.consume, 3),
            "window_seconds": round(topic.times[-1] - topic.times[0]),
            "members": len(owners),
            "partitions": count,
            "slow_partitions": [partition.partition for partition in slow][:LISTED],
            "consumers_needed": needed,
            "would_help": remedy,
        },
        steps=steps,
    )


def _catching_up(case: Case, topic: TopicLag, lag: int, rates: Pace) -> Finding:
    seconds = figures.time_to_close(lag, rates.lately)
    when = "" if seconds is None else f", and will be gone in about {duration_text(seconds)}"
    return Finding(
        severity=Severity.INFO,
        cause="catching_up",
        title=f"Catching up on {topic.name}",
        detail=f"The lag of {lag:,} falls by {-rates.lately:,.1f} a second{when}.",
        evidence={
            "topic": topic.name,
            "lag": lag,
            "velocity": round(rates.lately, 3),
            "time_to_close_seconds": seconds,
        },
        steps=(case.lag_step(topic.name),),
    )


def _overdue(case: Case, topic: TopicLag, partition: PartitionLag) -> bool:
    """Not yet stuck, but not known to be moving either."""
    waited, watched = partition.waited(case.now), case.now - topic.times[0]
    return waited >= watched or waited > max(USUAL_COMMIT_GAP, topic.commit_gap)


def _undecided(case: Case, topic: TopicLag, behind: Sequence[PartitionLag]) -> Finding:
    lag, patience = sum(known_lags(behind)), case.patience(topic)
    seconds = max((p.time_lag(case.now) or 0 for p in behind), default=0)
    oldest = f" The oldest unread record is about {duration_text(seconds)} old." if seconds else ""
    return Finding(
        severity=Severity.INFO,
        cause="needs_history",
        title=f"Behind by {lag:,} on {topic.name}, and it is too early to say why",
        detail=f"Rates need more history ({figures.MIN_SAMPLES} readings in which commits move), "
        f"and a partition is stuck only after {duration_text(patience)} without a commit. Each "
        f"call to diagnose is a reading, so ask again shortly.{oldest}",
        evidence={"topic": topic.name, "lag": lag, "readings": len(topic.times)},
        steps=(case.lag_step(topic.name),),
    )


def _uneven(case: Case, topic: TopicLag, partitions: Sequence[PartitionLag]) -> Iterator[Finding]:
    laggiest = topic.hot_by_lag
    for partition in partitions:
        if partition.partition in laggiest and _notably_behind(case, topic, partition):
            yield Finding(
                severity=Severity.INFO,
                cause="uneven_lag",
                title=f"Uneven lag: {place(partition)} is furthest behind",
                detail=f"{_outlier_text(topic, partition)} It gets no more traffic than the "
                "others, so look at the consumer that reads it.",
                evidence=_outlier_evidence(topic, partition),
                steps=(case.describe_step,),
            )

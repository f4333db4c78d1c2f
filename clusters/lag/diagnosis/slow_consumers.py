"""Partitions that move, but perhaps not fast enough."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from clusters.lag import stats
from clusters.lag.diagnosis.facts import MIN_STUCK_SECONDS, GroupFacts
from clusters.lag.diagnosis.findings import LISTED, Finding, Severity, ToolCall, batch_call
from clusters.lag.diagnosis.stuck_partitions import is_held, is_stuck
from clusters.lag.diagnosis.throughput import USUAL_COMMIT_GAP, Throughput, throughput
from clusters.lag.observations import ObservedPartition, ObservedTopic
from clusters.lag.positions import known_lags
from clusters.wording import counted, duration_text

# A smaller lag is not worth a finding unless it grows.
NOTABLE_LAG = 100
# Consumers that would need more than this many times the partitions are faulty, not too few.
_MAX_PARTITION_FACTOR = 20


def hot_partitions(facts: GroupFacts, topic: ObservedTopic) -> list[ObservedPartition]:
    """Those that get far more than their share of the traffic, and are behind because of it."""
    busiest, outliers = stats.outliers(_traffic(topic)), topic.hot_by_lag
    return [
        partition
        for partition in _unblocked(facts, topic)
        if partition.partition in busiest
        and (
            _throughput(facts, topic, [partition]).status == "falling_behind"
            or (partition.partition in outliers and _notably_behind(facts, topic, partition))
        )
    ]


def slow_consumers(facts: GroupFacts) -> Iterator[Finding]:
    for topic in facts.topics:
        hot = hot_partitions(facts, topic)
        yield from (_hot(facts, topic, partition) for partition in hot)
        if not facts.running:
            continue
        unblocked = _unblocked(facts, topic)
        rest = [partition for partition in unblocked if partition not in hot]
        moving = [partition for partition in rest if not _halted(facts, topic, partition)]
        behind = [p for p in moving if _throughput(facts, topic, [p]).status == "falling_behind"]
        status, lag = _throughput(facts, topic, moving).status, sum(known_lags(moving))
        if behind or status == "falling_behind":
            yield _too_slow(facts, topic, moving, behind or moving, Severity.WARNING)
            continue
        if status == "steady_lag" and lag > NOTABLE_LAG:
            yield _too_slow(facts, topic, moving, moving, Severity.INFO)
        overall = _throughput(facts, topic, unblocked)
        if overall.status == "catching_up" and sum(known_lags(unblocked)) > NOTABLE_LAG:
            yield _catching_up(facts, topic, sum(known_lags(unblocked)), overall)
        elif unclear := [
            p for p in rest if p.behind and (status == "unknown" or _overdue(facts, topic, p))
        ]:
            yield _needs_history(facts, topic, unclear)
        yield from _uneven(facts, topic, rest)


def _unblocked(facts: GroupFacts, topic: ObservedTopic) -> list[ObservedPartition]:
    """The partitions whose lag has no more direct cause."""
    return [
        partition
        for partition in topic.partitions
        if not (is_held(facts, partition) or is_stuck(facts, topic, partition) or partition.error)
    ]


def _halted(facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition) -> bool:
    """It may yet prove stuck, so its growing lag says nothing of the consumers' speed."""
    return partition.waited(facts.now) > 2 * max(USUAL_COMMIT_GAP, topic.commit_gap)


def _throughput(
    facts: GroupFacts, topic: ObservedTopic, partitions: Sequence[ObservedPartition]
) -> Throughput:
    return throughput(topic, partitions, facts.stuck_after(topic))


def _notably_behind(facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition) -> bool:
    keeping_up = _throughput(facts, topic, [partition]).status == "keeping_up"
    return partition.behind and (partition.lag or 0) >= NOTABLE_LAG and not keeping_up


def _traffic(topic: ObservedTopic) -> dict[int, float]:
    """Produce rates; or, until there are any, what each partition holds."""
    rates = topic.produce_rates
    if sum(rates.values()) > 0:
        return rates
    return {p.partition: (p.end or 0) - (p.start or 0) for p in topic.partitions if not p.error}


def _outlier_evidence(topic: ObservedTopic, partition: ObservedPartition) -> dict[str, Any]:
    evidence = {**partition.address_fields, "lag": partition.lag, **partition.owner_fields}
    if outlier := topic.hot_by_lag.get(partition.partition):
        evidence |= {"mean_lag": round(outlier.mean, 1), "z_score": round(outlier.z_score, 2)}
    return evidence


def _outlier_text(topic: ObservedTopic, partition: ObservedPartition) -> str:
    if not (outlier := topic.hot_by_lag.get(partition.partition)):
        return f"Its lag is {partition.lag:,}."
    return (
        f"Its lag is {partition.lag:,} against a mean of {outlier.mean:,.0f} "
        f"(z-score {outlier.z_score:.1f})."
    )


def _hot(facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition) -> Finding:
    traffic = _traffic(topic)
    share = traffic[partition.partition] / sum(traffic.values())
    own = _throughput(facts, topic, [partition])
    fresh = (partition.time_lag(facts.now) or math.inf) < MIN_STUCK_SECONDS
    keeping_up = (
        facts.running and own.status != "falling_behind" and (own.status == "catching_up" or fresh)
    )
    evidence = _outlier_evidence(topic, partition) | {
        "traffic_share": round(share, 3),
        "even_share": round(1 / len(traffic), 3),
        "traffic_measured_by": "produce_rate" if traffic == topic.produce_rates else "log_size",
    }
    advice = "Its keys could not be sampled."
    if dominant := facts.dominant_keys.get(partition.address):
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
    sample = batch_call("sample_messages", topic=topic.name, partitions=[partition.partition])
    return Finding(
        severity=Severity.INFO if keeping_up else Severity.WARNING,
        cause="hot_partition",
        title=f"Hot partition: {partition.label} gets {share:.0%} of the traffic",
        detail=f"{_outlier_text(topic, partition)} {advice}",
        evidence=evidence,
        next_calls=(sample, facts.lag_call(topic.name)),
    )


def _too_slow(
    facts: GroupFacts,
    topic: ObservedTopic,
    measured: Sequence[ObservedPartition],
    slow: Sequence[ObservedPartition],
    severity: Severity,
) -> Finding:
    rates, count = _throughput(facts, topic, measured), len(topic.partitions)
    owners = {p.owner for p in topic.partitions if p.owner}
    slow_owners = {p.owner for p in slow if p.owner}
    # Only a consumer that is behind runs at its full rate.
    each = _throughput(facts, topic, slow).consume / max(1, len(slow_owners))
    needed = max(math.ceil(rates.produce / each), len(owners) + 1) if each > 0 and owners else None
    next_calls: tuple[ToolCall, ...] = (facts.lag_call(topic.name), facts.describe_call)
    if needed is None:
        remedy, advice = None, "Speed the consumers up, or run more: up to one for each partition."
    elif slow_owners < owners and len(slow_owners) * 2 <= len(owners):
        names = ", ".join(sorted({owner.client_id for owner in slow_owners})[:LISTED])
        remedy = "faster_consumers"
        advice = f"The other members keep up, so look at {names} before scaling."
        next_calls = next_calls[::-1]
    elif needed <= count or facts.group.shared:
        remedy = "more_consumers"
        advice = f"More consumers would help: about {needed} in all."
    elif needed > _MAX_PARTITION_FACTOR * count:
        remedy = "faster_consumers"
        advice = (
            f"It would take about {needed:,} consumers and as many partitions, which cannot be "
            "taken away again. Find out what the consumers wait for before scaling."
        )
        next_calls = next_calls[::-1]
    else:
        remedy = "more_partitions"
        advice = (
            f"It would take about {needed} consumers, and a partition feeds only one: "
            "add partitions and consumers, or make the consumers faster."
        )
        if len(owners) >= count:
            next_calls = (
                batch_call("add_partitions", topic=topic.name, partitions=needed),
                *next_calls,
            )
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
        next_calls=next_calls,
    )


def _catching_up(facts: GroupFacts, topic: ObservedTopic, lag: int, rates: Throughput) -> Finding:
    seconds = stats.time_to_close(lag, rates.recent_velocity)
    when = "" if seconds is None else f", and will be gone in about {duration_text(seconds)}"
    return Finding(
        severity=Severity.INFO,
        cause="catching_up",
        title=f"Catching up on {topic.name}",
        detail=f"The lag of {lag:,} falls by {-rates.recent_velocity:,.1f} a second{when}.",
        evidence={
            "topic": topic.name,
            "lag": lag,
            "velocity": round(rates.recent_velocity, 3),
            "time_to_close_seconds": seconds,
        },
        next_calls=(facts.lag_call(topic.name),),
    )


def _overdue(facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition) -> bool:
    """Not yet stuck, but not known to be moving either."""
    waited, watched = partition.waited(facts.now), facts.now - topic.times[0]
    return waited >= watched or waited > max(USUAL_COMMIT_GAP, topic.commit_gap)


def _needs_history(
    facts: GroupFacts, topic: ObservedTopic, behind: Sequence[ObservedPartition]
) -> Finding:
    lag, stuck_after = sum(known_lags(behind)), facts.stuck_after(topic)
    seconds = max((p.time_lag(facts.now) or 0 for p in behind), default=0)
    oldest = f" The oldest unread record is about {duration_text(seconds)} old." if seconds else ""
    return Finding(
        severity=Severity.INFO,
        cause="needs_history",
        title=f"Behind by {lag:,} on {topic.name}, and it is too early to say why",
        detail=f"Rates need more history ({stats.MIN_SAMPLES} readings in which commits move), "
        f"and a partition is stuck only after {duration_text(stuck_after)} without a commit. Each "
        f"call to diagnose is a reading, so ask again shortly.{oldest}",
        evidence={"topic": topic.name, "lag": lag, "readings": len(topic.times)},
        next_calls=(facts.lag_call(topic.name),),
    )


def _uneven(
    facts: GroupFacts, topic: ObservedTopic, partitions: Sequence[ObservedPartition]
) -> Iterator[Finding]:
    outliers = topic.hot_by_lag
    for partition in partitions:
        if partition.partition in outliers and _notably_behind(facts, topic, partition):
            yield Finding(
                severity=Severity.INFO,
                cause="uneven_lag",
                title=f"Uneven lag: {partition.label} is furthest behind",
                detail=f"{_outlier_text(topic, partition)} It gets no more traffic than the "
                "others, so look at the consumer that reads it.",
                evidence=_outlier_evidence(topic, partition),
            )

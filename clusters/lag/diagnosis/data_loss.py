"""Risks to the records themselves: deletion before they are read, and missing replicas."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from clusters.lag.diagnosis.facts import GroupFacts
from clusters.lag.diagnosis.findings import Finding, Severity, ToolCall, batch_call, evidence_list
from clusters.lag.diagnosis.throughput import throughput
from clusters.lag.observations import ObservedPartition, ObservedTopic, Retention
from clusters.wording import counted, duration_text

_RISKY_PERCENT = 80
# A young topic is all unread at once, and is no emergency while more than this is left.
_URGENT_SECONDS = 24 * 3600


class _Risk(NamedTuple):
    severity: Severity
    seconds_left: float | None
    partition: ObservedPartition


def data_lost(facts: GroupFacts) -> Iterator[Finding]:
    for topic in facts.topics:
        if not (hit := [partition for partition in topic.partitions if partition.lost]):
            continue
        lost = sum(partition.lost for partition in hit)
        partitions = [
            {
                **partition.address_fields,
                "committed_offset": partition.committed,
                "log_start_offset": partition.start,
                "lost": partition.lost,
                "readable": len(partition.unread),
            }
            for partition in hit
        ]
        yield Finding(
            severity=Severity.CRITICAL,
            cause="data_lost",
            title=f"Data lost: {counted(lost, 'record')} of {topic.name} deleted before being read",
            detail=f"On {counted(len(hit), 'partition')} the commit lies before the log's start. "
            "Only their source or a backup can bring those records back. auto.offset.reset "
            "decides where the group resumes: with latest it also skips the "
            f"{sum(len(partition.unread) for partition in hit):,} that are still readable."
            + (" One offset a partition may be only a transaction marker." * (lost == len(hit))),
            evidence={
                "topic": topic.name,
                "records_lost": lost,
                **evidence_list("partitions", partitions),
            },
            next_calls=(batch_call("describe_topic", topic=topic.name), facts.describe_call),
        )


def retention_risk(facts: GroupFacts) -> Iterator[Finding]:
    for topic in facts.topics:
        if not topic.retention:
            continue
        risks = [
            risk
            for partition in topic.partitions
            if partition.behind and not partition.lost
            if (risk := _risk(facts, topic, partition, topic.retention))
        ]
        if risks:
            worst = max(risks, key=lambda risk: (risk.severity, -(risk.seconds_left or 0)))
            yield _retention_finding(facts, topic, topic.retention, worst, len(risks))


def replication(facts: GroupFacts) -> Iterator[Finding]:
    short = [p for _, p in facts.partitions if p.missing_replicas or p.offline]
    if not short:
        return
    offline = sum(partition.offline for partition in short)
    absences = Counter(broker for partition in short for broker in partition.missing_replicas)
    shared = sorted(broker for broker, count in absences.items() if count == len(short))
    suspects = ", ".join(map(str, shared or sorted(absences)))
    partitions = [
        {**p.address_fields, "missing_replicas": list(p.missing_replicas), "offline": p.offline}
        for p in sorted(short, key=lambda partition: not partition.offline)
    ]
    yield Finding(
        severity=Severity.CRITICAL if offline else Severity.WARNING,
        cause="replication",
        title=f"{counted(offline, 'partition')} offline, with no replica in sync"
        if offline
        else f"{counted(len(short), 'partition')} under-replicated",
        detail=f"{'All of them lack' if shared else 'Between them they lack'} broker {suspects}. "
        "Nothing can be read without a leader, and consumers see a record only once enough "
        "replicas have it. This is the cluster's fault, not the group's.",
        evidence={"shared_brokers": shared, **evidence_list("partitions", partitions)},
        next_calls=(
            ToolCall("cluster_health", {}),
            batch_call("describe_topic", topic=short[0].topic),
        ),
    )


def _risk(
    facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition, policy: Retention
) -> _Risk | None:
    if policy.ms is None and policy.bytes is None and not policy.error:
        return None
    rates = throughput(topic, [partition], facts.stuck_after(topic))
    if rates.status in ("keeping_up", "catching_up") and facts.running:
        return None
    percent, age = partition.retention_percent or 0, partition.time_lag(facts.now)
    deadlines, aged = [], False
    if policy.ms is not None and age is not None:
        deadlines.append(policy.ms / 1000 - age)
        aged = 100 * age >= _RISKY_PERCENT * policy.ms / 1000
    if policy.bytes is not None and partition.start and rates.produce > rates.consume:
        # A log that has reached its size drops records as fast as it gains them.
        headroom = partition.unread.start - partition.start
        deadlines.append(headroom / (rates.produce - rates.consume))
    if percent < _RISKY_PERCENT and not aged:
        return None
    left = max(0.0, min(deadlines)) if deadlines else None
    urgent = left is not None and (aged or left <= _URGENT_SECONDS)
    # A group that may be replaying looks the same until it is seen to stop or fall behind.
    waiting_as_usual = partition.waited(facts.now) < facts.stuck_after(topic)
    undecided = rates.status == "unknown" or (rates.status == "not_moving" and waiting_as_usual)
    if not urgent or (facts.running and undecided):
        notable = urgent or percent >= 100 or policy.error
        return _Risk(Severity.INFO, left, partition) if notable else None
    return _Risk(
        Severity.CRITICAL if percent >= 100 or not left else Severity.WARNING, left, partition
    )


def _retention_finding(
    facts: GroupFacts, topic: ObservedTopic, policy: Retention, risk: _Risk, at_risk: int
) -> Finding:
    severity, left, partition = risk
    percent = partition.retention_percent or 0
    if left is None:
        when = f"When retention will reach them is not known. {policy.error}".strip()
    elif left:
        when = f"Retention may begin to delete them in {duration_text(left)}."
    else:
        when = "They are past retention, and go as soon as their segment does."
    next_calls: tuple[ToolCall, ...] = (
        batch_call("describe_topic", topic=topic.name),
        facts.describe_call,
    )
    if severity > Severity.INFO:
        when += " Lengthen the retention to buy time, then get the group moving."
        age_ms = int(1000 * (partition.time_lag(facts.now) or 0))
        longer = {"retention.bytes": str(2 * policy.bytes)} if policy.bytes else {}
        if policy.ms is not None:
            longer["retention.ms"] = str(max(policy.ms, age_ms) + 2000 * _URGENT_SECONDS)
        next_calls = (batch_call("alter_topic_config", topic=topic.name, set=longer), *next_calls)
    return Finding(
        severity=severity,
        cause="retention_risk",
        title=f"Retention risk: {percent:.0f}% of {partition.label} is unread",
        detail=f"Nothing is lost yet, of {counted(len(partition.unread), 'unread record')}. "
        + when,
        evidence={
            **partition.address_fields,
            "percent": round(percent, 2),
            "time_left_seconds": None if left is None else int(left),
            "retention_ms": policy.ms,
            "retention_bytes": policy.bytes,
            "partitions_at_risk": at_risk,
        },
        next_calls=next_calls,
    )

"""Risks to the records themselves: deletion before they are read, and missing replicas."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from clusters.lag.diagnosis.case import Case
from clusters.lag.diagnosis.findings import (
    Finding,
    Severity,
    Step,
    address,
    batch_step,
    evidence_list,
    place,
)
from clusters.lag.diagnosis.pace import pace
from clusters.lag.observations import PartitionLag, Retention, TopicLag
from clusters.wording import counted, duration_text

_RISKY_PERCENT = 80
# A young topic is all unread at once, and is no emergency while more than this is left.
_URGENT_SECONDS = 24 * 3600


class _Risk(NamedTuple):
    severity: Severity
    seconds_left: float | None
    partition: PartitionLag


def data_lost(case: Case) -> Iterator[Finding]:
    for topic in case.topics:
        if not (hit := [partition for partition in topic.partitions if partition.lost]):
            continue
        lost = sum(partition.lost for partition in hit)
        partitions = [
            {
                **address(partition),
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
            steps=(batch_step("describe_topic", topic=topic.name), case.describe_step),
        )


def retention_risk(case: Case) -> Iterator[Finding]:
    for topic in case.topics:
        if not topic.retention:
            continue
        risks = [
            risk
            for partition in topic.partitions
            if partition.behind and not partition.lost
            if (risk := _risk(case, topic, partition, topic.retention))
        ]
        if risks:
            worst = max(risks, key=lambda risk: (risk.severity, -(risk.seconds_left or 0)))
            yield _retention_finding(case, topic, topic.retention, worst, len(risks))


def replication(case: Case) -> Iterator[Finding]:
    short = [p for _, p in case.partitions if p.missing_replicas or p.offline]
    if not short:
        return
    offline = sum(partition.offline for partition in short)
    absences = Counter(broker for partition in short for broker in partition.missing_replicas)
    shared = sorted(broker for broker, count in absences.items() if count == len(short))
    suspects = ", ".join(map(str, shared or sorted(absences)))
    partitions = [
        {**address(p), "missing_replicas": list(p.missing_replicas), "offline": p.offline}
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
        steps=(Step("cluster_health", {}), batch_step("describe_topic", topic=short[0].topic)),
    )


def _risk(case: Case, topic: TopicLag, partition: PartitionLag, policy: Retention) -> _Risk | None:
    if policy.ms is None and policy.bytes is None and not policy.error:
        return None
    rates = pace(topic, [partition], case.patience(topic))
    if rates.verdict in ("keeping_up", "catching_up") and case.running:
        return None
    percent, age = partition.retention_percent or 0, partition.time_lag(case.now)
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
    # A group that may be replaying looks the same until it is seen to stand still or lose ground.
    waiting_as_usual = partition.waited(case.now) < case.patience(topic)
    undecided = rates.verdict == "unknown" or (rates.verdict == "not_moving" and waiting_as_usual)
    if not urgent or (case.running and undecided):
        notable = urgent or percent >= 100 or policy.error
        return _Risk(Severity.INFO, left, partition) if notable else None
    return _Risk(
        Severity.CRITICAL if percent >= 100 or not left else Severity.WARNING, left, partition
    )


def _retention_finding(
    case: Case, topic: TopicLag, policy: Retention, risk: _Risk, at_risk: int
) -> Finding:
    severity, left, partition = risk
    percent = partition.retention_percent or 0
    if left is None:
        when = f"When retention will reach them is not known. {policy.error}".strip()
    elif left:
        when = f"Retention may begin to delete them in {duration_text(left)}."
    else:
        when = "They are past retention, and go as soon as their segment does."
    steps: tuple[Step, ...] = (batch_step("describe_topic", topic=topic.name), case.describe_step)
    if severity > Severity.INFO:
        when += " Lengthen the retention to buy time, then get the group moving."
        age_ms = int(1000 * (partition.time_lag(case.now) or 0))
        longer = {"retention.bytes": str(2 * policy.bytes)} if policy.bytes else {}
        if policy.ms is not None:
            longer["retention.ms"] = str(max(policy.ms, age_ms) + 2000 * _URGENT_SECONDS)
        steps = (batch_step("alter_topic_config", topic=topic.name, set=longer), *steps)
    return Finding(
        severity=severity,
        cause="retention_risk",
        title=f"Retention risk: {percent:.0f}% of {place(partition)} is unread",
        detail=f"Nothing is lost yet, of {counted(len(partition.unread), 'unread record')}. "
        + when,
        evidence={
            **address(partition),
            "percent": round(percent, 2),
            "time_left_seconds": None if left is None else int(left),
            "retention_ms": policy.ms,
            "retention_bytes": policy.bytes,
            "partitions_at_risk": at_risk,
        },
        steps=steps,
    )

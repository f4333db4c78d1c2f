"""Commits that make a lag figure misleading: missing, past the end, rewound or left over."""

from collections.abc import Iterator

from clusters.lag.diagnosis.facts import GroupFacts
from clusters.lag.diagnosis.findings import Finding, Severity, ToolCall, evidence_list, time_text
from clusters.lag.diagnosis.stuck_partitions import is_held, is_stuck
from clusters.wording import counted


def unreadable(facts: GroupFacts) -> Iterator[Finding]:
    failed = [p for p in facts.group.partitions if p.error and not p.orphaned]
    if failed:
        yield Finding(
            severity=Severity.WARNING,
            cause="incomplete",
            title=f"Partial answer: {counted(len(failed), 'partition')} could not be read",
            detail=f"Their lag is unknown, and left out of the totals. {failed[0].error}",
            evidence=evidence_list(
                "partitions", [{**p.address_fields, "error": p.error} for p in failed]
            ),
            next_calls=(ToolCall("cluster_health", {}), facts.describe_call),
        )


def commit_past_end(facts: GroupFacts) -> Iterator[Finding]:
    ahead = [
        {**p.address_fields, "committed_offset": p.committed, "log_end_offset": p.end}
        for _, p in facts.partitions
        if p.past_end
    ]
    if ahead:
        yield Finding(
            severity=Severity.WARNING,
            cause="commit_past_end",
            title=f"The commit is past the log's end on {counted(len(ahead), 'partition')}",
            detail="Lag reads 0 there, but the log was truncated, the topic was made again, or a "
            "reset went too far. New records up to the commit may be skipped.",
            evidence=evidence_list("partitions", ahead),
        )


def no_commit(facts: GroupFacts) -> Iterator[Finding]:
    uncommitted = [
        (topic, p)
        for topic, p in facts.partitions
        if p.backlog and not (p.only_markers or is_held(facts, p) or is_stuck(facts, topic, p))
    ]
    if not uncommitted:
        return
    backlog = sum(p.backlog or 0 for _, p in uncommitted)
    # Records keep coming, the group commits on the topic's other partitions, and not on this one.
    ignored = facts.running and any(
        p.waited(facts.now) >= facts.stuck_after(topic) and p.ends[0] < p.ends[-1] and topic.lags
        for topic, p in uncommitted
    )
    yield Finding(
        severity=Severity.WARNING if ignored else Severity.INFO,
        cause="no_commit",
        title=f"No commit on {counted(len(uncommitted), 'partition')}, so the lag there is unknown",
        detail=f"The totals leave out a backlog of {backlog:,}. "
        "The partitions may be new, the commits may have expired, or the consumer may "
        "never have got past the first record. auto.offset.reset decides where it starts.",
        evidence=evidence_list(
            "partitions",
            [{**p.address_fields, "backlog": p.backlog, **p.owner_fields} for _, p in uncommitted],
        ),
    )


def rewinds(facts: GroupFacts) -> Iterator[Finding]:
    moved = [
        {**p.address_fields, "from": rewind.before, "to": rewind.after, "at": time_text(rewind.at)}
        for _, p in facts.partitions
        if (rewind := p.recent_rewind(facts.now))
    ]
    if moved:
        yield Finding(
            severity=Severity.INFO,
            cause="rewind",
            title=f"Rewind: the commit moved back on {counted(len(moved), 'partition')}",
            detail="The group reads those records again, so the lag that followed is a replay. "
            "Velocity is measured from the rewind on.",
            evidence=evidence_list("partitions", moved),
        )


def leftover_commits(facts: GroupFacts) -> Iterator[Finding]:
    for topic in facts.group.topics:
        orphaned = [p for p in topic.partitions if p.orphaned and p.committed is not None]
        if orphaned or (topic.leftover and topic.lag):
            reason = (
                "The topic or those partitions no longer exist, so the commits are orphaned."
                if orphaned
                else f"No member subscribes to it, so its lag of {topic.lag:,} is not a backlog."
            )
            yield Finding(
                severity=Severity.INFO,
                cause="leftover_commits",
                title=f"Leftover commits on {topic.name}",
                detail=f"{reason} Kafka expires such commits in time.",
                evidence={"topic": topic.name, "lag": topic.lag, "orphaned": bool(orphaned)},
            )

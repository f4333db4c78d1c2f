"""Runs every check, and orders what they find."""

from collections import Counter
from dataclasses import dataclass, replace

from clusters.lag.diagnosis import commits, data_loss, membership, slow_consumers, stuck_partitions
from clusters.lag.diagnosis.facts import GroupFacts
from clusters.lag.diagnosis.findings import Finding, Severity, ToolCall, time_text
from clusters.lag.observations import ObservedGroup
from clusters.lag.positions import HIDDEN_TOPICS
from clusters.wording import counted

FINDINGS_PER_CAUSE = 5

# Among findings of one severity, a cause comes before its effects.
_CHECKS = (
    data_loss.data_lost,
    data_loss.replication,
    stuck_partitions.stuck_partitions,
    stuck_partitions.open_transactions,
    membership.no_consumers,
    membership.missing_topics,
    membership.rebalancing,
    slow_consumers.slow_consumers,
    data_loss.retention_risk,
    commits.commit_past_end,
    commits.unreadable,
    commits.no_commit,
    commits.rewinds,
    commits.leftover_commits,
)


@dataclass(frozen=True)
class DiagnosisReport:
    group: ObservedGroup
    # Worst first, and never empty.
    findings: list[Finding]
    notes: list[str]


def run_checks(facts: GroupFacts) -> DiagnosisReport:
    group = facts.group
    found = [_out_of_date(facts)] if group.error else []
    if group.consumes and (group.topics or not group.error):
        found += [finding for check in _CHECKS for finding in check(facts)]
    found.sort(key=lambda finding: -finding.severity)
    seen: Counter[str] = Counter()
    shown = []
    for finding in found:
        seen[finding.cause] += 1
        if seen[finding.cause] <= FINDINGS_PER_CAUSE:
            shown.append(replace(finding, next_calls=finding.next_calls or (facts.describe_call,)))
    cut = [
        f"Only {FINDINGS_PER_CAUSE} of {count} {cause} findings are shown. "
        "get_consumer_group_lag has every partition."
        for cause, count in seen.items()
        if count > FINDINGS_PER_CAUSE
    ]
    notes = cut + _notes(facts, shown)
    if group.hidden_topics:
        return DiagnosisReport(group, shown or [_nothing_in_scope(facts)], [HIDDEN_TOPICS, *notes])
    return DiagnosisReport(group, shown or [_healthy(facts)], notes)


def _out_of_date(facts: GroupFacts) -> Finding:
    group = facts.group
    old = f"The other findings are from {time_text(group.observed_at)}. " if group.topics else ""
    return Finding(
        severity=Severity.WARNING,
        cause="incomplete",
        title="The group could not be read" + (", so this answer is stale" if old else ""),
        detail=old + group.error,
        evidence={"error": group.error},
        next_calls=(ToolCall("cluster_health", {}), facts.describe_call),
    )


def _nothing_in_scope(facts: GroupFacts) -> Finding:
    """The group may be failing on a hidden topic, so it is not called healthy."""
    group = facts.group
    return Finding(
        severity=Severity.INFO,
        cause="incomplete",
        title="No problem found on the topics in scope"
        if group.topics
        else "None of the group's topics is in scope",
        detail="Its other topics were not checked, so it may have a problem there.",
        evidence={"state": group.state, "lag": group.lag},
        next_calls=(facts.describe_call,),
    )


def _healthy(facts: GroupFacts) -> Finding:
    group = facts.group
    if not group.consumes:
        title = "Not a consumer group"
        detail = f"A {group.protocol_type!r} group only divides work, so it has no lag."
    else:
        title = "No problem found"
        running = (
            "It keeps committing without members, as with manually assigned partitions"
            if facts.self_assigned
            else f"It is {group.state}"
            + ("" if group.members is None else f" with {counted(group.members, 'member')}")
        )
        behind = any(partition.behind for _, partition in facts.partitions)
        progress = "is keeping up" if behind else "is caught up"
        detail = f"{running}, and {'has no commit yet' if group.lag is None else progress}."
    return Finding(
        severity=Severity.OK,
        cause="healthy",
        title=title,
        detail=detail,
        evidence={"state": group.state, "members": group.members, "lag": group.lag},
    )


def _notes(facts: GroupFacts, findings: list[Finding]) -> list[str]:
    """Why a raw figure may look worse than it is."""
    notes = []
    has_warning = any(finding.severity > Severity.INFO for finding in findings)
    for topic in facts.topics:
        if not topic.lag:
            continue
        if markers := sum(p.lag or 0 for p in topic.partitions if p.only_markers):
            notes.append(
                f"On {topic.name}, {markers:,} of the lag is transaction markers or aborted "
                "records, which no consumer is given."
            )
        if topic.retention and topic.retention.compacted:
            notes.append(f"{topic.name} is compacted, so its lag is an upper bound.")
        if has_warning or markers == topic.lag:
            continue
        if 0 in topic.lags:
            notes.append(
                f"The lag on {topic.name} touched 0 within the last {len(topic.lags)} readings."
            )
        elif topic.change.trend == "stable":
            notes.append(f"The lag on {topic.name} is steady.")
        elif topic.change.trend == "growing":
            notes.append(
                f"The lag on {topic.name} is growing, but so far by no more than one commit clears."
            )
    return notes[: 2 * FINDINGS_PER_CAUSE]

"""Findings about a group's members: none, subscribed to missing topics, or rebalancing."""

from collections.abc import Iterator

from clusters.lag.diagnosis.facts import GroupFacts
from clusters.lag.diagnosis.findings import Finding, Severity, ToolCall, evidence_list, time_text
from clusters.lag.observations import REBALANCING, RECENT_SECONDS, ObservedGroup
from clusters.lag.positions import NO_PARTITIONS
from clusters.wording import counted, duration_text

_FREQUENT_CHANGES = 3


def no_consumers(facts: GroupFacts) -> Iterator[Finding]:
    if facts.running:
        return
    group = facts.group
    exact = group.state_since_exact and not group.memberless_commits
    since = max([group.state_since, *group.memberless_commits])
    age = max((p.time_lag(facts.now) or 0 for _, p in facts.partitions), default=0)
    broken = [
        {**at._asdict(), "offset": found.offset}
        for at, found in facts.inspections.items()
        if found.fails_to_decode and not found.passed_another
    ]
    ago = duration_text(facts.now - since)
    detail = [
        f"The last one left at about {time_text(since)}, {ago} ago."
        if exact
        else f"It has had none since at least {time_text(since)}, {ago} ago.",
        _lag_text(group),
        f"The oldest unread record is about {duration_text(age)} old." if age else "",
        f"The record at offset {broken[0]['offset']} of partition {broken[0]['partition']} of "
        f"{broken[0]['topic']} does not decode, and may be what stopped it."
        if broken
        else "",
        "Find out from the application's log why it stopped, and start it.",
        "Flink and Spark commit without joining, as this group does, but its commits have not "
        "been seen to keep coming."
        if not group.protocol_type
        else "",
    ]
    yield Finding(
        severity=Severity.WARNING,
        cause="no_consumers",
        title="No consumers: the group is empty",
        detail=" ".join(filter(None, detail)),
        evidence={
            "since": time_text(since),
            "since_is_exact": exact,
            "empty_seconds": round(facts.now - since),
            "lag": group.lag,
            "backlog": group.backlog if group.topics else None,
            **(evidence_list("undecodable_records", broken) if broken else {}),
            "oldest_unread_seconds": round(age) if age else None,
        },
    )


def missing_topics(facts: GroupFacts) -> Iterator[Finding]:
    group = facts.group
    halted = group.state == "not_ready"
    if not (group.missing_topics or halted):
        return
    title = (
        f"The group subscribes to {counted(len(group.missing_topics), 'missing topic')}"
        if group.missing_topics
        else "The group's topics are missing or do not fit its topology"
        if group.hidden_topics
        else "The group's topics do not fit its topology"
    )
    detail = "A name may be misspelt, or the topic deleted or not yet created."
    if halted:
        detail = (
            "A streams group gets no tasks until all its topics exist, and those that it joins "
            "have equal partition counts. That is normal for a moment after its first start."
        )
    reads_others = any(p.owner and not p.orphaned for _, p in facts.partitions)
    yield Finding(
        severity=Severity.INFO if reads_others else Severity.WARNING,
        cause="missing_topic",
        title=title,
        detail=detail,
        evidence={"state": group.state, **evidence_list("missing_topics", group.missing_topics)},
        next_calls=(ToolCall("list_topics", {}), facts.describe_call),
    )


def rebalancing(facts: GroupFacts) -> Iterator[Finding]:
    group, recently = facts.group, facts.now - RECENT_SECONDS
    transitions = [change for change in group.transitions if change.at >= recently]
    member_changes = sum(at >= recently for at in group.member_changes)
    # One rebalance, if watched closely, passes through three states.
    transient = (*REBALANCING, "not_ready")
    rebalances = member_changes + sum(change.before not in transient for change in transitions)
    lasted = facts.now - group.state_since
    advice = (
        "Partitions are not read while they are reassigned. Look for consumers that crash, are "
        "redeployed, or take longer than max.poll.interval.ms over a batch."
    )
    severity, title = Severity.INFO, "The group is rebalancing"
    if len(transitions) + member_changes >= _FREQUENT_CHANGES and rebalances > 1:
        severity, title = Severity.WARNING, "The group keeps rebalancing"
        lead = (
            f"In the last {RECENT_SECONDS // 60} minutes it had at least "
            f"{counted(len(transitions), 'state change')}, and its members were replaced between "
            f"readings {counted(member_changes, 'time')}."
        )
    elif facts.rebalancing and lasted >= facts.stuck_after():
        severity, title = Severity.WARNING, "The group's rebalance does not finish"
        lead = f"It has been {group.state} for {duration_text(lasted)}."
    elif facts.rebalancing:
        lead = f"It is {group.state}, which is normal for a moment."
    elif group.state == "unknown":
        title, lead = "The group's state is unknown", "Kafka reports no settled state for it."
    else:
        return
    yield Finding(
        severity=severity,
        cause="rebalancing",
        title=title,
        detail=f"{lead} {advice}",
        evidence={
            "state": group.state,
            "members": group.members,
            "transitions": [
                {"from": before, "to": after, "at": time_text(at)}
                for at, before, after in transitions
            ],
            "membership_changes": member_changes,
        },
    )


def _lag_text(group: ObservedGroup) -> str:
    if not group.topics and not group.hidden_topics:
        return NO_PARTITIONS
    lag = "Its lag on the topics in scope" if group.hidden_topics else "Its lag"
    text = f"{lag} is unknown." if group.lag is None else f"{lag} is {group.lag:,}."
    if group.backlog:
        text += f" A backlog of {group.backlog:,} waits on partitions where it has no commit."
    return text

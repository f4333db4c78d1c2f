"""Whether anything is running, and whether it stays."""

from collections.abc import Iterator

from clusters.lag.diagnosis.case import Case
from clusters.lag.diagnosis.findings import Finding, Severity, Step, evidence_list, time_text
from clusters.lag.observations import REBALANCING, RECENT_SECONDS, GroupLag
from clusters.lag.positions import NO_PARTITIONS
from clusters.wording import counted, duration_text

_CHURN = 3


def no_consumers(case: Case) -> Iterator[Finding]:
    if not case.running:
        yield _empty(case)


def missing_topics(case: Case) -> Iterator[Finding]:
    group = case.group
    halted = group.state == "not_ready"
    if not (group.missing_topics or halted):
        return
    title = (
        f"The group subscribes to {counted(len(group.missing_topics), 'missing topic')}"
        if group.missing_topics
        else "The group's topics do not fit its topology"
    )
    detail = "A name may be misspelt, or the topic deleted or not yet created."
    if halted:
        detail = (
            "A streams group gets no tasks until all its topics exist, and those that it joins "
            "have equal partition counts. That is normal for a moment after its first start."
        )
    reads_others = any(p.owner and not p.orphaned for _, p in case.partitions)
    yield Finding(
        severity=Severity.INFO if reads_others else Severity.WARNING,
        cause="missing_topic",
        title=title,
        detail=detail,
        evidence={"state": group.state, **evidence_list("missing_topics", group.missing_topics)},
        steps=(Step("list_topics", {}), case.describe_step),
    )


def rebalancing(case: Case) -> Iterator[Finding]:
    group, recently = case.group, case.now - RECENT_SECONDS
    transitions = [change for change in group.transitions if change.at >= recently]
    reshuffles = sum(at >= recently for at in group.reshuffles)
    # One rebalance, if watched closely, passes through three states.
    passing = (*REBALANCING, "not_ready")
    upheavals = reshuffles + sum(change.before not in passing for change in transitions)
    lasted = case.now - group.state_since
    advice = (
        "Partitions are not read while they change hands. Look for consumers that crash, are "
        "redeployed, or take longer than max.poll.interval.ms over a batch."
    )
    severity, title = Severity.INFO, "The group is rebalancing"
    if len(transitions) + reshuffles >= _CHURN and upheavals > 1:
        severity, title = Severity.WARNING, "The group keeps rebalancing"
        lead = (
            f"In the last {RECENT_SECONDS // 60} minutes it had at least "
            f"{counted(len(transitions), 'state change')}, and its members were replaced between "
            f"readings {counted(reshuffles, 'time')}."
        )
    elif case.rebalancing and lasted >= case.patience():
        severity, title = Severity.WARNING, "The group's rebalance does not finish"
        lead = f"It has been {group.state} for {duration_text(lasted)}."
    elif case.rebalancing:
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
            "membership_changes": reshuffles,
        },
        steps=(case.describe_step,),
    )


def _empty(case: Case) -> Finding:
    group = case.group
    witnessed = group.change_witnessed and not group.solo_commits
    since = max([group.state_since, *group.solo_commits])
    age = max((p.time_lag(case.now) or 0 for _, p in case.partitions), default=0)
    broken = [
        {**at._asdict(), "offset": found.offset}
        for at, found in case.inspections.items()
        if found.fails_to_decode and not found.passed_another
    ]
    ago = duration_text(case.now - since)
    detail = [
        f"The last one left at about {time_text(since)}, {ago} ago."
        if witnessed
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
    return Finding(
        severity=Severity.WARNING,
        cause="no_consumers",
        title="No consumers: the group is empty",
        detail=" ".join(filter(None, detail)),
        evidence={
            "since": time_text(since),
            "since_is_exact": witnessed,
            "empty_seconds": round(case.now - since),
            "lag": group.lag,
            "backlog": group.backlog if group.topics else None,
            **(evidence_list("undecodable_records", broken) if broken else {}),
            "oldest_unread_seconds": round(age) if age else None,
        },
        steps=(case.describe_step,),
    )


def _lag_text(group: GroupLag) -> str:
    if not group.topics:
        return NO_PARTITIONS
    text = "Its lag is unknown." if group.lag is None else f"Its lag is {group.lag:,}."
    if group.backlog:
        text += f" A backlog of {group.backlog:,} waits on partitions where it has no commit."
    return text

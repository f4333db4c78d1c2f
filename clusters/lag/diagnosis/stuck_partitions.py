"""Partitions that do not move: held by a transaction, or stuck on a record."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from clusters.lag.diagnosis.facts import MIN_STUCK_SECONDS, GroupFacts
from clusters.lag.diagnosis.findings import Finding, Severity, batch_call, evidence_list
from clusters.lag.diagnosis.record_comparison import Inspection
from clusters.lag.observations import ObservedPartition, ObservedTopic
from clusters.lag.open_transactions import OpenProducer
from clusters.wording import counted, duration_text

_PERHAPS_A_MARKER = "The last offset could not be read, so it may be only a transaction marker."


def is_held(facts: GroupFacts, partition: ObservedPartition) -> bool:
    return partition.held_back and partition.address in facts.blocked


def is_waiting(partition: ObservedPartition) -> bool:
    """It has a record to read, as far as is known."""
    blocked = partition.held_back or partition.nothing_readable or partition.lost
    return bool(partition.unread) and not blocked


def is_stuck(facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition) -> bool:
    # A share group skips a record after its delivery limit.
    if not is_waiting(partition) or facts.group.shared:
        return False
    if _poisoned(facts, topic, partition):
        return True
    inspection, waited = facts.inspections.get(partition.address), partition.waited(facts.now)
    # A group that has just started is given time, unless it may be crashing on this very record.
    if not inspection or not inspection.suspicious:
        waited = min(waited, facts.running_for)
    elif inspection.preceded_by:
        waited = facts.tried_for(partition)
    return waited >= facts.stuck_after(topic) and facts.running and partition.committed is not None


def stuck_partitions(facts: GroupFacts) -> Iterator[Finding]:
    stuck = [(topic, p) for topic, p in facts.partitions if is_stuck(facts, topic, p)]
    stuck.sort(key=lambda pair: not _suspicious(facts.inspections.get(pair[1].address)))
    off_by_one = [
        partition
        for _, partition in stuck
        if partition.lag == 1 and not _suspicious(facts.inspections.get(partition.address))
    ]
    committed = [p for _, p in facts.partitions if p.committed is not None]
    if len(off_by_one) > 1 and all(partition.lag == 1 for partition in committed):
        yield _commit_convention(facts, off_by_one)
        stuck = [(topic, partition) for topic, partition in stuck if partition not in off_by_one]
    for topic, partition in stuck:
        yield _stuck(facts, topic, partition, Severity.WARNING)
    for topic, partition in facts.partitions:
        if _broken_ahead(facts, partition) and not is_stuck(facts, topic, partition):
            yield _stuck(facts, topic, partition, Severity.INFO)


def open_transactions(facts: GroupFacts) -> Iterator[Finding]:
    held: dict[int | None, list[tuple[ObservedTopic, ObservedPartition]]] = defaultdict(list)
    for topic, partition in facts.partitions:
        if partition.in_open_transaction and (blocked := facts.blocked.get(partition.address)):
            holder = blocked.producers[0].producer_id if blocked.producers else None
            held[holder].append((topic, partition))
    return (_transaction(facts, pairs) for pairs in held.values())


def _next_record_known(partition: ObservedPartition) -> bool:
    return partition.next_record is not None and partition.next_record.offset is not None


def _suspicious(inspection: Inspection | None) -> bool:
    return bool(inspection and inspection.suspicious)


def _broken_ahead(facts: GroupFacts, partition: ObservedPartition) -> bool:
    """A record some way past the commit does not decode, and the group may fail on it."""
    found = facts.inspections.get(partition.address)
    if not found or not found.preceded_by or found.passed_another:
        return False
    return bool(found.fails_to_decode) and facts.running and partition.committed is not None


def _poisoned(facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition) -> bool:
    inspection = facts.inspections.get(partition.address)
    if _broken_ahead(facts, partition):
        return facts.tried_for(partition) >= _poison_stuck_after(facts, topic)
    if not inspection or not inspection.fails_to_decode or inspection.preceded_by:
        return False
    # A commit exactly at a broken record is evidence enough, even with no history.
    waited = partition.waited(facts.now)
    if partition.moved_at is None and partition.written:
        waited = max(waited, facts.now - partition.written.at)
    return waited >= _poison_stuck_after(facts, topic)


def _poison_stuck_after(facts: GroupFacts, topic: ObservedTopic) -> float:
    return min(max(MIN_STUCK_SECONDS, 2 * topic.commit_gap), facts.stuck_after(topic))


def _stuck(
    facts: GroupFacts, topic: ObservedTopic, partition: ObservedPartition, severity: Severity
) -> Finding:
    found, owner = partition.next_record, partition.owner
    inspection = facts.inspections.get(partition.address) or Inspection(
        error=facts.group.error
        or (found and found.error)
        or "Other partitions took all that one diagnosis may read."
    )
    offsets = (inspection.offset, found.offset if found else None, partition.unread.start)
    offset = next(offset for offset in offsets if offset is not None)
    record = {**partition.address_fields, "offset": offset}
    confirmed = severity > Severity.INFO
    waited = partition.waited(facts.now)
    moving = sum(
        other.moved_at is not None and other.moved_at > facts.now - waited
        for other in topic.partitions
    )
    detail = [
        f"Its commit has not moved for {duration_text(waited)}." if waited >= 1 else "",
        f"It has {counted(len(partition.unread), 'message')} to read.",
        "The topic's other partitions are moving." if moving else "",
        f"It is read by client {owner.client_id} on {owner.host}." if owner else "",
        "The group has no members, so it may be that nothing reads this partition any more."
        if facts.group.state == "empty"
        else "",
        "The group has no commit here, so this is its next record only if its auto.offset.reset "
        "is earliest. Otherwise it is not stuck, and a commit would make it replay the partition."
        if partition.committed is None
        else "",
        _inspection_text(inspection, offset),
        _remedy(inspection, offset)
        if confirmed
        else "The group may yet pass it. Skip nothing, and ask again in "
        f"{duration_text(_poison_stuck_after(facts, topic))}.",
        "A client that commits the last offset it read, rather than the next, would also leave "
        "this lag of 1."
        if partition.lag == 1 and not _suspicious(inspection)
        else "",
        _PERHAPS_A_MARKER if partition.lag == 1 and not _next_record_known(partition) else "",
    ]
    evidence: dict[str, Any] = {
        **partition.address_fields,
        "committed_offset": partition.committed,
        "lag": partition.lag,
        "frozen_seconds": round(waited),
        "moving_partitions": moving,
        **partition.owner_fields,
        "record": record,
        "fails_to_decode": inspection.fails_to_decode,
        "differs_in_shape": None if inspection.fails_to_decode is None else _suspicious(inspection),
        "neighbours_compared": inspection.neighbours,
        "records_examined": inspection.examined,
        "records_before_it": inspection.preceded_by,
    }
    if inspection.error:
        evidence["decode_error" if inspection.fails_to_decode else "error"] = inspection.error
    if inspection.differences:
        evidence["differences"] = inspection.differences
    suspect = "a likely poison message at" if _suspicious(inspection) else "at"
    return Finding(
        severity=severity,
        cause="stuck_partition",
        title=f"{'Stuck' if confirmed else 'Possibly stuck'}: {partition.label}, "
        f"{suspect} offset {offset}",
        detail=" ".join(filter(None, detail)),
        evidence=evidence,
        next_calls=(batch_call("get_message", **record, context=2), facts.describe_call),
    )


def _inspection_text(inspection: Inspection, offset: int) -> str:
    record = f"The record at offset {offset}"
    if inspection.fails_to_decode:
        passed = " The group has passed another such record." * inspection.passed_another
        return f"{record} does not decode.{passed}"
    if inspection.differences:
        return f"{record} differs in shape from its neighbours."
    if inspection.fails_to_decode is None:
        return f"{record} could not be examined. {inspection.error}"
    return f"Nothing stands out in the {counted(inspection.examined, 'record')} from there on."


def _remedy(inspection: Inspection, offset: int) -> str:
    if not inspection.suspicious:
        return (
            "Read the consumer's log before skipping anything: it may be hung, or waiting on "
            "another system."
        )
    remedy = (
        "Fix the consumer; or stop it, save the record with copy_message and skip it with "
        f"commit_offset to {offset + 1}."
    )
    if not inspection.preceded_by:
        return remedy
    return (
        f"Consumers commit in batches, so check that its log names this record. {remedy} That "
        f"also skips the {counted(inspection.preceded_by, 'record')} before it, which it may not "
        "have processed."
    )


def _commit_convention(facts: GroupFacts, partitions: list[ObservedPartition]) -> Finding:
    return Finding(
        severity=Severity.INFO,
        cause="commit_convention",
        title="Every partition stays one record behind",
        detail="The client probably commits the last offset that it read. Kafka expects the next "
        "one, so each restart handles one record per partition again."
        + ("" if all(map(_next_record_known, partitions)) else f" {_PERHAPS_A_MARKER}"),
        evidence=evidence_list(
            "partitions", [partition.address_fields for partition in partitions]
        ),
    )


def _transaction(
    facts: GroupFacts, pairs: list[tuple[ObservedTopic, ObservedPartition]]
) -> Finding:
    topic, first = pairs[0]
    blocked = facts.blocked[first.address]
    producer = blocked.producers[0] if blocked.producers else None
    age = facts.now - producer.started_at.timestamp() if producer and producer.started_at else None
    reached = [partition for _, partition in pairs if partition.held_back]
    # Flink, for one, keeps each transaction open until its next checkpoint.
    usual = age is not None and topic.commit_gap > age / 2 and age < facts.stuck_after(topic)
    name = producer and (producer.transactional_id or f"of producer {producer.producer_id}")
    effect = "holds back" if reached else "will hold back"
    detail = [
        f"It has been open for {duration_text(age)}." if age is not None else "",
        "read_committed consumers cannot pass it, so the producer is at fault and not this group.",
        "Restart or fence the producer" + _timeout_text(producer) + ".",
        "Moving the group's offsets does not help.",
        *blocked.warnings,
    ]
    partitions = [
        {
            **partition.address_fields,
            "last_stable_offset": partition.last_stable,
            "high_watermark": partition.end,
            "reached": partition.held_back,
        }
        for _, partition in pairs
    ]
    return Finding(
        severity=Severity.WARNING if reached and not usual else Severity.INFO,
        cause="open_transaction",
        title=f"Open transaction {name or 'of an unknown producer'} {effect} "
        + (first.label if len(pairs) == 1 else counted(len(pairs), "partition")),
        detail=" ".join(filter(None, detail)),
        evidence={
            "transactional_id": None,
            "timeout_ms": None,
            "age_seconds": None if age is None else max(0, round(age)),
            **(producer.as_json() if producer else {}),
            **evidence_list("partitions", partitions),
        },
        next_calls=(batch_call("open_transactions", topic=topic.name), facts.describe_call),
    )


def _timeout_text(producer: OpenProducer | None) -> str:
    if not producer or producer.timeout_ms is None:
        return ""
    return f", or wait for its timeout of {duration_text(producer.timeout_ms / 1000)} to abort it"

"""Reads the facts about one group. What cannot be read is left out, and the checks say so."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from django.conf import settings

from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.groups import describe_group
from clusters.kafka.topics import TopicPartition
from clusters.lag.commit_activity import watch_commits
from clusters.lag.diagnosis.checks import FINDINGS_PER_CAUSE
from clusters.lag.diagnosis.facts import MIN_STUCK_SECONDS, GroupFacts
from clusters.lag.diagnosis.read_records import RecordSampler
from clusters.lag.diagnosis.slow_consumers import hot_partitions
from clusters.lag.diagnosis.stuck_partitions import is_waiting
from clusters.lag.observations import ObservedGroup, ObservedPartition, ObservedTopic
from clusters.lag.open_transactions import BlockedPartition, find_blocked

MAX_INSPECTED = 32
# A healthy transactional producer nearly always has a transaction open, but not for this long.
LONG_TRANSACTION_SECONDS = 2.0


def read_facts(
    connection: Connection,
    decoding: Decoding,
    masking: Masking,
    group: ObservedGroup,
    interval: float,
) -> GroupFacts:
    facts = GroupFacts(group, interval, settings.LAG_STUCK_SECONDS)
    if group.error:
        return facts
    if group.state == "empty" and group.topics and not group.shared:
        with suppress(ClusterError):
            described = describe_group(connection, group.name)
            facts.committing = bool(watch_commits(connection, described).partitions)
    facts.blocked = _long_transactions(
        connection, [p for _, p in facts.partitions if p.in_open_transaction]
    )
    sampler = RecordSampler(connection, decoding, masking, running=facts.running)
    for topic, partition in _possibly_stuck(facts):
        if not sampler.spent:
            overdue = facts.running and partition.waited(facts.now) >= facts.stuck_after(topic)
            facts.inspections[partition.address] = sampler.inspection(partition, shapes=overdue)
    hot = [partition for topic in facts.topics for partition in hot_partitions(facts, topic)]
    for partition in hot[:FINDINGS_PER_CAUSE]:
        with suppress(ClusterError):
            if not sampler.spent and (dominant := sampler.dominant_key(partition)):
                facts.dominant_keys[partition.address] = dominant
    return facts


def _long_transactions(
    connection: Connection, partitions: list[ObservedPartition]
) -> dict[TopicPartition, BlockedPartition]:
    seen = {partition.address: partition.last_stable for partition in partitions}

    def still_open() -> dict[TopicPartition, BlockedPartition]:
        return {
            address: found
            for address, found in find_blocked(connection, seen).items()
            if isinstance(found, BlockedPartition) and found.last_stable == seen[address]
        }

    blocked = still_open() if seen else {}
    youngest = min(map(_age, blocked.values()), default=LONG_TRANSACTION_SECONDS)
    if youngest >= LONG_TRANSACTION_SECONDS:
        return blocked
    time.sleep(LONG_TRANSACTION_SECONDS - youngest)
    return still_open()


def _age(blocked: BlockedPartition) -> float:
    started = blocked.producers[0].started_at if blocked.producers else None
    return max(0.0, (datetime.now(UTC) - started).total_seconds()) if started else 0.0


def _possibly_stuck(facts: GroupFacts) -> list[tuple[ObservedTopic, ObservedPartition]]:
    def waited(partition: ObservedPartition) -> float:
        """Until a commit has been seen to move, it may be as old as its next record."""
        age = partition.time_lag(facts.now) if partition.moved_at is None else None
        return max(partition.waited(facts.now), age or 0)

    least = min(MIN_STUCK_SECONDS, facts.stuck_after())
    waiting = [(t, p) for t, p in facts.partitions if is_waiting(p) and waited(p) >= least]
    waiting.sort(key=lambda pair: (-pair[1].waited(facts.now), -waited(pair[1])))
    return [] if facts.group.shared else waiting[:MAX_INSPECTED]

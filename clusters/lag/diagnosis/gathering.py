"""Reads the evidence for one group. What cannot be read is left out, and the checks say so."""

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
from clusters.lag.activity import watch
from clusters.lag.diagnosis.blocks import is_waiting
from clusters.lag.diagnosis.case import SHORTEST_PATIENCE, Case
from clusters.lag.diagnosis.examining import Examiner
from clusters.lag.diagnosis.speed import hot_partitions
from clusters.lag.diagnosis.verdict import FINDINGS_PER_CAUSE
from clusters.lag.lookup import look_now
from clusters.lag.observations import PartitionLag, TopicLag
from clusters.lag.open_transactions import Blockage, find_blockages
from clusters.lag.store import LagStore

MAX_INSPECTED = 32
# A healthy transactional producer nearly always has a transaction open, but not for this long.
LINGERING_SECONDS = 2.0


def gather(
    connection: Connection, decoding: Decoding, masking: Masking, store: LagStore, name: str
) -> Case:
    group = look_now(connection, store, name)
    case = Case(group, store.interval, settings.LAG_STUCK_SECONDS)
    if group.error:
        return case
    if group.state == "empty" and group.topics and not group.shared:
        with suppress(ClusterError):
            case.committing = bool(watch(connection, describe_group(connection, name)).partitions)
    case.blockages = _lingering(
        connection, [p for _, p in case.partitions if p.in_open_transaction]
    )
    examiner = Examiner(connection, decoding, masking, running=case.running)
    for topic, partition in _suspects(case):
        if not examiner.spent:
            overdue = case.running and partition.waited(case.now) >= case.patience(topic)
            case.inspections[partition.address] = examiner.inspection(partition, shapes=overdue)
    hot = [partition for topic in case.topics for partition in hot_partitions(case, topic)]
    for partition in hot[:FINDINGS_PER_CAUSE]:
        with suppress(ClusterError):
            if not examiner.spent and (dominant := examiner.dominant_key(partition)):
                case.dominant_keys[partition.address] = dominant
    return case


def _lingering(
    connection: Connection, partitions: list[PartitionLag]
) -> dict[TopicPartition, Blockage]:
    seen = {partition.address: partition.last_stable for partition in partitions}

    def still_open() -> dict[TopicPartition, Blockage]:
        return {
            address: found
            for address, found in find_blockages(connection, seen).items()
            if isinstance(found, Blockage) and found.last_stable == seen[address]
        }

    blockages = still_open() if seen else {}
    youngest = min(map(_age, blockages.values()), default=LINGERING_SECONDS)
    if youngest >= LINGERING_SECONDS:
        return blockages
    time.sleep(LINGERING_SECONDS - youngest)
    return still_open()


def _age(blockage: Blockage) -> float:
    started = blockage.producers[0].started_at if blockage.producers else None
    return max(0.0, (datetime.now(UTC) - started).total_seconds()) if started else 0.0


def _suspects(case: Case) -> list[tuple[TopicLag, PartitionLag]]:
    def waited(partition: PartitionLag) -> float:
        """Until a commit has been seen to move, it may have stood for as long as its record."""
        age = partition.time_lag(case.now) if partition.moved_at is None else None
        return max(partition.waited(case.now), age or 0)

    least = min(SHORTEST_PATIENCE, case.patience())
    waiting = [(t, p) for t, p in case.partitions if is_waiting(p) and waited(p) >= least]
    waiting.sort(key=lambda pair: (-pair[1].waited(case.now), -waited(pair[1])))
    return [] if case.group.shared else waiting[:MAX_INSPECTED]

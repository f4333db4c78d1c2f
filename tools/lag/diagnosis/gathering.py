"""Reads the evidence for one group. What cannot be read is left out, and the checks say so."""

import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

from django.conf import settings

from clusters.codecs.decoder import TopicDecoder, decoder_for
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import known
from clusters.kafka.reading import first_records
from clusters.kafka.tails import last_records
from clusters.kafka.topics import TopicPartition
from clusters.masking import Masking
from tools.groups.blockages import Blockage, find_blockages
from tools.lag.diagnosis.blocks import is_waiting
from tools.lag.diagnosis.case import SHORTEST_PATIENCE, Case
from tools.lag.diagnosis.contents import DominantKey, Inspection, inspect
from tools.lag.diagnosis.speed import hot_partitions
from tools.lag.diagnosis.verdict import FINDINGS_PER_CAUSE
from tools.lag.lookup import look_now
from tools.lag.observations import PartitionLag
from tools.lag.store import LagStore
from tools.messages.rendering import cut_bytes

NEIGHBOURS = 10
MAX_INSPECTED = 32
KEY_SAMPLE = 200
KEY_BYTES = 200
# A healthy transactional producer nearly always has a transaction open, but not for this long.
LINGERING_SECONDS = 2.0


def gather(
    connection: Connection, decoding: Decoding, masking: Masking, store: LagStore, name: str
) -> Case:
    group = look_now(connection, store, name)
    case = Case(group, store.interval, settings.LAG_STUCK_SECONDS)
    if group.error:
        return case
    case.blockages = _lingering(
        connection, [p for _, p in case.partitions if p.in_open_transaction]
    )
    for partition in _suspects(case):
        decoder = decoder_for(decoding, masking, partition.topic)
        case.inspections[partition.address] = _inspection(connection, decoder, partition)
    hot = [partition for topic in case.topics for partition in hot_partitions(case, topic)]
    for partition in hot[:FINDINGS_PER_CAUSE]:
        decoder = decoder_for(decoding, masking, partition.topic)
        with suppress(ClusterError):
            if dominant := _dominant_key(connection, decoder, partition):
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


def _suspects(case: Case) -> list[PartitionLag]:
    def waited(partition: PartitionLag) -> float:
        return max(partition.waited(case.now), partition.time_lag(case.now) or 0)

    least = min(SHORTEST_PATIENCE, case.patience())
    waiting = [p for _, p in case.partitions if is_waiting(p) and waited(p) >= least]
    waiting.sort(key=lambda partition: (-partition.waited(case.now), -waited(partition)))
    return [] if case.group.shared else waiting[:MAX_INSPECTED]


def _inspection(
    connection: Connection, decoder: TopicDecoder, partition: PartitionLag
) -> Inspection:
    found, topic, number = partition.next_record, partition.topic, partition.partition
    if found and found.error:
        return Inspection(error=found.error)
    offset = partition.unread.start if not found or found.offset is None else found.offset
    try:
        onward = {number: range(offset, partition.unread.stop)}
        records = known(first_records(connection, topic, onward, 1 + NEIGHBOURS)[number])
        earlier = {number: range(partition.start or 0, offset)}
        before = known(last_records(connection, topic, earlier, NEIGHBOURS)[number])
    except ClusterError as error:
        return Inspection(error=str(error))
    if not records:
        return Inspection(error="It is no longer in the log.")
    record, *after = map(decoder.decode, records)
    return inspect(record, [decoder.decode(neighbour) for neighbour in before], after)


def _dominant_key(
    connection: Connection, decoder: TopicDecoder, partition: PartitionLag
) -> DominantKey | None:
    span = {partition.partition: range(partition.start or 0, partition.unread.stop)}
    records = known(
        last_records(connection, partition.topic, span, KEY_SAMPLE)[partition.partition]
    )
    if not records:
        return None
    [(commonest, count)] = Counter(record.key for record in records).most_common(1)
    example = next(record for record in records if record.key == commonest)
    key = (
        None
        if commonest is None
        else cut_bytes(decoder.key(commonest, example.headers).text(), KEY_BYTES)
    )
    return DominantKey(key, count / len(records), len(records))

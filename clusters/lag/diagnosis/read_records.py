"""Reads the records that a diagnosis depends on, within one limit of bytes and time."""

import time
from collections import Counter
from itertools import islice

from clusters.codecs.decoded import DecodedRecord
from clusters.codecs.decoder import decoder_for
from clusters.codecs.masks.rules import Masking
from clusters.codecs.rendering import cut_bytes
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.fetch.budget import ByteBudget, OverBudget
from clusters.kafka.fetch.last_records import last_records
from clusters.kafka.fetch.reading import RecordStream
from clusters.kafka.records import Record
from clusters.lag.diagnosis.record_comparison import (
    DominantKey,
    Inspection,
    find_poison_message,
    for_comparison,
)
from clusters.lag.observations import ObservedPartition

# Twice the batch that Kafka's Java client polls by default.
AHEAD = 1000
NEIGHBOURS = 100
KEY_SAMPLE = 200
KEY_BYTES = 200
SECONDS = 10.0
# For all partitions. A group that is not running already has a known cause.
RUNNING_BYTES, STOPPED_BYTES = 48 * 2**20, 4 * 2**20
_AHEAD_BYTES, _BEHIND_BYTES = 16 * 2**20, 4 * 2**20
# Too few records cannot show a dominant key.
_FEWEST_KEYS = 10


class RecordSampler:
    def __init__(
        self, connection: Connection, decoding: Decoding, masking: Masking, *, running: bool
    ) -> None:
        self._connection, self._decoding, self._masking = connection, decoding, masking
        self._budget = ByteBudget(RUNNING_BYTES if running else STOPPED_BYTES)
        self._deadline = time.monotonic() + SECONDS

    @property
    def spent(self) -> bool:
        return self._budget.spent or time.monotonic() > self._deadline

    def inspection(self, partition: ObservedPartition, *, shapes: bool) -> Inspection:
        """With `shapes`, a later record that decodes is also compared by its fields."""
        if (found := partition.next_record) and found.error:
            return Inspection(error=found.error)
        try:
            unread = self._unread(partition)
            if not unread:
                return Inspection(error="It is no longer in the log.")
            needs_peers = shapes or any(map(_may_be_broken, unread))
            before = self._last(partition, unread[0].offset, NEIGHBOURS) if needs_peers else []
        except ClusterError as error:
            return Inspection(error=str(error))
        peers = [self._decoded(partition, record) for record in before]
        return find_poison_message(unread, peers, shapes=shapes)

    def dominant_key(self, partition: ObservedPartition) -> DominantKey | None:
        records = self._last(partition, partition.unread.stop, KEY_SAMPLE)
        if len(records) < _FEWEST_KEYS:
            return None
        [(commonest, count)] = Counter(record.key for record in records).most_common(1)
        example = next(record for record in records if record.key == commonest)
        decoder = decoder_for(self._decoding, self._masking, partition.topic)
        key = None if commonest is None else decoder.decode(example).key.text()
        return DominantKey(key and cut_bytes(key, KEY_BYTES), count / len(records), len(records))

    def _unread(self, partition: ObservedPartition) -> list[DecodedRecord]:
        # Only a group that has read past the last stable offset is given uncommitted records.
        stable, span = partition.last_stable, partition.unread
        committed = stable is not None and stable >= span.start
        stream = RecordStream(
            self._connection,
            partition.topic,
            {partition.partition: range(span.start, stable or 0) if committed else span},
            self._budget.part(_AHEAD_BYTES),
            committed=committed,
            expected=AHEAD,
        )
        records = [self._decoded(partition, record) for record in islice(stream, AHEAD)]
        if not records and stream.failures:
            raise stream.failures[partition.partition]
        return records

    def _last(self, partition: ObservedPartition, end: int, count: int) -> list[Record]:
        number, budget = partition.partition, self._budget.part(_BEHIND_BYTES)
        span = {number: range(partition.start or 0, end)}
        found = last_records(self._connection, partition.topic, span, count, budget)[number]
        if isinstance(found, OverBudget):
            return []
        if isinstance(found, ClusterError):
            raise found
        return [record for record in found if record.transaction != "aborted"]

    def _decoded(self, partition: ObservedPartition, record: Record) -> DecodedRecord:
        decoder = decoder_for(self._decoding, self._masking, partition.topic)
        return for_comparison(decoder.decode(record))


def _may_be_broken(record: DecodedRecord) -> bool:
    return bool(record.key.error or record.value.error) or record.value.format in ("text", "binary")

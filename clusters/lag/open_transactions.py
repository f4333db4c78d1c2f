"""Finds the open transactions that hold back `read_committed` consumers."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from clusters.codecs.scalars import timestamp_text
from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.offsets import end_offsets, last_stable_offsets
from clusters.kafka.topics import TopicPartition
from clusters.kafka.transactions import (
    Producer,
    Transaction,
    Transactions,
    describe_producers,
    open_transactions_of,
)
from clusters.results import Output
from clusters.wording import duration_text


class OpenProducer(Output):
    producer_id: int
    producer_epoch: int
    transaction_start_offset: int
    last_produced_at: str = ""
    transactional_id: str = ""
    state: str = ""
    started_at: datetime | None = None
    open_for: str = ""
    timeout_ms: int | None = None


@dataclass(frozen=True)
class BlockedPartition:
    last_stable: int
    end: int
    # The one that holds the last stable offset comes first.
    producers: list[OpenProducer]
    warnings: list[str]


def find_blocked(
    connection: Connection, addresses: Iterable[TopicPartition]
) -> dict[TopicPartition, BlockedPartition | ClusterError]:
    """The partitions that are held back, and those that could not be checked, sorted."""
    # Read the other way round, any new record would look like an open transaction.
    ends = end_offsets(connection, addresses)
    stables = last_stable_offsets(connection, ends)
    found: dict[TopicPartition, BlockedPartition | ClusterError] = {}
    gaps = {}
    for address, end in ends.items():
        stable = stables[address]
        if isinstance(end, ClusterError):
            found[address] = end
        elif isinstance(stable, ClusterError):
            found[address] = stable
        elif stable < end:
            gaps[address] = stable, end

    producers = describe_producers(connection, gaps)
    holders = {
        address: [producer for producer in listed if producer.transaction_start is not None]
        for address, listed in producers.items()
        if not isinstance(listed, ClusterError)
    }
    ids = {producer.id for listed in holders.values() for producer in listed}
    transactions = open_transactions_of(connection, ids)
    for address, (stable, end) in gaps.items():
        if address in holders:
            found[address] = _blocked(stable, end, holders[address], transactions)
        else:
            warning = f"The producers could not be listed. {producers[address]}"
            found[address] = BlockedPartition(stable, end, [], [warning])
    return dict(sorted(found.items()))


def _blocked(
    stable: int, end: int, holders: list[Producer], transactions: Transactions
) -> BlockedPartition:
    warnings = [f"Transaction details are incomplete. {error}" for error in transactions.errors]
    if not warnings:
        warnings = [
            f"No coordinator lists a transaction of producer {producer.id}. Either it has just "
            "ended, or this server's principal lacks DESCRIBE on its transactional id, or it is "
            "left hanging and needs `kafka-transactions abort`."
            for producer in holders
            if producer.id not in transactions.by_producer
        ]
    producers = [_open_producer(one, transactions.by_producer.get(one.id)) for one in holders]
    producers.sort(key=lambda producer: producer.transaction_start_offset)
    return BlockedPartition(stable, end, producers, warnings)


def _open_producer(producer: Producer, transaction: Transaction | None) -> OpenProducer:
    stamped = producer.last_timestamp_ms
    result = OpenProducer(
        producer_id=producer.id,
        producer_epoch=producer.epoch,
        transaction_start_offset=producer.transaction_start or 0,
        last_produced_at="" if stamped is None else timestamp_text(stamped),
    )
    if transaction:
        result.transactional_id, result.state = transaction.transactional_id, transaction.state
        result.timeout_ms = transaction.timeout_ms
        if transaction.started_ms is not None:
            result.started_at = datetime.fromtimestamp(transaction.started_ms / 1000, UTC)
            result.open_for = duration_text(time.time() - transaction.started_ms / 1000, "")
    return result

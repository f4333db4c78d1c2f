"""A partition's active producers, and the transactions that they hold open."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound
from clusters.kafka.client.coordinators import TRANSACTION, CoordinatorRequest, send_to_coordinators
from clusters.kafka.client.requests import (
    BrokerRequest,
    error_in,
    protocol,
    send_reads,
    send_to_every_broker,
)
from clusters.kafka.client.responses import RequiredPermission
from clusters.kafka.offsets import by_leader
from clusters.kafka.topics import TopicPartition, by_topic

_OPEN_STATES = ["Ongoing", "PrepareCommit", "PrepareAbort"]


@dataclass(frozen=True)
class Producer:
    """An idempotent or transactional producer that has written to a partition."""

    id: int
    epoch: int
    last_timestamp_ms: int | None
    # The first offset of its open transaction on this partition, if it has one.
    transaction_start: int | None


@dataclass(frozen=True)
class Transaction:
    transactional_id: str
    state: str
    started_ms: int | None = None
    timeout_ms: int | None = None


@dataclass(frozen=True)
class Transactions:
    by_producer: dict[int, Transaction]
    # Why some may be missing, or lack their times.
    errors: list[ClusterError]


def describe_producers(
    connection: Connection, partitions: Iterable[TopicPartition]
) -> dict[TopicPartition, list[Producer] | ClusterError]:
    """Each partition's producers, sorted by id. Kafka wants READ on the topic for this."""
    addresses = sorted({TopicPartition(*address) for address in partitions})
    led_by, leaderless = by_leader(connection, addresses)
    found: dict[TopicPartition, list[Producer] | ClusterError] = {**leaderless}
    requests = {
        leader: BrokerRequest(leader, _producers_request(led)) for leader, led in led_by.items()
    }
    replies = send_reads(
        connection, requests, lambda leader: RequiredPermission("READ", "broker", str(leader))
    )
    for leader, reply in replies.items():
        if isinstance(reply, ClusterError):
            found |= dict.fromkeys(led_by[leader], reply)
            continue
        for topic in reply.topics:
            for row in topic.partitions:
                address = TopicPartition(topic.name, row.partition_index)
                error = error_in(connection, row, RequiredPermission("READ", "topic", *address))
                found[address] = error or _producers(row)
    return {address: found[address] for address in addresses}


def open_transactions_of(connection: Connection, producer_ids: Collection[int]) -> Transactions:
    """What the coordinators know. Kafka leaves out the ids that the principal may not describe."""
    if not producer_ids:
        return Transactions({}, [])
    classes = protocol()
    replies = send_to_every_broker(
        connection,
        lambda: classes.ListTransactionsRequest(
            state_filters=_OPEN_STATES, producer_id_filters=list(producer_ids)
        ),
    ).values()
    errors = [reply for reply in replies if isinstance(reply, ClusterError)]
    listed = {
        row.transactional_id: row
        for reply in replies
        if not isinstance(reply, ClusterError)
        for row in reply.transaction_states
    }
    spec = CoordinatorRequest(
        request=lambda batch: classes.DescribeTransactionsRequest(transactional_ids=batch),
        rows=lambda response: {row.transactional_id: row for row in response.transaction_states},
        kind=TRANSACTION,
    )
    found = {}
    for name, described in send_to_coordinators(connection, listed, spec).items():
        transaction = Transaction(name, listed[name].transaction_state)
        if not isinstance(described, ClusterError):
            row = described.fields
            started = _given(row.transaction_start_time_ms)
            transaction = Transaction(
                name, row.transaction_state, started, row.transaction_timeout_ms
            )
        elif not isinstance(described, NotFound):
            errors.append(described)
        found[listed[name].producer_id] = transaction
    return Transactions(found, errors)


def _producers_request(addresses: Iterable[TopicPartition]) -> Any:
    request_class = protocol().DescribeProducersRequest
    return request_class(
        topics=[
            request_class.TopicRequest(name=topic, partition_indexes=numbers)
            for topic, numbers in by_topic(addresses).items()
        ]
    )


def _producers(row: Any) -> list[Producer]:
    return [
        Producer(
            producer.producer_id,
            producer.producer_epoch,
            _given(producer.last_timestamp),
            _given(producer.current_txn_start_offset),
        )
        for producer in sorted(row.active_producers, key=lambda producer: producer.producer_id)
    ]


def _given(number: int) -> int | None:
    return number if number >= 0 else None

"""Appends one record, once.

Not through librdkafka's producer: even with `retries=0` it sends a record again when the leader
steps down, though that leader may have passed the record on already.
"""

from typing import Any

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import unwrap
from clusters.kafka.client.requests import BrokerRequest, error_in, metadata, protocol, send_write
from clusters.kafka.client.responses import RequiredPermission, explain, outcome_unknown
from clusters.kafka.client.settings import REQUEST_TIMEOUT
from clusters.kafka.offsets import end_offsets, leader_of
from clusters.kafka.records import Record
from clusters.kafka.topics import TopicPartition, describe_topics

_ALL_REPLICAS = -1
_NONE = -1
# Their codes among Kafka's ACL operations.
_WRITE, _DESCRIBE = 4, 8
# Shorter than our own wait, so that the broker can say why it gave up.
_TIMEOUT_MS = int(REQUEST_TIMEOUT * 900)
# Refusals that come before the append. After any other error the record may be in the log.
_NOT_APPENDED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_MSG,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.POLICY_VIOLATION,
}


def check_may_write(connection: Connection, topic: str) -> None:
    """Raises `Denied` if the broker says that the principal lacks WRITE."""
    [row] = metadata(connection, [topic], permissions=True).topics
    allowed = row.authorized_operations
    # A broker that describes the topic and does not list DESCRIBE keeps no such list.
    if isinstance(allowed, set) and _DESCRIBE in allowed and _WRITE not in allowed:
        error = KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED)
        raise explain(connection, error, RequiredPermission("WRITE", "topic", topic))


def stored_size(record: Record, *, compress: bool) -> int:
    """The bytes that a topic's `max.message.bytes` is compared with."""
    batch = _batch(record, compress)
    return len(batch.build()) if compress else int(batch.size())


def append(connection: Connection, topic: str, record: Record, *, compress: bool) -> Record:
    """The record with the offset and time that the broker reports."""
    address = TopicPartition(topic, record.partition)
    request = _request(address, bytes(_batch(record, compress).build()))
    # A read waits for a new leader to take over, and fails plainly if there is none.
    unwrap(end_offsets(connection, [address])[address])
    leader = unwrap(leader_of(describe_topics(connection, [topic]), address))
    need = RequiredPermission("WRITE", "topic", *address)
    reply = send_write(connection, BrokerRequest(leader, request), need, purpose="produce")
    [row] = reply.responses[0].partition_responses
    if row.error_code and row.error_code not in _NOT_APPENDED:
        raise outcome_unknown(connection, need, KafkaError(row.error_code))
    if error := error_in(connection, row, need):
        raise error
    stamped = record.timestamp if row.log_append_time_ms == _NONE else row.log_append_time_ms
    return record._replace(offset=row.base_offset, timestamp=stamped)


def _batch(record: Record, compress: bool) -> Any:
    builder = protocol().DefaultRecordBatchBuilder
    batch = builder(
        magic=2,
        compression_type=builder.CODEC_GZIP if compress else builder.CODEC_NONE,
        is_transactional=False,
        producer_id=_NONE,
        producer_epoch=_NONE,
        base_sequence=_NONE,
        batch_size=0,
    )
    batch.append(0, record.timestamp, record.key, record.value, record.headers)
    return batch


def _request(address: TopicPartition, batch: bytes) -> Any:
    request_class = protocol().ProduceRequest
    topic_class = request_class.TopicProduceData
    partition = topic_class.PartitionProduceData(index=address.partition, records=batch)
    return request_class(
        transactional_id=None,
        acks=_ALL_REPLICAS,
        timeout_ms=_TIMEOUT_MS,
        topic_data=[topic_class(name=address.topic, partition_data=[partition])],
        # Later versions name a topic by its id.
        max_version=12,
    )

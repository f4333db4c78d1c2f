"""Appends one record, once."""

from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, murmur2

from clusters.connection import Connection
from clusters.kafka.answers import Need, explain
from clusters.kafka.clients import REQUEST_TIMEOUT, lease_producer
from clusters.kafka.records import Record

# Sending once is as safe as idempotence, needs no producer id, and reports a refusal at once.
SETTINGS = {"enable.idempotence": False, "acks": "all", "retries": 0}

# Refusals that come before the append. After any other error the record may be in the log.
_NOT_APPENDED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNKNOWN_TOPIC_ID,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_MSG,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.POLICY_VIOLATION,
    KafkaError._UNKNOWN_TOPIC,
    KafkaError._UNKNOWN_PARTITION,
}


def partition_for(key: bytes, partition_count: int) -> int:
    """Where Kafka's Java client puts a key."""
    return murmur2(key, partition_count)


def append(connection: Connection, topic: str, record: Record) -> Record:
    """The record with the offset and time that the broker reports."""
    need = Need("WRITE", "topic", topic, record.partition)
    report: Future[tuple[KafkaError | None, Any]] = Future()
    with lease_producer(connection, SETTINGS) as producer:
        try:
            # A pooled producer may not have heard of a new partition or leader.
            producer.list_topics(topic, timeout=REQUEST_TIMEOUT)
            producer.produce(
                topic,
                value=record.value,
                key=record.key,
                partition=record.partition,
                headers=list(record.headers),
                on_delivery=lambda *outcome: report.set_result(outcome),
            )
        except KafkaException as failure:
            raise explain(connection, failure.args[0], need) from None
        producer.flush(REQUEST_TIMEOUT + 1)
        error, message = report.result() if report.done() else (None, None)
        if error and error.code() in _NOT_APPENDED:
            raise explain(connection, error, need)
        if error or message is None:
            raise explain(connection, KafkaError(KafkaError._TIMED_OUT), need, write=True)
    return record._replace(offset=message.offset(), timestamp=message.timestamp()[1])

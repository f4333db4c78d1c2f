"""Requests that change topics. Each is sent once; with `validate_only` Kafka only checks it."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.errors import ClusterError, unwrap
from clusters.kafka.brokers import describe_cluster
from clusters.kafka.client.requests import (
    BrokerRequest,
    Destination,
    controller_queue,
    error_in,
    protocol,
    send_read,
    send_write,
)
from clusters.kafka.client.responses import RequiredPermission
from clusters.kafka.client.settings import REQUEST_TIMEOUT
from clusters.kafka.configs import TOPIC_RESOURCE
from clusters.kafka.offsets import leader_of
from clusters.kafka.topics import TopicPartition, describe_topics

T = TypeVar("T")

# librdkafka, and so every client built on it, cannot read the metadata of a larger topic.
MAX_PARTITIONS = 100_000
SETTLING_SECONDS = 3.0

_TIMEOUT_MS = int(REQUEST_TIMEOUT * 1000)
_BROKER_DEFAULT = -1
_SET, _DELETE = 0, 1


class TopicSettings(NamedTuple):
    """What the broker chose for a new topic. It is reported only with DESCRIBE_CONFIGS."""

    partitions: int | None
    replication_factor: int | None
    configs: dict[str, str]


def create_topic(
    connection: Connection,
    name: str,
    partitions: int | None,
    replication_factor: int | None,
    configs: Mapping[str, str],
    *,
    validate_only: bool = False,
) -> TopicSettings:
    """A count of None is left to the broker."""
    request_class = protocol().CreateTopicsRequest
    topic_class = request_class.CreatableTopic
    topic = topic_class(
        name=name,
        num_partitions=partitions or _BROKER_DEFAULT,
        replication_factor=replication_factor or _BROKER_DEFAULT,
        assignments=[],
        configs=[topic_class.CreatableTopicConfig(name=k, value=v) for k, v in configs.items()],
    )
    request = request_class(topics=[topic], timeout_ms=_TIMEOUT_MS, validate_only=validate_only)
    row = _change(connection, request, "topics", RequiredPermission("CREATE", "topic", name))
    return TopicSettings(
        row.num_partitions if row.num_partitions > 0 else partitions,
        row.replication_factor if row.replication_factor > 0 else replication_factor,
        {entry.name: entry.value or "" for entry in row.configs or ()} or dict(configs),
    )


def add_partitions(
    connection: Connection, name: str, total: int, *, validate_only: bool = False
) -> None:
    request_class = protocol().CreatePartitionsRequest
    topic = request_class.CreatePartitionsTopic(name=name, count=total, assignments=None)
    request = request_class(topics=[topic], timeout_ms=_TIMEOUT_MS, validate_only=validate_only)
    _change(connection, request, "results", RequiredPermission("ALTER", "topic", name))


def alter_config(
    connection: Connection,
    name: str,
    values: Mapping[str, str | None],
    *,
    validate_only: bool = False,
) -> None:
    """A value of None drops the override. Keys that are not named keep theirs."""
    request_class = protocol().IncrementalAlterConfigsRequest
    resource_class = request_class.AlterConfigsResource
    configs = [
        resource_class.AlterableConfig(
            name=key, config_operation=_DELETE if value is None else _SET, value=value
        )
        for key, value in values.items()
    ]
    resource = resource_class(resource_type=TOPIC_RESOURCE, resource_name=name, configs=configs)
    request = request_class(resources=[resource], validate_only=validate_only)
    _change(connection, request, "responses", RequiredPermission("ALTER_CONFIGS", "topic", name))


def delete_topic(connection: Connection, name: str) -> None:
    request_class = protocol().DeleteTopicsRequest
    request = request_class(topic_names=[name], timeout_ms=_TIMEOUT_MS, max_version=5)
    _change(connection, request, "responses", RequiredPermission("DELETE", "topic", name))


def delete_records(connection: Connection, address: TopicPartition, before_offset: int) -> int:
    """Returns the partition's new start offset."""
    request_class = protocol().DeleteRecordsRequest
    topic_class = request_class.DeleteRecordsTopic
    partition = topic_class.DeleteRecordsPartition(
        partition_index=address.partition, offset=before_offset
    )
    request = request_class(
        topics=[topic_class(name=address.topic, partitions=[partition])], timeout_ms=_TIMEOUT_MS
    )
    leader = unwrap(leader_of(describe_topics(connection, [address.topic]), address))
    need = RequiredPermission("DELETE", "topic", *address)
    [row] = send_write(connection, BrokerRequest(leader, request), need).topics[0].partitions
    return int(unwrap(error_in(connection, row, need, write=True) or row.low_watermark))


def read_back(read: Callable[[], T], shows_change: Callable[[T], bool]) -> T | None:
    """Read until a change shows, since brokers learn of it a moment after the controller.

    Gives None if it does not show in time: the write has happened, so this never fails.
    """
    deadline = time.monotonic() + SETTLING_SECONDS
    pause = 0.005
    while time.monotonic() < deadline:
        with suppress(ClusterError):
            if shows_change(state := read()):
                return state
        time.sleep(pause)
        pause = min(pause * 2, 0.2)
    return None


def _change(connection: Connection, request: Any, rows: str, need: RequiredPermission) -> Any:
    write = not getattr(request, "validate_only", False)

    def send_to(broker: Destination | None) -> Any:
        if write:
            reply = send_write(connection, BrokerRequest(broker, request), need)
        else:
            reply = send_read(connection, request, need, broker)
        return getattr(reply, rows)[0]

    # Under KRaft every broker passes a change on. Under ZooKeeper the others turn it down unseen.
    destination: Destination | None = controller_queue(connection)
    row = send_to(destination)
    if row.error_code == KafkaError.NOT_CONTROLLER:
        row = send_to(destination := describe_cluster(connection).controller)
    if row.error_code == KafkaError.THROTTLING_QUOTA_EXCEEDED:
        # Nothing was changed, and the connection holds the next request until the quota allows it.
        row = send_to(destination)
    if error := error_in(connection, row, need, write=write):
        raise error
    return row

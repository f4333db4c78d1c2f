"""Requests that change topics. Each is sent once; with `validate_only` Kafka only checks it."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

import confluent_kafka
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewPartitions, NewTopic

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import Need, answer, write_answer
from clusters.kafka.clients import REQUEST_TIMEOUT, admin_client
from clusters.kafka.topics import TopicPartition

T = TypeVar("T")

# librdkafka cannot read the metadata of a larger topic.
MAX_PARTITIONS = 100_000
SETTLING_SECONDS = 3.0

_TIMEOUTS = {"request_timeout": REQUEST_TIMEOUT, "operation_timeout": REQUEST_TIMEOUT}


def create_topic(
    connection: Connection,
    name: str,
    partitions: int | None,
    replication_factor: int | None,
    configs: Mapping[str, str],
    *,
    validate_only: bool = False,
) -> None:
    """A count of None is left to the broker."""
    topic = NewTopic(name, partitions or -1, replication_factor or -1, config=dict(configs))
    sent = admin_client(connection).create_topics([topic], validate_only=validate_only, **_TIMEOUTS)
    _finish(connection, sent, Need("CREATE", "topic", name), validate_only)


def add_partitions(
    connection: Connection, name: str, total: int, *, validate_only: bool = False
) -> None:
    sent = admin_client(connection).create_partitions(
        [NewPartitions(name, total)], validate_only=validate_only, **_TIMEOUTS
    )
    _finish(connection, sent, Need("ALTER", "topic", name), validate_only)


def alter_config(
    connection: Connection,
    name: str,
    values: Mapping[str, str | None],
    *,
    validate_only: bool = False,
) -> None:
    """A value of None drops the override. Keys that are not named keep theirs."""
    entries = [
        ConfigEntry(
            key,
            value,
            incremental_operation=AlterConfigOpType["DELETE" if value is None else "SET"],
        )
        for key, value in values.items()
    ]
    sent = admin_client(connection).incremental_alter_configs(
        [ConfigResource(ResourceType.TOPIC, name, incremental_configs=entries)],
        validate_only=validate_only,
        request_timeout=REQUEST_TIMEOUT,
    )
    _finish(connection, sent, Need("ALTER_CONFIGS", "topic", name), validate_only)


def delete_topic(connection: Connection, name: str) -> None:
    sent = admin_client(connection).delete_topics([name], **_TIMEOUTS)
    _finish(connection, sent, Need("DELETE", "topic", name))


def delete_records(connection: Connection, address: TopicPartition, before_offset: int) -> int:
    """Returns the partition's new start offset."""
    cut = confluent_kafka.TopicPartition(*address, before_offset)
    sent = admin_client(connection).delete_records([cut], **_TIMEOUTS)
    return int(_finish(connection, sent, Need("DELETE", "topic", *address)).low_watermark)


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


def _finish(
    connection: Connection, sent: Mapping[Any, Future[Any]], need: Need, validate_only: bool = False
) -> Any:
    [future] = sent.values()
    return (answer if validate_only else write_answer)(connection, future, need)

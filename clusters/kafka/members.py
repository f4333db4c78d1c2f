"""A group's members, from each protocol's way of saying what one reads."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from clusters.connection import Connection
from clusters.kafka.client.requests import protocol
from clusters.kafka.topics import Topic, TopicPartition, describe_topics

_MALFORMED = (struct.error, ValueError, IndexError, TypeError)


@dataclass(frozen=True)
class Member:
    id: str
    client_id: str
    host: str
    instance_id: str = ""
    subscribed: tuple[str, ...] = ()
    assigned: tuple[TopicPartition, ...] = ()


def classic_member(member: Any, consumer: bool) -> Member:
    """Its subscription and assignment are bytes whose meaning depends on the protocol type."""
    classes = protocol()
    subscribed: tuple[str, ...] = ()
    assigned: tuple[TopicPartition, ...] = ()
    # They are empty while the group rebalances, and the broker passes on whatever a client sent.
    if consumer:
        with suppress(*_MALFORMED):
            topics = _decoded(classes.ConsumerProtocolSubscription, member.member_metadata).topics
            subscribed = tuple(filter(None, topics))
        with suppress(*_MALFORMED):
            owned = _decoded(
                classes.ConsumerProtocolAssignment, member.member_assignment
            ).partitions()
            assigned = tuple(
                sorted(TopicPartition(*at) for at in owned if at.topic and at.partition >= 0)
            )
    return Member(
        id=member.member_id,
        client_id=member.client_id,
        host=member.client_host,
        instance_id=member.group_instance_id or "",
        subscribed=subscribed,
        assigned=assigned,
    )


def _decoded(schema: Any, data: bytes) -> Any:
    # Later versions only append fields, which some clients announce and then leave out.
    return schema.decode(bytes(data[2:]), version=0, header=False)


def modern_member(row: Any) -> Member:
    """Of a KIP-848 group or a share group."""
    assigned = (
        TopicPartition(topic.topic_name, number)
        for topic in row.assignment.topic_partitions
        for number in topic.partitions
    )
    return _member(row, row.subscribed_topic_names, assigned)


def streams_members(connection: Connection, group: Any) -> tuple[Member, ...]:
    """They hold tasks. Task n of a subtopology reads partition n of each of its sources."""
    sources = {
        part.subtopology_id: [
            *part.source_topics,
            *(t.name for t in part.repartition_source_topics),
        ]
        for part in (group.topology and group.topology.subtopologies) or ()
    }
    topics = describe_topics(connection, chain(*sources.values()))
    # One source may have fewer partitions than another.
    existing = {at for one in topics.values() if isinstance(one, Topic) for at in one.addresses}

    def assigned(row: Any) -> set[TopicPartition]:
        return existing.intersection(
            TopicPartition(topic, number)
            for tasks in row.assignment.active_tasks
            for topic in sources.get(tasks.subtopology_id, ())
            for number in tasks.partitions
        )

    return tuple(_member(row, topics, assigned(row)) for row in group.members)


def _member(row: Any, subscribed: Iterable[str], assigned: Iterable[TopicPartition]) -> Member:
    return Member(
        id=row.member_id,
        client_id=row.client_id,
        host=row.client_host,
        instance_id=getattr(row, "instance_id", None) or "",
        subscribed=tuple(subscribed),
        assigned=tuple(sorted(assigned)),
    )

"""Groups and their members, under each protocol: classic, KIP-848, share and streams."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound, Unreachable, unwrap
from clusters.kafka.client.causes import Unsupported
from clusters.kafka.client.coordinators import (
    CoordinatorRequest,
    CoordinatorRow,
    group_coordinator,
    group_rows,
    send_to_coordinators,
)
from clusters.kafka.client.requests import (
    BrokerRequest,
    error_in,
    newest_version,
    protocol,
    send_to_every_broker,
    send_write,
)
from clusters.kafka.client.responses import RequiredPermission, missing
from clusters.kafka.members import Member, classic_member, modern_member, streams_members
from clusters.kafka.topics import Topic, TopicPartition, describe_topics

OFFSETS_TOPIC = "__consumer_offsets"


@dataclass(frozen=True)
class Group:
    name: str
    # Kafka's spelling, such as Stable or PreparingRebalance. Empty text if it is not known.
    state: str
    # "consumer", "connect", "sr", "share"; empty for a group that commits without joining.
    protocol_type: str
    # "classic", "consumer" (KIP-848), "share" or "streams".
    type: str
    coordinator: int
    assignor: str = ""
    # In the broker's order. None until described.
    members: tuple[Member, ...] | None = None
    # Set by a scope that has left out some of its topics, and the members that read only those.
    hidden_topics: bool = False
    hidden_members: bool = False

    @property
    def consumes(self) -> bool:
        """Connect workers and registries use a group only to divide their work."""
        return self.protocol_type in ("", "consumer", "share", "streams")

    @property
    def active(self) -> bool:
        return self.members != () or self.hidden_members

    @property
    def member_count(self) -> int | None:
        return None if self.members is None else len(self.members)

    @property
    def owners(self) -> dict[TopicPartition, Member]:
        return {address: member for member in self.members or () for address in member.assigned}

    @property
    def topics(self) -> set[str]:
        """Those that its members subscribe to or are assigned."""
        subscribed = {topic for member in self.members or () for topic in member.subscribed}
        return subscribed | {address.topic for address in self.owners}

    def has_left(self, topic: str) -> bool:
        """It is running on other topics only."""
        topics = self.topics
        elsewhere = bool(topics) or self.hidden_members
        return self.state == "Stable" and elsewhere and topic not in topics


@dataclass(frozen=True)
class GroupListing:
    # Sorted by name, without members.
    groups: dict[str, Group]
    # Why some groups may be missing.
    errors: list[ClusterError]


def list_groups(connection: Connection) -> GroupListing:
    """Every group that the principal may describe."""
    replies = send_to_every_broker(connection, protocol().ListGroupsRequest)
    errors = [reply for reply in replies.values() if isinstance(reply, ClusterError)]
    if errors and len(errors) == len(replies):
        raise errors[0]
    return GroupListing(_listed(replies), errors + _missing_coordinators(connection))


def describe_group(connection: Connection, name: str) -> Group:
    return unwrap(describe_groups(connection, [name])[name])


def describe_groups(
    connection: Connection, names: Iterable[str]
) -> dict[str, Group | ClusterError]:
    """The named groups, sorted. One that Kafka calls Dead is `NotFound`."""
    classes = protocol()
    classic = CoordinatorRequest(
        lambda batch: classes.DescribeGroupsRequest(groups=batch), group_rows
    )
    found = _describe(connection, names, classic, _classic_group)
    # Each kind of group has a request of its own, to which the other kinds do not exist.
    for request_class, convert in (
        (classes.ConsumerGroupDescribeRequest, partial(_modern_group, "consumer")),
        (classes.ShareGroupDescribeRequest, partial(_modern_group, "share")),
        (classes.StreamsGroupDescribeRequest, partial(_streams_group, connection)),
    ):
        absent = [name for name, group in found.items() if isinstance(group, NotFound)]
        if absent and newest_version(connection, request_class) >= request_class.max_version:
            found |= _describe_modern(connection, absent, request_class, convert)
    return found


def delete_group(connection: Connection, name: str) -> None:
    """The broker refuses a group that has members."""
    need = RequiredPermission("DELETE", "group", name)
    request = protocol().DeleteGroupsRequest(groups_names=[name])
    [row] = send_write(
        connection, BrokerRequest(group_coordinator(connection, name), request), need
    ).results
    if error := error_in(connection, row, need, write=True):
        raise error


def _listed(replies: Mapping[int, Any | ClusterError]) -> dict[str, Group]:
    groups = (
        Group(
            name=row.group_id,
            state=row.group_state,
            protocol_type=row.protocol_type,
            type=(row.group_type or "classic").lower(),
            coordinator=broker,
            members=() if row.group_state == "Empty" else None,
        )
        for broker, reply in replies.items()
        if not isinstance(reply, ClusterError)
        for row in reply.groups
    )
    return {group.name: group for group in sorted(groups, key=lambda group: group.name)}


def _missing_coordinators(connection: Connection) -> list[ClusterError]:
    """No broker lists the groups that are stored on a partition without a leader."""
    topic = describe_topics(connection, [OFFSETS_TOPIC])[OFFSETS_TOPIC]
    if not isinstance(topic, Topic):
        return []
    offline = sum(partition.leader is None for partition in topic.partitions)
    reason = (
        f"{offline} of the {len(topic.partitions)} partitions of {OFFSETS_TOPIC} have no leader, "
        "so their groups have no coordinator."
    )
    return [Unreachable(reason)] if offline else []


def _describe(
    connection: Connection,
    names: Iterable[str],
    spec: CoordinatorRequest,
    convert: Callable[[CoordinatorRow], Group],
) -> dict[str, Group | ClusterError]:
    def outcome(name: str, row: CoordinatorRow | ClusterError) -> Group | ClusterError:
        if isinstance(row, ClusterError):
            return row
        if row.fields.group_state == "Dead":
            return missing(connection, RequiredPermission("DESCRIBE", "group", name))
        return convert(row)

    rows = send_to_coordinators(connection, names, spec)
    return {name: outcome(name, row) for name, row in rows.items()}


def _classic_group(row: CoordinatorRow) -> Group:
    coordinator, group = row
    consumers = group.protocol_type == "consumer"
    return Group(
        name=group.group_id,
        state=group.group_state,
        protocol_type=group.protocol_type,
        type="classic",
        coordinator=coordinator,
        assignor=group.protocol_data,
        members=tuple(classic_member(member, consumers) for member in group.members),
    )


def _describe_modern(
    connection: Connection,
    names: list[str],
    request_class: Any,
    convert: Callable[[CoordinatorRow], Group],
) -> dict[str, Group | ClusterError]:
    spec = CoordinatorRequest(lambda batch: request_class(group_ids=batch), group_rows)
    found = _describe(connection, names, spec, convert)
    # A broker with this kind of group switched off refuses the request: the group is still absent.
    return {name: group for name, group in found.items() if not isinstance(group, Unsupported)}


def _modern_group(kind: str, row: CoordinatorRow) -> Group:
    coordinator, group = row
    members = tuple(map(modern_member, group.members))
    return Group(
        group.group_id, group.group_state, kind, kind, coordinator, group.assignor_name, members
    )


def _streams_group(connection: Connection, row: CoordinatorRow) -> Group:
    coordinator, group = row
    members = streams_members(connection, group)
    return Group(group.group_id, group.group_state, "streams", "streams", coordinator, "", members)

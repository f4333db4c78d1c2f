"""What the broker says that the principal may do, for writes that Kafka cannot validate."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaError

from clusters.connection import Connection
from clusters.kafka.client.requests import metadata, protocol, send_read
from clusters.kafka.client.responses import RequiredPermission, explain
from clusters.kafka.groups import Group

# Codes of Kafka's ACL operations; None where the broker does not say.
Operations = frozenset[int] | None

_CODES = {"READ": 3, "DELETE": 6, "CLUSTER_ACTION": 9}
_REFUSALS = {
    "topic": KafkaError.TOPIC_AUTHORIZATION_FAILED,
    "group": KafkaError.GROUP_AUTHORIZATION_FAILED,
}
_NOT_GIVEN = -(2**31)


def require_permission(
    connection: Connection, allowed: Operations, need: RequiredPermission
) -> None:
    """Raises what the write itself would."""
    if allowed is not None and _CODES[need.permission] not in allowed:
        raise explain(connection, KafkaError(_REFUSALS[need.kind]), need)


def topic_operations(connection: Connection, names: Iterable[str]) -> dict[str, Operations]:
    rows = metadata(connection, list(names), permissions=True).topics
    return {row.name: _operations(row.authorized_operations) for row in rows}


def group_operations(connection: Connection, group: Group) -> Operations:
    classes = protocol()
    if request_class := {
        "consumer": classes.ConsumerGroupDescribeRequest,
        "share": classes.ShareGroupDescribeRequest,
        "streams": classes.StreamsGroupDescribeRequest,
    }.get(group.type):
        request = request_class(group_ids=[group.name], include_authorized_operations=True)
    else:
        request = classes.DescribeGroupsRequest(
            groups=[group.name], include_authorized_operations=True
        )
    need = RequiredPermission("DESCRIBE", "group", group.name)
    [row] = send_read(connection, request, need, group.coordinator).groups
    return _operations(row.authorized_operations)


def may_delete_any_topic(connection: Connection) -> bool:
    """ALL on the cluster allows it, which no topic's own operations show.

    Nor does Kafka report ALL. CLUSTER_ACTION, which only brokers need, stands in for it.
    """
    request = protocol().MetadataRequest(
        topics=[], include_cluster_authorized_operations=True, max_version=10
    )
    allowed = _operations(
        send_read(connection, request, RequiredPermission("DESCRIBE")).authorized_operations
    )
    return allowed is None or _CODES["CLUSTER_ACTION"] in allowed


def _operations(given: Any) -> Operations:
    """kafka-python's own classes give a set, and ours the bits."""
    if isinstance(given, set):
        return frozenset(given)
    if given in (None, _NOT_GIVEN):
        return None
    return frozenset(code for code in _CODES.values() if given >> code & 1)

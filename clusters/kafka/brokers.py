"""A cluster's brokers."""

from dataclasses import dataclass

from clusters.connection import Connection
from clusters.kafka.client.requests import metadata


@dataclass(frozen=True)
class Broker:
    id: int
    host: str
    port: int
    rack: str


@dataclass(frozen=True)
class ClusterDescription:
    id: str
    # Under KRaft this is any live broker, since clients never see the real controllers.
    controller: int | None
    # Only those that the cluster believes to be alive, sorted by id.
    brokers: tuple[Broker, ...]


def describe_cluster(connection: Connection) -> ClusterDescription:
    reply = metadata(connection, [])
    return ClusterDescription(
        id=reply.cluster_id or "",
        controller=reply.controller_id if reply.controller_id >= 0 else None,
        brokers=tuple(
            Broker(node.node_id, node.host, node.port, node.rack or "")
            for node in sorted(reply.brokers, key=lambda node: node.node_id)
        ),
    )

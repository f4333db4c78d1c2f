"""A cluster's brokers."""

from dataclasses import dataclass

from clusters.connection import Connection
from clusters.kafka.answers import Need, answer
from clusters.kafka.clients import REQUEST_TIMEOUT, admin_client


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
    future = admin_client(connection).describe_cluster(request_timeout=REQUEST_TIMEOUT)
    found = answer(connection, future, Need("DESCRIBE"))
    return ClusterDescription(
        id=found.cluster_id or "",
        controller=found.controller.id if found.controller else None,
        brokers=tuple(
            Broker(node.id, node.host, node.port, node.rack or "")
            for node in sorted(found.nodes, key=lambda node: node.id)
        ),
    )

import time

from clusters.connection import Connection
from clusters.deadline import Deadline
from clusters.errors import ClusterError
from clusters.kafka.brokers import ClusterDescription, describe_cluster
from clusters.kafka.client.throttling import throttled_since
from clusters.results import Output
from tools.batch import for_each
from tools.context import ToolContext
from tools.declaration import NoArguments, read_tool

PATIENCE_SECONDS = 4.0


class ClusterEntry(Output):
    name: str
    connected: bool
    read_only: bool
    throttled: bool = False


class ClusterList(Output):
    clusters: list[ClusterEntry]
    count: int


@read_tool
def list_clusters(context: ToolContext, _: NoArguments) -> ClusterList:
    """List the clusters you may use, whether each answers now, and whether you may write to it.
    These are the names for destination_cluster and compare_clusters.
    """
    endpoints = context.usable_endpoints()
    writable = {access.cluster.name for access in endpoints if not access.read_only}
    connections = sorted({access.connection for access in endpoints}, key=lambda one: one.name)
    began = time.monotonic()
    answers = for_each(_ask, connections)
    throttled = {connection for connection in connections if throttled_since(connection, began)}
    clusters = [
        ClusterEntry(
            name=connection.name,
            connected=connection in throttled or not isinstance(outcome, ClusterError),
            read_only=connection.name not in writable,
            throttled=connection in throttled,
        )
        for connection, outcome in zip(connections, answers, strict=True)
    ]
    return ClusterList(clusters=clusters, count=len(clusters))


def _ask(connection: Connection) -> ClusterDescription:
    return Deadline(PATIENCE_SECONDS, "No answer came.").run(describe_cluster, connection)

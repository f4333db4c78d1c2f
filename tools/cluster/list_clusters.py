import time

from clusters.deadline import Deadline
from clusters.errors import ClusterError
from clusters.kafka.brokers import ClusterDescription
from clusters.results import Output
from clusters.scoped.cluster import ScopedCluster
from tools.batch import for_each
from tools.context import ToolContext
from tools.declaration import NoArguments, read_tool

TIMEOUT_SECONDS = 4.0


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
    clusters = {access.cluster.name: access.cluster for access in endpoints}
    names, began = sorted(clusters), time.monotonic()
    answers = for_each(_describe, [clusters[name] for name in names])
    throttled = {name for name in names if clusters[name].brokers.quota_warning(began)}
    entries = [
        ClusterEntry(
            name=name,
            connected=name in throttled or not isinstance(answer, ClusterError),
            read_only=name not in writable,
            throttled=name in throttled,
        )
        for name, answer in zip(names, answers, strict=True)
    ]
    return ClusterList(clusters=entries, count=len(entries))


def _describe(cluster: ScopedCluster) -> ClusterDescription:
    return Deadline(TIMEOUT_SECONDS, "No answer came.").run(cluster.brokers.describe)

"""Consumer groups on a large cluster, against Kafka's own tool."""

import os
from functools import partial

from benchmarks.harness import Bench, Measured, Table, ratio
from benchmarks.harness.big_cluster import GROUPS, BigCluster, big_cluster, grow_groups
from benchmarks.harness.tour import collect_lag_once
from clusters.lag import collector
from clusters.lag.models import Snapshot
from clusters.lag.store import LagStore
from kafkamcp.sandbox import tool_command
from tests.support.agent import bearer, http_client
from tests.support.rows import add_cluster

LISTED_GROUPS = 500


def run(bench: Bench) -> None:
    cluster = big_cluster(bench)
    table = Table(
        "Consumer groups",
        *("Work", "Groups", "Time", "CPU", "kafka-consumer-groups --describe", "Speed-up"),
    )
    listed, collected = bench.scaled(LISTED_GROUPS), bench.scaled(GROUPS)

    def row(name: str, groups: int, ours: Measured, theirs: Measured) -> None:
        speed_up = ratio(theirs.seconds, ours.seconds)
        table.row(name, f"{groups:,}", ours.time, ours.cpu, theirs.time, speed_up)

    grow_groups(cluster, listed)
    if bench.wants("list_consumer_groups"):
        ours = bench.time(partial(cluster.agent.call, "list_consumer_groups", limit=listed))
        assert len(ours.result["groups"]) == listed
        row("list_consumer_groups", listed, ours, _kafkas_tool(bench, cluster))
    if not bench.wants("collector cycle"):
        return

    grow_groups(cluster, collected)
    theirs = _kafkas_tool(bench, cluster)
    # Lag is switched off on these clusters, so the server's collector leaves them alone.
    first = bench.time(lambda: _cycle(add_cluster(cluster.brokers).pk), pid=os.getpid())
    row("collector cycle, the first", collected, first, theirs)
    watched = add_cluster(cluster.brokers)
    _cycle(watched.pk)
    later = bench.time(partial(_cycle, watched.pk), pid=os.getpid())
    assert later.result == _total_lag(theirs.result)
    row("collector cycle, a later one", collected, later, theirs)

    collect_lag_once(watched)
    agent = bench.connect(watched)
    for tool, arguments in {
        "find_lagging_groups": {},
        "get_consumer_group_lag": {"group": cluster.groups[1]},
        "diagnose": {"group": cluster.groups[1]},
    }.items():
        row(tool, collected, bench.time(partial(agent.call, tool, **arguments)), theirs)
    with http_client(headers=bearer(agent.secret)) as client:
        scrape = bench.time(lambda: client.get(f"{bench.server.url}/metrics").raise_for_status())
    row("/metrics", collected, scrape, theirs)


def _cycle(cluster_id: int) -> int:
    """A whole cycle, stored. Gives the lag of all groups."""
    Snapshot.objects.filter(pk=cluster_id).update(started_at=None)
    assert collector.collect(cluster_id)
    return sum(summary.total_lag or 0 for summary in LagStore(cluster_id).summaries())


def _kafkas_tool(bench: Bench, cluster: BigCluster) -> Measured:
    command = [*tool_command("ConsumerGroupCommand"), "--bootstrap-server", cluster.brokers]
    return bench.time_command([*command, "--describe", "--all-groups"])


def _total_lag(description: str) -> int:
    rows = (line.split() for line in description.splitlines() if line.startswith("service-"))
    return sum(int(row[5]) for row in rows if row[5] != "-")

"""Topic metadata on a large cluster, against Kafka's own tool, and batches against single calls."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.harness import Bench, Table, ratio
from benchmarks.harness.big_cluster import TEAMS, BigCluster, big_cluster
from benchmarks.harness.measuring import Measured
from kafkamcp.sandbox import tool_command

EVERYTHING = 100_000
SCOPED_ENDPOINTS = 50
OVERRIDDEN = "return 'retention.ms' in configs"

# A row's tool and arguments, then the options by which kafka-topics gives the same facts.
LISTINGS: dict[str, tuple[str, dict[str, Any], list[str]]] = {
    "list_topics, every topic": ("list_topics", {"limit": EVERYTHING}, []),
    "list_topics, first page": ("list_topics", {}, []),
    "list_topics, script on configs": (
        "list_topics",
        {"script": OVERRIDDEN, "limit": EVERYTHING},
        ["--topics-with-overrides"],
    ),
    "cluster_health": ("cluster_health", {}, ["--under-min-isr-partitions"]),
}
BATCHES: dict[str, tuple[int, dict[str, Any]]] = {
    "describe_topic": (20, {}),
    "alter_topic_config": (100, {"set": {"max.message.bytes": "2000000"}}),
    "delete_topic": (100, {}),
}


def run(bench: Bench) -> None:
    if listings := list(filter(bench.wants, LISTINGS)):
        _listings(bench, big_cluster(bench), listings)
    if batches := list(filter(bench.wants, BATCHES)):
        _batches(bench, big_cluster(bench), batches)
    if bench.wants("list_topics, scoped"):
        _scoped_listings(bench, big_cluster(bench))


def _listings(bench: Bench, cluster: BigCluster, rows: list[str]) -> None:
    table = Table(
        f"{len(cluster.names):,} topics",
        *("Call", "Time", "Server CPU", "kafka-topics --describe", "Speed-up"),
    )
    describe = [*tool_command("TopicCommand"), "--bootstrap-server", cluster.brokers, "--describe"]
    for row in rows:
        tool, arguments, options = LISTINGS[row]
        theirs = bench.time_command([*describe, *options])
        ours = bench.time(partial(cluster.agent.call, tool, **arguments))
        if arguments == {"limit": EVERYTHING}:
            assert len(ours.result["topics"]) == theirs.result.count("PartitionCount")
        table.row(row, ours.time, ours.cpu, theirs.time, ratio(theirs.seconds, ours.seconds))


def _scoped_listings(bench: Bench, cluster: BigCluster) -> None:
    """The endpoints take turns, so that a slow moment of the machine does not favour one."""
    row = cluster.agent.endpoint.cluster
    teams = [
        bench.connect(row, scope={"topics": {"write": [f"team-{number % TEAMS:02}.*"]}})
        for number in range(SCOPED_ENDPOINTS - 1)
    ]
    wide = {"read": ["team-*"], "write": ["team-00.*"], "deny": ["*.secrets", "*-pii"]}
    callers = {
        "no scope": [cluster.agent],
        "a scope that matches every topic": [bench.connect(row, scope={"topics": wide})],
        "one team's scope": teams,
    }
    runs: dict[str, list[Measured]] = {name: [] for name in callers}
    for turn in range(len(teams)):
        for name, agents in callers.items():
            listing = partial(agents[turn % len(agents)].call, "list_topics", limit=EVERYTHING)
            runs[name].append(bench.time(listing))
    table = Table(
        f"list_topics with {len(cluster.names):,} topics and {SCOPED_ENDPOINTS} scoped endpoints",
        *("Endpoint", "Topics listed", "Time", "Server CPU"),
    )
    for name, measured in runs.items():
        middle = sorted(measured, key=lambda run: run.seconds)[len(measured) // 2]
        table.row(name, len(middle.result["topics"]), middle.time, middle.cpu)


def _batches(bench: Bench, cluster: BigCluster, tools: list[str]) -> None:
    table = Table(
        "Batches (writes as previews)",
        "Tool",
        "Items",
        "Batch",
        "Server CPU",
        "One by one",
        "Server CPU",
        "Speed-up",
    )
    for name in cluster.names[:20]:
        cluster.topics.produce(name, [b"message"] * 10)
    for tool in tools:
        size, fields = BATCHES[tool]
        items = [{"topic": name, **fields} for name in cluster.names[:size]]
        together = bench.time(_calls(cluster, tool, [items]))
        apart = bench.time(_calls(cluster, tool, [[item] for item in items]))
        table.row(
            tool,
            len(items),
            together.time,
            together.cpu,
            apart.time,
            apart.cpu,
            ratio(apart.seconds, together.seconds),
        )


def _calls(cluster: BigCluster, tool: str, batches: list[Any]) -> Callable[[], None]:
    def call_each() -> None:
        for items in batches:
            answer = cluster.agent.call(tool, items=items)
            assert not answer["failed"], answer

    return call_each

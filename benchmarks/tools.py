"""Each tool over HTTP and stdio, on a small cluster and on one with 2,000 topics and groups."""

import json
from functools import partial

from benchmarks.harness import Bench, Table
from benchmarks.harness.big_cluster import big_cluster_with_groups
from benchmarks.harness.tour import Calls, collect_lag_once, kafka_calls, other_calls
from clusters.registry.client import registry_for
from clusters.registry.schemas import StoredSchema
from endpoints.catalogue import all_tools
from kafkamcp.sandbox import Sandbox
from tests.support.agent import Agent
from tests.support.rows import add_cluster, add_endpoint, add_token
from tests.support.server import environment
from tests.support.topics import Topics

AUTHORIZER = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
}


def run(bench: Bench) -> None:
    with Sandbox(registry=True, benchmark=True, broker_config=AUTHORIZER) as sandbox:
        small = _time_tools(bench, sandbox.brokers, sandbox.schema_registry)
    assert small.keys() == all_tools().keys(), small.keys() ^ all_tools().keys()
    large = _time_tools(bench, big_cluster_with_groups(bench).brokers, None)
    table = Table(
        "Every tool",
        *("Tool", "Small, HTTP", "Small, stdio", "Large, HTTP", "Large, stdio"),
        "Largest answer",
    )
    for tool, (*times, size) in sorted(small.items()):
        *large_times, large_size = large.get(tool, ("", "", 0))
        table.row(tool, *times, *large_times, f"{max(size, large_size) / 1000:.1f} kB")


def _time_tools(
    bench: Bench, brokers: str, registry: str | None
) -> dict[str, tuple[str, str, int]]:
    """Without a registry, only the tools whose time depends on the cluster."""
    cluster = add_cluster(brokers, registry)
    calls = kafka_calls(Topics(brokers), cluster.name)
    collect_lag_once(cluster)
    endpoint = add_endpoint(cluster, approval=True)
    url, variables = bench.server.url + endpoint.path, environment(bench.data_dir, LOG_LEVEL="warn")
    if settings := cluster.decoding().registry:
        registry_for(settings).register("tour-value", StoredSchema("avro", '"string"', ()))
        calls |= {"get_schema": {"items": [{"subject": "tour-value"}]}, "list_acls": {}}
    with (
        Agent.over_http(url, add_token(endpoint).secret) as http,
        Agent.over_stdio(variables, "--endpoint", endpoint.name) as stdio,
    ):
        over_http, over_stdio = (
            _time_calls(bench, agent, calls | (other_calls(agent, calls) if registry else {}))
            for agent in (http, stdio)
        )
    cluster.delete()
    return {tool: (time, over_stdio[tool][0], size) for tool, (time, size) in over_http.items()}


def _time_calls(bench: Bench, agent: Agent, calls: Calls) -> dict[str, tuple[str, int]]:
    timings = {}
    for tool, arguments in calls.items():
        answer = agent.call(tool, **arguments)
        assert not answer.get("failed"), answer
        size = len(json.dumps(answer, separators=(",", ":")))
        timings[tool] = bench.time(partial(agent.call, tool, **arguments)).time, size
    return timings

"""The scans of this checkout beside those of other commits, in turns on the same topics."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Table, duration, ratio
from benchmarks.harness.measuring import in_turns
from benchmarks.scans import MASK, cases, count_matches, filled_topic, wanted_searches
from tests.support.agent import Agent
from tests.support.commits import variables_for
from tests.support.server import Server


def run(bench: Bench) -> None:
    folder = bench.data_dir / "commits"
    others = [variables_for(commit, folder / commit / "source") for commit in bench.commits]
    servers = [
        _server(bench, folder / name, variables)
        for name, variables in zip(["ours", *bench.commits], [{}, *others], strict=True)
    ]
    plain, masked = (
        [bench.enter_context(Agent.over_http(f"{one.url}/mcp/{name}")) for one in servers]
        for name in ("plain", "masked")
    )
    table = Table(
        "Scans beside other commits",
        *("Topic: what the script reads", "Ours"),
        *(f"÷ {commit}" for commit in bench.commits),
    )

    def compare(row: str, agents: list[Agent], call: Any) -> None:
        calls = [partial(call, agent) for agent in agents]
        # This also warms each server up.
        counts = {each()["match_count"] for each in calls}
        assert len(counts) == 1, counts
        ours, *theirs = in_turns(*calls, rounds=bench.repeat)
        table.row(row, duration(ours), *(ratio(seconds, ours) for seconds in theirs))

    for topic in cases.TOPICS:
        if not (searches := wanted_searches(bench, topic)):
            continue
        with filled_topic(bench, topic) as name:
            for search in searches:
                count = partial(count_matches, topic=name, script=search.script)
                compare(f"{topic.name}: {search.name}", plain, count)
                if topic is cases.MAIN:
                    compare(f"{topic.name}, masked: {search.name}", masked, count)
            if topic is cases.MAIN:
                compare(f"{topic.name}: newest 10", plain, partial(_newest, name))


def _server(bench: Bench, folder: Path, variables: dict[str, Any]) -> Server:
    """From a config file, since each commit has tables of its own."""
    cluster = {
        "brokers": bench.kafka.brokers,
        "schema_registry": {"urls": [bench.kafka.schema_registry]},
        "topic_formats": {"msgpack-*": {"value": {"format": "msgpack"}}},
        "lag": {"enabled": False},
    }
    endpoint = {"cluster": "main", "auth": "none"}
    mask = MASK | {"fields": [MASK["fields"]]}
    endpoints = {"plain": endpoint, "masked": endpoint | {"masking": [mask]}}
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "kafka-mcp.json"
    file.write_text(json.dumps({"clusters": {"main": cluster}, "endpoints": endpoints}))
    return bench.enter_context(Server(folder, CONFIG_FILE=file, **variables))


def _newest(topic: str, agent: Agent) -> Any:
    return agent.call("search_messages", topic=topic, script=cases.FAILED_ORDER)

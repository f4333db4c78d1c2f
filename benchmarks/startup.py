"""From a command's start to its first answers, on a small cluster and on a large one."""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.harness import Bench, Table, duration, ratio
from benchmarks.harness.bare_client import BareClient
from benchmarks.harness.big_cluster import big_cluster_with_groups
from tests.support.server import KAFKA_MCP, Server, environment

ROUNDS = 5
CLIENT = {"name": "benchmark", "version": "1"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT}
QUESTIONS = [
    {"id": 1, "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
    {"id": 3, "method": "tools/call", "params": {"name": "list_topics", "arguments": {}}},
]
MOMENTS = [
    "stdio answers tools/list",
    "stdio answers list_topics",
    "--server listens",
    "--server answers list_topics",
]


def run(bench: Bench) -> None:
    configs = [
        _config(bench.data_dir / "small", bench.kafka.brokers),
        _config(bench.data_dir / "large", big_cluster_with_groups(bench).brokers),
    ]
    first = [_stdio(config)[0] for config in configs]
    rounds = [
        [_import_sdk(), *(seconds for one in configs for seconds in _stdio(one) + _server(one))]
        for _ in range(ROUNDS)
    ]
    sdk, *medians = map(median, zip(*rounds, strict=True))
    rows = zip(MOMENTS, medians[: len(MOMENTS)], medians[len(MOMENTS) :], strict=True)
    table = Table("Start-up", "Until", "Small", "Large", "Importing the MCP SDK", "Large ÷ SDK")
    for moment, small, large in [*rows, (f"{MOMENTS[0]}, with no database yet", *first)]:
        table.row(moment, duration(small), duration(large), duration(sdk), ratio(large, sdk))


def _config(home: Path, brokers: str) -> Path:
    """Its folder is also the data directory."""
    home.mkdir()
    config = home / "kafka-mcp.json"
    endpoints = {"main": {"cluster": "main", "auth": "none"}}
    config.write_text(
        json.dumps({"clusters": {"main": {"brokers": brokers}}, "endpoints": endpoints})
    )
    return config


def _import_sdk() -> float:
    started = time.perf_counter()
    command = [sys.executable, "-c", "import mcp.server; print(flush=True)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        return time.perf_counter() - started


def _stdio(config: Path) -> list[float]:
    started, answered = time.perf_counter(), []
    with subprocess.Popen(
        KAFKA_MCP,
        env=environment(config.parent, CONFIG_FILE=config, LOG_LEVEL="warn"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stdin and process.stdout
        for question in QUESTIONS:
            print(json.dumps({"jsonrpc": "2.0", **question}), file=process.stdin, flush=True)
            if "id" in question:
                answer = json.loads(process.stdout.readline())
                answered.append(time.perf_counter() - started)
                assert not answer["result"].get("isError"), answer
    return answered[1:]


def _server(config: Path) -> list[float]:
    started = time.perf_counter()
    with Server(config.parent, CONFIG_FILE=config) as server:
        listening = time.perf_counter() - started
        BareClient(f"{server.url}/mcp/main").call("list_topics", {})
        return [listening, time.perf_counter() - started]

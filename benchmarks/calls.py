"""What a small call costs beyond the SDK's own work, idle and during scans, and start-up."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from threading import Event
from typing import Any

from benchmarks.harness import Bench, Table, ratio
from benchmarks.harness.bare_client import BareClient
from kafkamcp.sandbox.ports import free_port
from tests.support.server import KAFKA_MCP, Server, environment

ROUNDS = 1000
EMPTY_SERVER = Path(__file__).parent / "harness" / "empty_server.py"


def run(bench: Bench) -> None:
    with bench.topic(4) as topic:
        values = [json.dumps({"id": number, "note": "x" * 300}) for number in range(50_000)]
        for _ in range(bench.scaled(20)):
            bench.topics.produce(topic, values)
        small_calls = {
            "server_config": {},
            "get_message": {"items": [{"topic": topic, "partition": 0, "offset": 100}]},
        }
        if bench.wants("overhead"):
            _overhead(bench, small_calls)
        if bench.wants("during scans"):
            _during_scans(bench, topic, small_calls)
    if bench.wants("start-up"):
        _start_up(bench)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.2f} ms" if seconds < 0.1 else f"{seconds * 1000:,.0f} ms"


def _client(bench: Bench) -> BareClient:
    return BareClient(bench.agent.url, bench.agent.secret)


def _overhead(bench: Bench, calls: dict[str, Any]) -> None:
    port = free_port()
    command = [sys.executable, str(EMPTY_SERVER), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            empty, ours = BareClient(f"http://127.0.0.1:{port}/"), _client(bench)
            table = Table("Cost of a call", "Tool", "Median", "Empty handler", "Ours ÷ empty")
            for tool, arguments in calls.items():
                # Taking turns call by call would charge our background work to the empty handler.
                floor, cost = (
                    median(client.seconds(tool, arguments) for _ in range(ROUNDS))
                    for client in (empty, ours)
                )
                table.row(tool, milliseconds(cost), milliseconds(floor), ratio(cost, floor))
        finally:
            process.terminate()


def _during_scans(bench: Bench, topic: str, calls: dict[str, Any]) -> None:
    client, enough = _client(bench), Event()

    def p95() -> list[float]:
        timings = ([client.seconds(*call) for _ in range(ROUNDS)] for call in calls.items())
        return [quantiles(seconds, n=20)[-1] for seconds in timings]

    def keep_scanning() -> None:
        scanner = _client(bench)
        whole = {"topic": topic, "count_only": True, "max_messages_scanned": 10**8}
        while not enough.is_set():
            scanner.call("search_messages", whole | {"script": "return value.id === 7"})

    idle = p95()
    with ThreadPoolExecutor() as threads:
        scans = [threads.submit(keep_scanning) for _ in range(2)]
        try:
            time.sleep(1)
            busy = p95()
        finally:
            enough.set()
    for scan in scans:
        scan.result()
    table = Table("A small call during two full scans", "Tool", "p95", "Idle p95", "Busy ÷ idle")
    for tool, during, before in zip(calls, busy, idle, strict=True):
        table.row(tool, milliseconds(during), milliseconds(before), ratio(during, before))


def _start_up(bench: Bench) -> None:
    home = bench.data_dir / "start-up"
    home.mkdir()
    config = home / "kafka-mcp.json"
    config.write_text(json.dumps({"clusters": {"main": {"brokers": bench.kafka.brokers}}}))
    client = {"name": "benchmark", "version": "1"}
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    requests = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)

    def until_lines(command: list[str], lines: int) -> float:
        started = time.perf_counter()
        with subprocess.Popen(
            command,
            env=environment(home, CONFIG_FILE=config),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            assert process.stdin and process.stdout
            print(requests, end="", file=process.stdin, flush=True)
            assert all(process.stdout.readline() for _ in range(lines))
            return time.perf_counter() - started

    def server() -> float:
        started = time.perf_counter()
        with Server(home, CONFIG_FILE=config):
            return time.perf_counter() - started

    first = until_lines(KAFKA_MCP, 2)
    importing = [sys.executable, "-c", "import mcp.server; print(flush=True)"]
    runs = [(until_lines(importing, 1), until_lines(KAFKA_MCP, 2), server()) for _ in range(5)]
    sdk, stdio, http = map(median, zip(*runs, strict=True))
    table = Table("Start-up", "Until", "Time", "Importing the MCP SDK", "Ours ÷ SDK")
    for name, seconds in (
        ("stdio answers tools/list", stdio),
        ("the same, with no database yet", first),
        ("--server listens", http),
    ):
        table.row(name, milliseconds(seconds), milliseconds(sdk), ratio(seconds, sdk))

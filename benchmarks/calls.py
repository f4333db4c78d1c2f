"""What a small call costs beyond the SDK's own work, idle and during scans."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median, quantiles
from threading import Event
from typing import Any

from benchmarks.harness import Bench, Table, duration, ratio
from benchmarks.harness.bare_client import BareClient
from kafkamcp.sandbox.ports import free_port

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
                table.row(tool, duration(cost), duration(floor), ratio(cost, floor))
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
        table.row(tool, duration(during), duration(before), ratio(during, before))

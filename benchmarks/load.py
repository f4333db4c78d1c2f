"""100 clients make 20,000 mixed calls, on SQLite and on PostgreSQL."""

import json
import random
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import quantiles
from typing import Any

import psutil
import psycopg

from benchmarks.harness import Bench, Table
from benchmarks.harness.bare_client import BareClient
from benchmarks.harness.tour import Calls, kafka_calls
from tests.support.server import Server
from tests.support.server import run as run_command
from tests.support.services import postgresql

CLIENTS = 100
CALLS = 20_000
STAGES = 4

# How often each tool is called. produce_message is confirmed, so it really writes.
MIX = {
    "server_config": 20,
    "get_message": 30,
    "describe_topic": 10,
    "list_topics": 5,
    "describe_consumer_group": 10,
    "consumer_lag": 5,
    "sample_messages": 5,
    "search_messages": 5,
    "commit_offset": 5,
    "produce_message": 5,
}


def run(bench: Bench) -> None:
    calls = kafka_calls(bench.topics, "main")
    calls["produce_message"]["confirm"] = True
    table = Table(
        f"Load from {CLIENTS} clients",
        *("Database", "Calls so far", "Errors", "Audit records", "Calls/s", "p95"),
        *("Memory", "Threads", "Descriptors", "Broker connections"),
    )
    if bench.wants("SQLite"):
        folder = bench.data_dir / "load-sqlite"
        _load(bench, table, "SQLite", calls, folder, f"sqlite:///{folder}/load.sqlite3")
    if bench.wants("PostgreSQL"):
        with postgresql() as database:
            folder = bench.data_dir / "load-postgresql"
            _load(bench, table, "PostgreSQL", calls, folder, database.url)


def _load(bench: Bench, table: Table, name: str, calls: Calls, folder: Path, url: str) -> None:
    folder.mkdir()
    config = folder / "kafka-mcp.json"
    config.write_text(json.dumps({"clusters": {"main": {"brokers": bench.kafka.brokers}}}))
    variables = {"DATABASE_URL": url, "CONFIG_FILE": config}
    create = ("token", "create", "--user=load", "--endpoint=main")
    secret = run_command(folder, *create, **variables).stdout.strip()
    each, errors = bench.scaled(CALLS // CLIENTS // STAGES), []

    with Server(folder, **variables) as server, ThreadPoolExecutor(CLIENTS) as threads:

        def be_a_client(seed: int) -> list[float]:
            client, timings = BareClient(f"{server.url}/mcp/main", secret), []
            for tool in random.Random(seed).choices(list(MIX), list(MIX.values()), k=each):
                try:
                    timings.append(client.seconds(tool, calls[tool]))
                except RuntimeError as error:
                    errors.append(error)
            return timings

        for workload in range(1, STAGES + 1):
            started = time.perf_counter()
            clients = threads.map(be_a_client, range(workload * CLIENTS, (workload + 1) * CLIENTS))
            timings = [seconds for client in clients for seconds in client]
            table.row(
                *(
                    name,
                    f"{workload * each * CLIENTS:,}",
                    len(errors),
                    f"{audited_calls(url).total():,}",
                ),
                f"{len(timings) / (time.perf_counter() - started):,.0f}",
                f"{quantiles(timings, n=20)[-1]:.2f} s",
                *_resources(server.process.pid, bench.kafka.brokers),
            )
    if errors:
        raise errors[0]


def audited_calls(url: str) -> Counter[str]:
    """By tool."""
    path = url.removeprefix("sqlite:///")
    connection: Any = psycopg.connect(url) if path == url else sqlite3.connect(path)
    with closing(connection):
        query = "SELECT action, count(*) FROM audit_auditrecord WHERE kind = 'call' GROUP BY action"
        return Counter(dict(connection.execute(query).fetchall()))


def _resources(pid: int, brokers: str) -> tuple[str, int, int, int]:
    """Of the server, its worker and its scan processes together."""
    root = psutil.Process(pid)
    tree = [root, *root.children(recursive=True)]
    peers = (one.raddr for process in tree for one in process.net_connections() if one.raddr)
    return (
        f"{sum(process.memory_info().rss for process in tree) / 1e6:,.0f} MB",
        sum(process.num_threads() for process in tree),
        sum(process.num_fds() for process in tree),
        sum(f"{peer.ip}:{peer.port}" in brokers for peer in peers),
    )

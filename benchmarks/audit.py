"""How the audit pages fare when the log grows from a thousand rows to a million."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from benchmarks.harness import Bench, Table, duration
from benchmarks.harness.measuring import in_turns, measure
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import http_client
from tests.support.server import KAFKA_MCP, Server
from tests.support.services import postgresql

HOUR_AGO = f"{timezone.now() - timedelta(hours=1):%Y-%m-%dT%H:%M}"
FILTERS = {
    "none": "",
    "a busy person": "user=monitor",
    "a person with one old record": "user=rare",
    "a person with none": "user=nobody",
    "tool": "tool=commit_offset",
    "endpoint": "endpoint=staging",
    "cluster": "cluster=prod",
    "outcome": "outcome=denied",
    "writes only": "writes=on",
    "a busy topic": "topic=topic-1",
    "a group with one old record": "group=rare",
    "session": "session=rare",
    "time": f"until={HOUR_AGO}",
    "the oldest page": "before=60",
    "group, tool and time": f"group=rare&tool=commit_offset&until={HOUR_AGO}",
    "a busy topic and writes": "topic=topic-1&writes=on",
    "person, cluster and outcome": "user=person-3&cluster=prod&outcome=ok",
    "never together: busy endpoint and writes": "endpoint=monitoring&writes=on",
    "never together: busy person and tool": "user=monitor&tool=list_topics",
    "never together: busy group and topic": "group=group-1&topic=topic-1",
    "never together: busy group and tool": "group=group-1&tool=list_topics",
}
CHARTS = {"chart of a day": "", "chart of all time": "user=person-3&since=2000-01-01"}


def run(bench: Bench) -> None:
    for database in filter(bench.wants, ["SQLite", "PostgreSQL"]):
        rows = max(1000, bench.scaled(1000) * 1000)
        with _log(bench, database, 1000) as small, _log(bench, database, rows) as large:
            _filters(database, rows, small, large)
            _export_and_insert(database, rows, large)


def _filters(database: str, rows: int, small: Any, large: Any) -> None:
    table = Table(f"Audit page, {database}", "Filter", "1,000 rows", f"{rows:,} rows", "Ratio")
    paths = {name: f"/audit/?{query}" for name, query in FILTERS.items()}
    paths |= {name: f"/audit/chart/?{query}" for name, query in CHARTS.items()}
    for name, path in paths.items():
        few, many = in_turns(partial(_get, small, path), partial(_get, large, path))
        table.row(name, duration(few), duration(many), f"{many / few:.1f}")


def _export_and_insert(database: str, rows: int, log: Any) -> None:
    def download(stall: float) -> int:
        with log.stream("GET", "/audit/export.csv?cluster=staging") as response:
            time.sleep(stall)
            return sum(map(len, response.iter_raw()))

    table = Table(f"Export and insert, {database}, {rows:,} rows", "What", "Result")
    pid = log.server.process.pid
    idle, prompt = measure(lambda: None, pid), measure(lambda: download(0), pid)
    stalled = measure(lambda: download(prompt.seconds), pid)
    table.row("CSV export", f"{prompt.result / 1e6:,.0f} MB in {prompt.time}")
    for name, export in {"a prompt reader": prompt, "a stalled reader": stalled}.items():
        table.row(
            f"memory added by {name}", f"{(export.peak_bytes - idle.peak_bytes) / 1e6:.0f} MB"
        )
    indexed, bare = _in_its_process(log.server, "time_inserts()")
    table.row("insert", f"{duration(indexed)}, {indexed / bare:.2f} times that without indexes")


@contextmanager
def _log(bench: Bench, database: str, rows: int) -> Iterator[Any]:
    """An auditor's client of a server of its own, which is its `.server`."""
    with ExitStack() as stack:
        url = stack.enter_context(postgresql()).url if database == "PostgreSQL" else None
        server = Server(bench.data_dir / f"audit-{free_port()}", DATABASE_URL=url)
        cookies = _in_its_process(server, f"fill({rows})")
        stack.enter_context(server)
        client = stack.enter_context(http_client(base_url=server.url, cookies=cookies))
        client.server = server
        yield client


def _in_its_process(server: Server, call: str) -> Any:
    code = f"from benchmarks.harness import audit_log; audit_log.{call}"
    environment = server.environment | {"LOG_LEVEL": "error"}
    command = [*KAFKA_MCP, "shell", "--no-imports", "--command", code]
    return json.loads(subprocess.check_output(command, env=environment))


def _get(client: Any, path: str) -> None:
    client.get(path).raise_for_status()

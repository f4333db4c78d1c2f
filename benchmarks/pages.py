"""Every page, and how the audit pages fare when the log grows from a thousand rows to a million."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from statistics import median
from typing import Any

from django.utils import timezone

from audit.models import AuditRecord
from benchmarks.harness import Bench, Table
from benchmarks.harness.measuring import measure
from kafkamcp.sandbox.ports import free_port
from tests.support.agent import http_client
from tests.support.rows import add_cluster, add_endpoint, add_token
from tests.support.server import KAFKA_MCP, Server
from tests.support.services import postgresql
from tests.support.visitors import cookies_of, visitor

ROUNDS = 15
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
    "never together: busy group and tool": "group=group-1&tool=list_topics",
}
CHARTS = {"chart of a day": "", "chart of all time": "user=person-3&since=2000-01-01"}


def run(bench: Bench) -> None:
    if bench.wants("every page"):
        _every_page(bench)
    for database in filter(bench.wants, ["SQLite", "PostgreSQL"]):
        rows = max(1000, bench.scaled(1000) * 1000)
        with _log(bench, database, 1000) as small, _log(bench, database, rows) as large:
            _filters(database, rows, small, large)
            _export_and_insert(database, rows, large)


def _every_page(bench: Bench) -> None:
    add_cluster(f"127.0.0.1:{free_port()}")
    for _ in range(30):
        add_token(add_endpoint(bench.cluster))
    agent = bench.connect(approval=True)
    with bench.topic() as topic:
        items = [{"topic": topic, "value": "x"}]
        asked = [agent.call("produce_message", items=items, confirm=True) for _ in range(25)]
    owner = visitor(is_superuser=True)
    endpoint = add_endpoint(bench.cluster)
    endpoint.granted_users.add(owner.user)
    record = AuditRecord.objects.filter(action="produce_message").first()
    pages = {
        "login": "/login/",
        "overview, with a dead cluster": "/admin/",
        "a cluster's health": f"/admin/health/{bench.cluster.pk}/",
        "clusters": "/admin/clusters/cluster/",
        "a cluster": f"/admin/clusters/cluster/{bench.cluster.pk}/change/",
        "endpoints": "/admin/endpoints/endpoint/",
        "an endpoint": f"/admin/endpoints/endpoint/{endpoint.pk}/change/",
        "tokens": "/admin/endpoints/accesstoken/",
        "my tokens": "/tokens/",
        "people": "/admin/auth/user/",
        "jobs": "/admin/scans/job/",
        "lag": f"/lag/?cluster={bench.cluster.name}",
        "approvals": "/approvals/",
        "an approval": asked[0]["approval"]["url"],
        "audit log": "/audit/",
        "an audit record": record.get_absolute_url(),
    }
    table = Table("Pages", "Page", "Median", "Page ÷ login page")
    with http_client(base_url=bench.server.url, cookies=cookies_of(owner)) as client:
        for name, path in pages.items():
            floor, cost = _in_turns(_getter(client, "/login/"), _getter(client, path))
            table.row(name, _ms(cost), f"{cost / floor:.1f}")


def _filters(database: str, rows: int, small: Any, large: Any) -> None:
    table = Table(f"Audit page, {database}", "Filter", "1,000 rows", f"{rows:,} rows", "Ratio")
    paths = {name: f"/audit/?{query}" for name, query in FILTERS.items()}
    paths |= {name: f"/audit/chart/?{query}" for name, query in CHARTS.items()}
    for name, path in paths.items():
        few, many = _in_turns(_getter(small, path), _getter(large, path))
        table.row(name, _ms(few), _ms(many), f"{many / few:.1f}")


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
    table.row("insert", f"{indexed * 1000:.2f} ms, {indexed / bare:.2f} times that without indexes")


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


def _getter(client: Any, path: str) -> Callable[[], float]:
    def get() -> float:
        began = time.perf_counter()
        client.get(path).raise_for_status()
        return time.perf_counter() - began

    return get


def _in_turns(*getters: Callable[[], float]) -> list[float]:
    """The median of each. Taking turns gives them the same share of any noise."""
    rounds = [[get() for get in getters] for _ in range(ROUNDS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"

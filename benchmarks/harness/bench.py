"""One run's Kafka, server and client, each started when a suite first needs it."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import psutil

from benchmarks.harness.measuring import Measured, measure, measure_command
from kafkamcp.sandbox import Sandbox
from kafkamcp.startup import prepare
from tests.support.agent import Agent
from tests.support.rows import add_cluster, add_endpoint, add_token, unique
from tests.support.server import Server
from tests.support.topics import Topics


class Bench(ExitStack):
    """Whatever a suite enters with `enter_context` lasts until the end of the run."""

    def __init__(
        self, data_dir: Path, scale: float, rows: str, repeat: int, commits: list[str]
    ) -> None:
        super().__init__()
        self.data_dir = data_dir
        self.repeat = repeat
        self.commits = commits
        self._scale = scale
        self._rows = re.compile(rows, re.IGNORECASE)
        prepare()

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self._scale))

    def wants(self, row: str) -> bool:
        return bool(self._rows.search(row))

    @cached_property
    def kafka(self) -> Any:
        """Has `brokers` and `schema_registry`. As in the tests, a running sandbox may be named."""
        if running := os.environ.get("KAFKA_MCP_TEST_SANDBOX"):
            return SimpleNamespace(**json.loads(running))
        return self.enter_context(Sandbox(registry=True, benchmark=True))

    @cached_property
    def topics(self) -> Topics:
        return Topics(self.kafka.brokers)

    @contextmanager
    def topic(self, partitions: int = 1, prefix: str = "topic", **config: str) -> Iterator[str]:
        """A new topic, which is deleted afterwards."""
        name = self.topics.create(partitions, config=config, name=unique(prefix))
        try:
            yield name
        finally:
            self.topics.admin.delete_topics([name])[name].result(60)

    @cached_property
    def server(self) -> Server:
        return self.enter_context(Server(self.data_dir))

    @cached_property
    def cluster(self) -> Any:
        return add_cluster(self.kafka.brokers, self.kafka.schema_registry)

    def connect(
        self, cluster: Any = None, server: Server | None = None, mode: str = "auto", **fields: Any
    ) -> Agent:
        """An MCP client with an `.endpoint` of its own. Keywords go to `add_endpoint`."""
        endpoint = add_endpoint(cluster or self.cluster, **fields)
        url = (server or self.server).url + endpoint.path
        agent = self.enter_context(Agent.over_http(url, add_token(endpoint).secret, mode))
        agent.endpoint = endpoint
        return agent

    @cached_property
    def agent(self) -> Agent:
        return self.connect()

    def time(self, work: Callable[[], Any], pid: int | None = None, repeat: int = 0) -> Measured:
        """The median run. CPU time and memory are the server's, unless `pid` names another."""
        pid = pid or self.server.process.pid
        return _median([measure(work, pid) for _ in range(repeat or self.repeat)])

    def time_call(self, tool: str, /, **arguments: Any) -> Measured:
        agent = self.agent
        return self.time(lambda: agent.call(tool, **arguments))

    def time_command(self, command: Sequence[str], repeat: int = 0) -> Measured:
        return _median([measure_command(command) for _ in range(repeat or self.repeat)])


def _median(runs: list[Measured]) -> Measured:
    return sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]


def machine() -> str:
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {psutil.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )

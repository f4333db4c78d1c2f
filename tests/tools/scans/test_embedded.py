"""A server that runs its own worker, with small limits."""

import gzip
import json
import sqlite3
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support.agent import Agent, CallFailed
from tests.support.processes import all_gone, children_running
from tests.support.server import Server, environment, run
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def own_server(tmp_path_factory, config_file):
    folder = tmp_path_factory.mktemp("embedded")
    storage = {
        "BACKEND": "tests.support.storage.SmallDisk",
        "OPTIONS": {"location": str(folder / "exports")},
    }
    with Server(
        folder,
        CONFIG_FILE=config_file,
        KAFKA_MCP_MAX_SCANS=2,
        KAFKA_MCP_EXPORT_MAX_MB=10,
        KAFKA_MCP_JOB_LEASE_SECONDS=4,
        KAFKA_MCP_EXPORT_STORAGE=json.dumps(storage),
    ) as server:
        command = ["token", "create", "--user", "ada", "--endpoint", "main"]
        server.secret = run(folder, *command, CONFIG_FILE=config_file).stdout.strip()
        yield server


def agent_of(server):
    return Agent.over_http(f"{server.url}/mcp/main", server.secret)


def finished(agent, started):
    return agent.call("get_job", id=started["job"]["id"], wait_seconds=120)


def files_of(server):
    return {file.name for file in (server.data_dir / "exports").rglob("*") if file.is_file()}


def test_scans_past_the_limit_are_refused_at_once(own_server, numbers):
    arguments = {"topic": numbers, "script": "while (true) {}", "timeout_seconds": 120}
    with agent_of(own_server) as agent:
        call = partial(agent.client.call_tool, "search_messages", arguments)
        calls = [agent.portal.start_task_soon(call) for _ in range(3)]

        [refused] = wait_until(lambda: [call for call in calls if call.done()])

        assert "running 2 scans" in refused.result().content[0].text
        assert agent.call("server_config")["endpoint"] == "main"
        for call in calls:
            call.cancel()

        def served_again():
            with suppress(CallFailed):
                return agent.call("search_messages", topic=numbers)

        assert wait_until(served_again)["match_count"] == 10


def test_an_export_that_is_too_large_or_finds_the_disk_full_leaves_no_file(
    own_server, many_numbers
):
    with agent_of(own_server) as agent:
        search = partial(agent.call, "search_messages", topic=many_numbers)

        large = finished(agent, search(output_file="large.jsonl", background=True))
        full = finished(agent, search(output_file="full.jsonl", background=True, to_offset=5))
        with pytest.raises(CallFailed, match="disk is full"):
            search(output_file="full.jsonl", to_offset=5)

    assert (large["state"], full["state"]) == ("failed", "failed")
    assert "KAFKA_MCP_EXPORT_MAX_MB" in large["error"]
    assert "disk is full" in full["error"]
    wait_until(lambda: not files_of(own_server))


def test_a_job_survives_a_killed_worker_and_a_killed_server(own_server, many_numbers):
    def ranges(condition):
        with closing(sqlite3.connect(own_server.data_dir / "kafkamcp.sqlite3")) as database:
            query = f"SELECT count(*) FROM scans_jobrange WHERE job_id = ? AND {condition}"
            return database.execute(query, [started["job"]["id"].replace("-", "")]).fetchone()[0]

    with agent_of(own_server) as agent:
        arguments = {"topic": many_numbers, "output_file": "all.jsonl.gz", "background": True}
        started = agent.call("search_messages", **arguments)
    wait_until(lambda: ranges("lease NOT NULL") == 2, interval=0.01)
    [worker] = children_running(own_server.process.pid, "worker")
    worker.kill()
    wait_until(lambda: ranges("done") >= 3, interval=0.01)
    descendants = psutil.Process(own_server.process.pid).children(recursive=True)
    own_server.kill()
    wait_until(lambda: all_gone(descendants))
    assert ranges("NOT done")
    assert "all.jsonl.gz" not in files_of(own_server)

    own_server.start()
    with agent_of(own_server) as agent:
        result = finished(agent, started)["result"]

    assert ranges("attempts > 1")
    with gzip.open(result["output_file"]) as lines:
        assert sorted(int(json.loads(line)["value"]) for line in lines) == list(range(240_000))


def test_over_stdio_a_job_starts_its_worker_and_an_export_is_a_path(tmp_path, config_file, numbers):
    others = set(psutil.Process().children())
    with Agent.over_stdio(environment(tmp_path, CONFIG_FILE=config_file)) as agent:
        [stdio] = set(psutil.Process().children()) - others
        assert not stdio.children()
        arguments = {"topic": numbers, "output_file": "few.csv", "to_offset": 2}
        result = finished(agent, agent.call("search_messages", **arguments, background=True))[
            "result"
        ]
        descendants = stdio.children(recursive=True)

    assert len(Path(result["output_file"]).read_text().splitlines()) == 7
    assert "download_url" not in result
    wait_until(lambda: all_gone(descendants))

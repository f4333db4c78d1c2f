"""PostgreSQL, Redis, two web processes, two workers and beat, by docker-compose.yml's commands."""

import json
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest
from redis import Redis

from tests.support import services
from tests.support.agent import Agent, bearer, http_client
from tests.support.server import KAFKA_MCP, Server, environment, run
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def site(tmp_path_factory, config_file):
    folder = tmp_path_factory.mktemp("scaled")
    with ExitStack() as stack:
        database, redis = (stack.enter_context(s()) for s in (services.postgresql, services.redis))
        shared = {
            "DATABASE_URL": database.url,
            "REDIS_URL": redis.url,
            "KAFKA_MCP_SECRET_KEY": "only for this test " * 3,
            "KAFKA_MCP_OUTPUT_DIR": folder / "exports",
            "KAFKA_MCP_JOB_LEASE_SECONDS": 4,
        }

        def start(command, name):
            process = subprocess.Popen(
                [*KAFKA_MCP, command], env=environment(folder / name, **shared)
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        token = ["token", "create", "--user", "ada", "--endpoint", "main"]
        secret = run(folder / "setup", *token, CONFIG_FILE=config_file, **shared).stdout.strip()
        workers = [start("worker", name) for name in ("worker-1", "worker-2")]
        start("beat", "beat")
        webs = [stack.enter_context(Server(folder / name, **shared)) for name in ("web-1", "web-2")]
        agents = [
            stack.enter_context(Agent.over_http(f"{web.url}/mcp/main", secret)) for web in webs
        ]
        with Redis.from_url(redis.url) as client:
            wait_until(lambda: sum(c["cmd"] == "brpop" for c in client.client_list()) == 2)
        sql = stack.enter_context(psycopg.connect(database.url, autocommit=True))
        yield SimpleNamespace(agents=agents, workers=workers, redis=redis, sql=sql)


def test_a_killed_worker_loses_no_record_and_repeats_none(site, many_numbers):
    one, other = site.agents

    def ranges(condition):
        return site.sql.execute(
            f"SELECT count(*) FROM scans_jobrange WHERE {condition}"
        ).fetchone()[0]

    started = one.call(
        "search_messages", topic=many_numbers, output_file="a.jsonl", background=True
    )
    # A worker holds two ranges at most, so with three held both workers have one.
    wait_until(lambda: ranges("done") >= 3 and ranges("lease IS NOT NULL") >= 3, interval=0.005)
    site.workers[0].kill()
    result = other.call("get_job", id=started["job"]["id"], wait_seconds=120)["result"]

    with http_client() as client:
        url = result["download_url"].replace(one.url.split("/mcp")[0], other.url.split("/mcp")[0])
        lines = client.get(url, headers=bearer(other.secret)).content.splitlines()
    assert ranges("attempts > 1")
    assert (result["complete"], result["written_messages"]) == (True, 240_000)
    assert sorted(int(json.loads(line)["value"]) for line in lines) == list(range(240_000))


def test_with_redis_down_calls_work_and_a_job_waits_for_it(site, numbers):
    one, other = site.agents
    site.redis.stop()

    started = one.call("search_messages", topic=numbers, count_only=True, background=True)

    assert "queue cannot be reached" in started["warnings"][0]
    assert other.call("search_messages", topic=numbers)["match_count"] == 10
    assert other.call("get_job", id=started["job"]["id"])["state"] == "queued"
    site.redis.start()
    result = other.call("get_job", id=started["job"]["id"], wait_seconds=120)["result"]
    assert (result["match_count"], result["complete"]) == (60_000, True)


def test_a_worker_that_is_asked_to_stop_hands_its_range_back(site, numbers):
    agent, worker = site.agents[0], site.workers[-1]
    for other in site.workers[:-1]:
        other.kill()
    arguments = {"topic": numbers, "script": "while (true) {}", "to_offset": 1, "background": True}
    job_id = agent.call("search_messages", **arguments)["job"]["id"]
    held = ("SELECT 1 FROM scans_jobrange WHERE job_id = %s AND lease IS NOT NULL", [job_id])
    wait_until(lambda: site.sql.execute(*held).fetchone())

    worker.terminate()

    assert worker.wait(45) == 0
    assert not site.sql.execute(*held).fetchone()

"""Each database under many clients, and PostgreSQL when it stops or hangs."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import psycopg
import pytest
from psycopg.rows import namedtuple_row

from benchmarks.harness.bare_client import BareClient
from benchmarks.harness.tour import kafka_calls
from benchmarks.load import CLIENTS, MIX, audited_calls
from tests.support.agent import post_call
from tests.support.long_write import ITEMS, LongWrite
from tests.support.rows import unique
from tests.support.server import Server, run
from tests.support.services import postgresql
from tests.support.waiting import wait_until


@contextmanager
def serving(folder, kafka, database_url):
    config = folder / "kafka-mcp.json"
    cluster = {"brokers": kafka.brokers, "lag": {"enabled": False}}
    config.write_text(json.dumps({"clusters": {"main": cluster}}))
    variables = {"DATABASE_URL": database_url, "CONFIG_FILE": config}
    printed = run(folder, "token", "create", "--user=ci", "--endpoint=main", **variables)
    with Server(folder, **variables) as server:
        server.database_url = database_url
        server.access = (f"{server.url}/mcp/main", printed.stdout.strip())
        yield server


@pytest.fixture(scope="module")
def postgres():
    with postgresql() as service:
        yield service


@pytest.fixture(scope="module")
def on_postgresql(tmp_path_factory, kafka, postgres):
    with serving(tmp_path_factory.mktemp("postgresql"), kafka, postgres.url) as server:
        yield server


@pytest.fixture
def on_sqlite(tmp_path, kafka):
    with serving(tmp_path, kafka, f"sqlite:///{tmp_path}/load.sqlite3") as server:
        yield server


@pytest.mark.parametrize("served", ["on_sqlite", "on_postgresql"])
def test_a_hundred_clients_meet_no_error_and_leave_one_record_a_call(request, topics, served):
    server, calls = request.getfixturevalue(served), kafka_calls(topics, "main")
    calls["produce_message"]["confirm"] = True
    tools = random.Random(1).choices(list(MIX), list(MIX.values()), k=3 * CLIENTS)

    def be_a_client(number):
        client = BareClient(*server.access)
        for tool in tools[number::CLIENTS]:
            client.call(tool, calls[tool])

    with ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(be_a_client, range(CLIENTS)))

    assert audited_calls(server.database_url) == Counter(tools)
    written = topics.read(calls["produce_message"]["items"][0]["topic"])
    assert len(written) == tools.count("produce_message")


def latest(postgres, tool):
    with psycopg.connect(postgres.url, row_factory=namedtuple_row) as sql:
        query = "SELECT outcome FROM audit_auditrecord WHERE action = %s AND confirm"
        return sql.execute(query, [tool]).fetchone()


def test_a_write_stops_with_the_database_and_calls_are_refused_until_it_is_back(
    on_postgresql, postgres, topics
):
    access, write, topic = on_postgresql.access, LongWrite(topics), unique("topic")
    create = {"items": [{"topic": topic}], "confirm": True}
    assert post_call(*access, "describe_topic", {"items": [{"topic": "nul\0"}]}).is_success
    assert "not_stored" not in on_postgresql.log

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(post_call, *access, write.tool, write.arguments)
        wait_until(lambda: latest(postgres, write.tool), interval=0.002)
        postgres.stop()
        refused = post_call(*access, "create_topic", create)
    postgres.start()

    assert "outcome of this write is unknown" in writing.result().text
    assert (latest(postgres, write.tool).outcome, write.applied() < ITEMS) == ("started", True)
    assert (refused.status_code, "database is unavailable" in refused.text) == (503, True)
    assert topic not in topics.admin.list_topics(timeout=30).topics
    wait_until(lambda: post_call(*access, "server_config").is_success)
    assert post_call(*access, "create_topic", create).json()["result"]["isError"] is False
    assert latest(postgres, "create_topic").outcome == "ok"


@contextmanager
def frozen(service):
    parent = psutil.Process(service.process.pid)
    parent.suspend()
    family = [parent, *parent.children()]
    try:
        for process in family:
            process.suspend()
        yield
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def test_a_database_that_hangs_gets_a_refusal_and_not_a_hang(on_postgresql, postgres):
    access = on_postgresql.access
    assert post_call(*access, "server_config").is_success

    with frozen(postgres), ThreadPoolExecutor(8) as threads:
        refusals = list(threads.map(lambda _: post_call(*access, "server_config"), range(8)))

    assert {refusal.status_code for refusal in refusals} == {503}
    assert post_call(*access, "server_config").is_success


def test_a_write_that_was_admitted_before_the_database_hangs_still_ends(
    on_postgresql, postgres, topics
):
    access, write = on_postgresql.access, LongWrite(topics)
    with psycopg.connect(postgres.url) as sql:
        sql.execute("UPDATE audit_auditrecord SET confirm = NULL")

    with ThreadPoolExecutor() as threads:
        writing = threads.submit(post_call, *access, write.tool, write.arguments)
        wait_until(lambda: latest(postgres, write.tool), interval=0.002)
        with frozen(postgres):
            answer = writing.result(timeout=90).text

    assert "database is unavailable" in answer
    assert "outcome of this write is unknown" in answer
    assert (latest(postgres, write.tool).outcome, write.applied() < ITEMS) == ("started", True)
    wait_until(lambda: post_call(*access, "server_config").is_success)

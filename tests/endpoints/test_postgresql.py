"""What only PostgreSQL shows: a pool that can run out, and text that it cannot store."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.agent import post_call
from tests.support.server import Server, run
from tests.support.services import postgresql

MORE_THAN_THE_POOL = 20


@pytest.fixture(scope="module")
def served(tmp_path_factory, kafka):
    """A server with `.call`, whose token also reaches a cluster that never answers."""
    folder = tmp_path_factory.mktemp("postgresql")
    with postgresql() as database, socket.create_server(("127.0.0.1", 0)) as mute:
        brokers = {"main": kafka.brokers, "mute": f"127.0.0.1:{mute.getsockname()[1]}"}
        clusters = {n: {"brokers": b, "lag": {"enabled": False}} for n, b in brokers.items()}
        endpoints = {name: {"cluster": name, "approval": True} for name in clusters}
        config = folder / "kafka-mcp.json"
        config.write_text(json.dumps({"clusters": clusters, "endpoints": endpoints}))
        variables = {"DATABASE_URL": database.url, "CONFIG_FILE": config}
        printed = run(folder, "token", "create", "--user=ci", "--endpoint", *clusters, **variables)
        with Server(folder, **variables) as server:

            def call(tool, **arguments):
                url = f"{server.url}/mcp/main"
                response = post_call(url, printed.stdout.strip(), tool, arguments)
                assert response.status_code == 200, server.log
                return response.json()["result"]

            server.call, server.database_url = call, database.url
            server.run_python = lambda code: run(folder, "shell", "-v0", "-c", code, **variables)
            yield server


def test_calls_that_wait_for_kafka_hold_no_database_connection(served):
    with ThreadPoolExecutor(MORE_THAN_THE_POOL) as threads:
        calls = [
            threads.submit(served.call, "compare_clusters", items=[{"cluster": "mute"}])
            for _ in range(MORE_THAN_THE_POOL)
        ]

    assert all("No answer" in call.result()["content"][0]["text"] for call in calls)
    with psycopg.connect(served.database_url) as database:
        rows = database.execute("SELECT FROM audit_auditrecord WHERE action = 'compare_clusters'")
        assert rows.rowcount == MORE_THAN_THE_POOL


RELEASES = """
from contextlib import suppress
from django.contrib.auth.models import User
from django.db import DatabaseError, connection, transaction

def report(step):
    print(step, "held" if connection.connection else "released")

User.objects.count()
report("query")
with transaction.atomic():
    transaction.on_commit(User.objects.count)
    with transaction.atomic():
        User.objects.count()
    report("transaction")
report("commit")
with suppress(DatabaseError), transaction.atomic():
    User.objects.create(username="ci")
report("rollback")
with suppress(DatabaseError):
    User.objects.create(username="ci")
report("error")
with connection.cursor():
    User.objects.count()
    report("cursor")
"""


def test_a_connection_is_held_only_by_a_transaction_or_an_open_cursor(served):
    states = dict(map(str.split, served.run_python(RELEASES).stdout.splitlines()))

    assert states == {
        **dict.fromkeys(["query", "commit", "rollback", "error"], "released"),
        **dict.fromkeys(["transaction", "cursor"], "held"),
    }


def test_a_nul_in_one_item_does_not_keep_the_others_from_approval(served, topics):
    items = [{"topic": topic, "value": "v"} for topic in (topics.create(), "nul\0")]

    answer = served.call("produce_message", items=items, confirm=True)["structuredContent"]

    assert (answer["approval"]["state"], answer["failed"]) == ("pending", 1)

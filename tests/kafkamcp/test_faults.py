"""The server under faults and past its limits: a true answer or a clear error, and a record."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from select import select
from threading import Event

import pytest
from django.conf import settings

from audit.rate_limit import BURST
from tests.support.agent import Agent, bearer, http_client, post_call
from tests.support.long_write import ITEMS, LongWrite
from tests.support.rows import add_endpoint, add_token, calls_on, unique
from tests.support.server import Server
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def second_server(database):
    """Another process on the same database, which these tests may kill."""
    with Server(settings.DATA_DIR, KAFKA_MCP_MAX_CALLS_PER_CALLER=1) as server:
        yield server


@pytest.fixture
def victim(second_server):
    if second_server.process.poll() is not None:
        second_server.start()
    return second_server


@pytest.fixture
def endpoint(cluster):
    endpoint = add_endpoint(cluster)
    endpoint.secret = add_token(endpoint).secret
    return endpoint


@pytest.fixture(scope="module")
def endless(topics):
    topic = topics.create()
    topics.produce(topic, ["{}"])
    return {"topic": topic, "script": "while (true) {}", "timeout_seconds": 150}


def rpc(method, **params):
    notification = method.startswith("notifications/")
    return {"jsonrpc": "2.0", "method": method, "params": params} | (
        {} if notification else {"id": 7}
    )


def text_of(response):
    return response.json()["result"]["content"][0]["text"]


def send(connection, endpoint, tool, arguments, headers=None):
    headers = bearer(endpoint.secret) | {"Content-Type": "application/json"} | (headers or {})
    body = json.dumps(rpc("tools/call", name=tool, arguments=arguments))
    connection.request("POST", endpoint.path, body, headers)


def begin_write(server, endpoint, write, headers=None):
    """Return the call's connection once its intent is on record."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    send(connection, endpoint, write.tool, write.arguments, headers)
    wait_until(calls_on(endpoint).exists, interval=0.002)
    return closing(connection)


def begin(server, endpoint, tool, arguments, headers=None):
    """Send a call, and return its connection once the call is running."""
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    send(connection, endpoint, tool, arguments, headers)

    def holds_the_only_slot():
        # Our own probe may have held the slot just then, and the call was refused.
        if select([connection.sock], [], [], 0.1)[0]:
            connection.getresponse().read()
            send(connection, endpoint, tool, arguments, headers)
        probe = post_call(server.url + endpoint.path, endpoint.secret, "server_config")
        return "calls running" in text_of(probe)

    wait_until(holds_the_only_slot)
    return closing(connection)


def search_record(endpoint):
    return wait_until(
        calls_on(endpoint).filter(action="search_messages").exclude(outcome="denied").first
    )


def test_a_caller_past_the_limit_is_refused_while_others_are_served(victim, endpoint, endless):
    with begin(victim, endpoint, "search_messages", endless):
        other = post_call(victim.url + endpoint.path, add_token(endpoint).secret, "server_config")

    assert other.json()["result"]["isError"] is False
    assert "KAFKA_MCP_MAX_CALLS_PER_CALLER" in calls_on(endpoint).filter(outcome="denied")[0].error


def test_a_call_stops_when_its_client_disconnects(victim, endpoint, endless):
    with begin(victim, endpoint, "search_messages", endless):
        pass

    assert search_record(endpoint).details["cancelled"] is True
    url = victim.url + endpoint.path
    wait_until(lambda: endpoint.name in text_of(post_call(url, endpoint.secret, "server_config")))


def test_a_write_whose_client_disconnects_stops_and_records_what_it_did(victim, endpoint, topics):
    write = LongWrite(topics)

    with begin_write(victim, endpoint, write):
        pass

    record = wait_until(calls_on(endpoint).exclude(outcome="started").first)
    assert record.details["applied"] == write.applied() < ITEMS
    assert "cancelled before this item's turn" in record.details["items"][-1]["error"]


def initialize(server, endpoint):
    client = {"name": "roaming", "version": "2"}
    hello = rpc("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
    with http_client(headers=bearer(endpoint.secret)) as http:
        response = http.post(server.url + endpoint.path, json=hello)
    return {"Mcp-Session-Id": response.headers["mcp-session-id"]}


@pytest.mark.parametrize("version", ["2025-03-26", "2025-11-25"])
def test_a_2025_clients_disconnect_does_not_cancel_its_call(victim, endpoint, topics, version):
    write, headers = LongWrite(topics), initialize(victim, endpoint)
    # The first of these versions has no such header.
    if version != "2025-03-26":
        headers["MCP-Protocol-Version"] = version

    with begin_write(victim, endpoint, write, headers):
        pass

    record = wait_until(calls_on(endpoint).exclude(outcome="started").first)
    assert (record.outcome, write.applied(), "cancelled" in record.details) == ("ok", ITEMS, False)


def test_a_2026_client_cancels_by_disconnecting(connect, endless):
    agent, running = connect(), Event()

    async def progress(*_):
        running.set()

    search = partial(agent.client.call_tool, "search_messages", endless, progress_callback=progress)
    call = agent.portal.start_task_soon(search)
    assert running.wait(60)
    call.cancel()

    assert search_record(agent.endpoint).details["cancelled"] is True


def test_a_session_begun_on_one_process_works_and_cancels_on_another(
    server, victim, endpoint, endless
):
    session = initialize(server, endpoint)

    with (
        begin(victim, endpoint, "search_messages", endless, session),
        http_client(headers=bearer(endpoint.secret) | session) as http,
    ):
        http.post(victim.url + endpoint.path, json=rpc("notifications/cancelled", requestId=7))
        record = search_record(endpoint)

    assert (record.client, record.details["cancelled"]) == ("roaming", True)


def test_a_flood_of_bad_tokens_cannot_fill_the_table(victim, endpoint):
    with http_client(headers=bearer("kmcp_guess")) as http:
        call = rpc("tools/call", name="server_config")
        url = victim.url + endpoint.path
        statuses = {http.post(url, json=call).status_code for _ in range(BURST + 100)}

    assert statuses == {401}
    assert BURST <= calls_on(endpoint).count() <= BURST + 2
    assert post_call(url, endpoint.secret, "server_config").is_success


def test_sigterm_answers_and_records_the_calls_in_flight(victim, endpoint, endless):
    with begin(victim, endpoint, "search_messages", endless) as connection:
        victim.process.terminate()
        result = json.load(connection.getresponse())["result"]

    assert result["isError"] or result["structuredContent"]["complete"] is False
    assert victim.process.wait(30) == 0
    assert search_record(endpoint).details["cancelled"] is True


def test_sigterm_lets_a_write_answer_and_record_what_it_did(victim, endpoint, topics):
    write = LongWrite(topics)

    with begin_write(victim, endpoint, write) as connection:
        victim.process.terminate()
        answer = json.load(connection.getresponse())["result"]["structuredContent"]

    assert victim.process.wait(30) == 0
    assert answer["applied"] == calls_on(endpoint).get().details["applied"] == write.applied() > 0


def test_a_server_killed_in_a_write_leaves_its_intent_and_recovers(victim, endpoint, topics):
    names = [unique("topic") for _ in range(100)]
    arguments = {"items": [{"topic": name} for name in names], "confirm": True}
    url = victim.url + endpoint.path

    with ThreadPoolExecutor() as threads:
        call = threads.submit(post_call, url, endpoint.secret, "create_topic", arguments)
        wait_until(lambda: names[0] in topics.admin.list_topics(timeout=30).topics, interval=0.005)
        victim.kill()

    assert call.exception() is not None
    record = calls_on(endpoint).get()
    assert (record.outcome, record.confirm) == ("started", True)
    assert set(record.subjects.values_list("name", flat=True)) >= set(names)
    victim.start()
    with Agent.over_http(url, endpoint.secret) as agent:
        assert agent.one("describe_topic", topic=names[0])["partition_count"] == 1

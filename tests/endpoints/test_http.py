"""The HTTP mount: protocols, tokens, and the checks before a request reaches a tool."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone
from mcp import MCPError

from tests.support.agent import Agent, CallFailed, bearer, http_client, post_call
from tests.support.rows import add_endpoint, add_token, add_user, calls_on, unique
from tests.support.waiting import wait_until


@pytest.mark.parametrize(("mode", "protocol"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_clients_of_both_protocol_eras_are_served_and_named_in_the_audit(connect, mode, protocol):
    agent = connect(mode=mode)

    config = agent.call("server_config")

    assert agent.client.protocol_version == protocol
    assert config["tools"] == list(agent.tools())
    record = calls_on(agent.endpoint).get()
    assert (record.action, record.outcome) == ("server_config", "ok")
    assert (record.user, record.token) == (agent.token.user.username, str(agent.token))
    assert (record.client, record.client_version) == ("test-agent", "1.0")
    assert bool(record.session) == (mode == "legacy")


def test_a_bare_post_needs_no_handshake_and_no_accept_header(agent):
    headers = {"Accept": "", "X-Request-Id": "trace-1"}

    response = post_call(agent.url, agent.secret, "server_config", headers=headers)

    assert response.headers["content-type"] == "application/json"
    result = response.json()["result"]
    assert result["isError"] is False
    assert json.loads(result["content"][0]["text"])["endpoint"] == agent.endpoint.name
    assert calls_on(agent.endpoint).first().request_id == "trace-1"


def test_get_is_refused_and_a_notification_is_accepted(agent):
    with http_client(headers=bearer(agent.secret)) as http:
        get = http.get(agent.url)
        notified = http.post(
            agent.url, json={"jsonrpc": "2.0", "method": "notifications/initialized"}
        )

    assert (get.status_code, get.headers["allow"]) == (405, "POST")
    assert notified.status_code == 202


def test_healthz_needs_no_token_and_no_listed_host(server):
    with http_client() as http:
        assert http.get(f"{server.url}/healthz", headers={"Host": "pod.test"}).text == "ok"


@pytest.mark.parametrize("suffix", ["//", "/more", "x"])
def test_a_path_matches_exactly(agent, suffix):
    assert post_call(agent.url + suffix, agent.secret, "server_config").status_code == 404


def revoked(endpoint):
    token = add_token(endpoint)
    token.revoke(by="test")
    return token


def ungranted(endpoint):
    return add_token(endpoint, self_issued=True)


@pytest.mark.parametrize(
    ("make_token", "reason"),
    [
        (lambda _: None, "needs a token"),
        (revoked, "revoked"),
        (lambda one: add_token(one, expires_at=timezone.now() - timedelta(seconds=1)), "expired"),
        (lambda one: add_token(one, user=add_user(is_active=False)), "suspended"),
        (lambda one: add_token(add_endpoint(one.cluster)), "not valid for the endpoint"),
        (ungranted, "not valid for the endpoint"),
    ],
)
def test_an_unfit_token_is_refused_and_audited(server, cluster, make_token, reason):
    endpoint = add_endpoint(cluster)
    token = make_token(endpoint)

    response = post_call(
        server.url + endpoint.path,
        token and token.secret,
        "describe_topic",
        {"items": [{"topic": "payments"}]},
    )

    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert reason in response.json()["error"]["message"]
    record = calls_on(endpoint).get()
    assert (record.action, record.outcome, record.targets) == (
        "describe_topic",
        "denied",
        "payments",
    )
    assert record.user == (token.user.username if token else "")


def test_a_guessed_token_is_refused_and_kept_out_of_the_log(server, agent):
    guess = f"kmcp_{unique('guess')}"

    assert post_call(agent.url, guess, "server_config").status_code == 401
    assert guess not in server.log
    assert agent.secret not in server.log


def test_a_self_issued_token_lasts_as_long_as_its_grant(server, cluster):
    endpoint = add_endpoint(cluster)
    token = ungranted(endpoint)
    endpoint.granted_users.add(token.user)

    assert post_call(server.url + endpoint.path, token.secret, "server_config").status_code == 200


def test_an_open_endpoint_serves_a_caller_without_a_token(server, cluster):
    endpoint = add_endpoint(cluster, auth="none")

    with Agent.over_http(server.url + endpoint.path) as agent:
        assert "user" not in agent.call("server_config")


def test_an_unlisted_host_is_refused_by_naming_the_setting(agent):
    listed = post_call(agent.url, agent.secret, "server_config", headers={"Host": "testserver"})
    other = post_call(
        agent.url, agent.secret, "server_config", headers={"Host": "mcp.example.test"}
    )

    assert (listed.status_code, other.status_code) == (200, 421)
    assert "KAFKA_MCP_ALLOWED_HOSTS" in other.text


def test_a_foreign_origin_is_refused_and_our_own_is_not(server, agent):
    def status(origin):
        headers = {"Origin": origin}
        return post_call(agent.url, agent.secret, "server_config", headers=headers).status_code

    assert status(server.url) == 200
    assert [status("https://evil.example.test"), status("null")] == [403, 403]
    assert calls_on(agent.endpoint).first().outcome == "denied"


def test_a_body_over_the_limit_is_refused(agent):
    response = post_call(agent.url, agent.secret, "list_topics", {"script": "x" * 9 * 2**20})

    assert response.status_code == 413
    assert "KAFKA_MCP_MAX_BODY_BYTES" in response.text
    assert "KAFKA_MCP_MAX_BODY_BYTES" in calls_on(agent.endpoint).first().error


def test_a_body_nested_too_deeply_is_refused(agent):
    headers = bearer(agent.secret) | {"Content-Type": "application/json"}
    with http_client(headers=headers) as http:
        response = http.post(agent.url, content="[" * 100_000)

    assert response.status_code == 400
    assert "nested more than 200 levels" in response.json()["error"]["message"]
    assert calls_on(agent.endpoint).first().outcome == "error"
    assert agent.call("server_config")["endpoint"] == agent.endpoint.name


def test_a_malformed_call_is_audited_as_an_error(agent):
    response = post_call(agent.url, agent.secret, "server_config", arguments=[1])

    assert response.json()["error"]["code"] == -32602
    record = calls_on(agent.endpoint).first()
    assert (record.outcome, record.details) == ("error", {"arguments_parsed": False})


@pytest.mark.parametrize(
    "headers", [{"Content-Type": "text/plain"}, {"Mcp-Protocol-Version": "1999-01-01"}]
)
def test_a_call_that_the_sdk_turns_away_is_audited_once(server, cluster, headers):
    endpoint = add_endpoint(cluster, auth="none")
    arguments = {"items": [{"topic": "payments"}]}

    response = post_call(server.url + endpoint.path, None, "delete_topic", arguments, headers)

    assert response.status_code == 400
    wait_until(calls_on(endpoint).exists)
    record = calls_on(endpoint).get()
    assert (record.action, record.outcome, record.targets) == ("delete_topic", "error", "payments")


def test_a_body_that_is_not_json_is_refused_with_its_cause_and_audited(server, cluster):
    endpoint = add_endpoint(cluster, auth="none")

    with http_client() as http:
        response = http.post(server.url + endpoint.path, content=r'{"value": "\udc00 secret"}')

    assert (response.status_code, response.json()["error"]["code"]) == (400, -32700)
    record = calls_on(endpoint).get()
    assert (record.outcome, record.error) == ("error", response.json()["error"]["message"])
    assert "surrogate" in record.error
    assert "secret" not in record.error


def test_a_json_rpc_batch_is_refused_and_audited_with_all_its_targets(connect):
    agent = connect()
    calls = [
        {"name": "delete_topic", "arguments": {"items": [{"topic": "a"}], "confirm": True}},
        {"name": "search_messages", "arguments": {"topic": "b", "script": "secret"}},
    ]
    batch = [{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call} for call in calls]

    with http_client(headers=bearer(agent.secret)) as http:
        response = http.post(agent.url, json=[*batch, 7, [[]]])

    assert (response.status_code, response.json()["error"]["code"]) == (400, -32600)
    record = calls_on(agent.endpoint).get()
    assert (record.action, record.outcome, record.targets) == ("JSON-RPC batch", "error", "a, b")
    assert record.error.endswith("Nothing was done (delete_topic, search_messages).")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/.well-known/oauth-protected-resource", 404),
        ("/mcp/a%00", 400),
        ("/admin/endpoints/endpoint/?name=%00", 400),
    ],
)
def test_an_odd_url_gets_a_fitting_status(server, path, status):
    with http_client() as http:
        assert http.get(server.url + path).status_code == status


def test_an_edit_applies_to_the_next_request(connect):
    agent = connect()
    assert "list_clusters" in agent.tools()

    agent.endpoint.switches.create(tool="list_clusters", enabled=False)
    agent.endpoint.read_only = True
    agent.endpoint.save()

    assert "list_clusters" not in agent.tools()
    assert agent.call("server_config")["read_only"] is True
    with pytest.raises(CallFailed, match="switched off"):
        agent.call("list_clusters")
    assert calls_on(agent.endpoint).first().outcome == "denied"


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        (lambda token: token.user.access_tokens.update(revoked_at=timezone.now()), 401),
        (lambda token: token.user.access_tokens.all().delete(), 401),
        (lambda token: User.objects.filter(pk=token.user_id).update(is_active=False), 401),
        (lambda token: token.endpoints.clear(), 401),
        (lambda token: token.user.groups.clear(), 401),
        (lambda token: token.endpoints.update(path=f"/{unique('moved')}"), 404),
    ],
)
def test_a_busy_token_loses_access_at_once_however_the_row_is_edited(server, cluster, edit, status):
    endpoint = add_endpoint(cluster)
    token = ungranted(endpoint)
    token.user.groups.add(endpoint.granted_groups.create(name=unique("team")))

    def call():
        return post_call(server.url + endpoint.path, token.secret, "server_config").status_code

    assert [call(), call(), call()] == [200] * 3
    edit(token)
    assert call() == status


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_unknown_tool_is_a_protocol_error_and_is_recorded(connect, mode):
    agent = connect(mode=mode)

    with pytest.raises(MCPError, match=r"Unknown tool 'server_confg'.*server_config") as refusal:
        agent.call("server_confg")

    assert refusal.value.code == -32602
    assert [call.action for call in calls_on(agent.endpoint)] == ["server_confg"]


def test_a_trailing_slash_does_not_matter(agent):
    def status(ending):
        return post_call(agent.url + ending, agent.secret, "server_config").status_code

    assert [status(ending) for ending in ("", "/", "/x", "/x/")] == [200, 200, 404, 404]


def test_an_unknown_argument_is_refused_by_name(agent):
    with pytest.raises(CallFailed, match="verbose: unknown argument"):
        agent.call("server_config", verbose=True)

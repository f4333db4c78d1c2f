import json
import re
import shlex
import subprocess
import tomllib

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group
from django.contrib.sessions.models import Session

from audit.models import AuditRecord
from endpoints.client_snippets import snippets_for
from endpoints.models import AccessToken, Endpoint
from endpoints.views import tokens
from tests.support.agent import post_call
from tests.support.page_clients import page_client
from tests.support.rows import add_endpoint, add_token, unique

TOKENS = "/admin/endpoints/accesstoken/"


@pytest.fixture
def endpoint(dead_cluster):
    return add_endpoint(dead_cluster)


@pytest.fixture
def owner(endpoint):
    client = page_client()
    endpoint.granted_users.add(client.user)
    return client


def secret_in(response):
    return re.search(r"kmcp_[0-9a-f]{64}", response.text)[0]


def create_own(client, *endpoints):
    form = {"name": "laptop", "days": 30, "endpoints": [endpoint.pk for endpoint in endpoints]}
    return client.post("/tokens/", form)


def works(server, endpoint, secret):
    return post_call(server.url + endpoint.path, secret, "get_approval").status_code == 200


def test_an_operators_token_is_shown_once_and_kept_nowhere(server, endpoint):
    operator = page_client("Operators")
    form = {"name": "ci", "user": operator.user.pk, "endpoints": [endpoint.pk]}
    response = operator.post(f"{TOKENS}add/", form)
    secret, token = secret_in(response), operator.user.access_tokens.get()
    assert works(server, endpoint, secret)
    assert "no-store" in response["Cache-Control"]
    kept = [
        [session.get_decoded() for session in Session.objects.all()],
        *(list(model.objects.values()[:200]) for model in (LogEntry, AuditRecord, AccessToken)),
        *(operator.get(f"{TOKENS}{page}").text for page in ("", f"{token.pk}/change/")),
    ]
    assert secret not in str(kept)
    assert "messages" not in response.cookies


def test_an_operator_revokes_by_action_or_by_button(endpoint):
    operator, first, second = page_client("Operators"), add_token(endpoint), add_token(endpoint)
    operator.post(TOKENS, {"action": "revoke", "_selected_action": [first.pk]})
    form = {"name": second.name, "endpoints": [endpoint.pk], "_revoke": "Revoke"}
    operator.post(f"{TOKENS}{second.pk}/change/", form)
    assert [token.state for token in endpoint.tokens.all()] == ["revoked", "revoked"]
    events = AuditRecord.objects.filter(user=operator.user.username)
    assert [event.action for event in events] == ["token revoked", "token revoked"]


def test_a_token_cannot_be_given_to_someone_else_or_made_already_expired(endpoint):
    operator, token = page_client("Operators"), add_token(endpoint)
    form = {"name": "renamed", "user": operator.user.pk, "endpoints": [endpoint.pk]}
    operator.post(f"{TOKENS}{token.pk}/change/", form)
    assert AccessToken.objects.filter(pk=token.pk, name="renamed", user=token.user)
    past = {"expires_at_0": "2020-01-01", "expires_at_1": "00:00"}
    assert "has passed" in operator.post(f"{TOKENS}add/", form | past).text


def test_an_own_token_works_until_its_owner_revokes_it(server, endpoint, owner):
    secret = secret_in(create_own(owner, endpoint))
    assert works(server, endpoint, secret)
    assert secret not in owner.get("/tokens/").text
    owner.post(f"/tokens/{owner.user.access_tokens.get().pk}/revoke/")
    assert not works(server, endpoint, secret)


def test_an_own_token_ends_with_its_groups_grant(server, endpoint):
    team, member = Group.objects.create(name=unique("team")), page_client()
    team.user_set.add(member.user)
    endpoint.granted_groups.add(team)
    secret = secret_in(create_own(member, endpoint))
    assert works(server, endpoint, secret)
    team.user_set.clear()
    assert not works(server, endpoint, secret)
    assert "no longer granted" in member.get("/tokens/").text


def test_an_endpoint_that_was_not_granted_is_neither_shown_nor_accepted(endpoint, owner):
    other = add_endpoint(endpoint.cluster)
    response = create_own(owner, endpoint, other)
    assert "not one of the available choices" in response.text
    assert other.name not in response.text
    assert not owner.user.access_tokens.exists()


def test_nobody_revokes_anothers_token_here(endpoint, owner):
    token = add_token(endpoint)
    assert owner.post(f"/tokens/{token.pk}/revoke/").status_code == 404
    assert endpoint.tokens.get().state == "active"


def test_active_tokens_are_limited(endpoint, owner, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_ACTIVE", 1)
    create_own(owner, endpoint)
    assert "Revoke one first" in create_own(owner, endpoint).text


@pytest.mark.parametrize("name", ["--help", "a b'c\"d", "$(id)`id`;", "x]\n[y", "поток"])
def test_no_name_or_path_breaks_out_of_a_snippet(name):
    endpoint = Endpoint(name=name, path="/mcp/'$(id)\"{a,b}")
    url, headers = "http://h/mcp/%27%24%28id%29%22%7Ba%2Cb%7D", {"Authorization": "Bearer s"}
    claude, *files, codex, curl = (one.text for one in snippets_for(endpoint, "http://h", "s"))
    *_, server_name, address, _, header = shlex.split(claude)
    assert re.fullmatch(r"kafka[\w-]*", server_name, re.ASCII)
    assert (address, header, shlex.split(curl)[1]) == (url, "Authorization: Bearer s", url)
    for text in files:
        (servers,) = json.loads(text).values()
        assert (servers[server_name]["url"], servers[server_name]["headers"]) == (url, headers)
    assert tomllib.loads(codex) == {
        "mcp_servers": {server_name: {"url": url, "http_headers": headers}}
    }


def test_an_open_endpoints_snippets_send_no_token():
    texts = [one.text for one in snippets_for(Endpoint(name="a", auth="none"), "http://h")]
    assert "Authorization" not in str(texts)


def test_the_curl_snippet_works_when_pasted(server, cluster):
    endpoint = add_endpoint(cluster, path=f"/{unique('é')}/it's$HOME")
    curl = snippets_for(endpoint, server.url, add_token(endpoint).secret)[-1].text
    answer = json.loads(subprocess.run(curl, shell=True, capture_output=True, check=True).stdout)
    assert endpoint.name in answer["result"]["content"][0]["text"]

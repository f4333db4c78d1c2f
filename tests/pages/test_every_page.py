"""Visits every URL of the application as each role, with markup in every name."""

import re
from urllib.parse import urlencode

import pytest

from endpoints.jobs.models import Export
from endpoints.models import Approval
from tests.support.agent import bearer, post_call
from tests.support.groups import commit
from tests.support.page_clients import MARKUP, anonymous, logged_in, marked, page_client
from tests.support.pages import filled, page_templates
from tests.support.rows import add_cluster, calls_on, unique

ROLES = ["Operators", "Approvers", "Auditors"]
EVERYONE = "everyone who is logged in"
# The first match decides. A new page fails the sweep until it is listed here.
AUDIENCES = {
    r"login/$|logout/$|admin/login/$": None,
    r"$|login/password/|tokens/|admin/password_change/$": EVERYONE,
    r"admin/auth/": "superusers",
    r"metrics": "tokens",
    r"admin/|lag/|exports/": "Operators",
    r"approvals/": "Approvers",
    r"audit/": "Auditors",
}


@pytest.fixture(scope="module")
def values(connect, kafka, topics):
    """What goes into the placeholders of the URLs that begin with each key."""
    cluster = add_cluster(kafka.brokers, name=marked("cluster"))
    owner, topic = page_client(username=marked("user")).user, topics.create()
    owner.groups.create(name=marked("team"))
    agent = connect(
        cluster,
        user=owner,
        mode="legacy",
        name=marked("endpoint"),
        path=f"/{unique('mcp')}",
        description=MARKUP,
        approval=True,
        masking=[{"topic": marked("topic"), "fields": MARKUP}],
    )
    agent.endpoint.granted_users.add(owner)
    owner.access_tokens.update(name=MARKUP)
    topics.produce(topic, [b"{}"])
    group = commit(topics, topic, {0: 0}, marked("group"))
    job = agent.call("search_messages", topic=topic, background=True)["job"]
    agent.call("search_messages", topic=topic, output_file=f"{unique('export')}.jsonl")
    export = Export.objects.get(endpoint_id=agent.endpoint.pk)
    items = [{"topic": topic, "value": MARKUP}, {"topic": MARKUP, "value": "x"}]
    approval = agent.call("produce_message", items=items, confirm=True)["approval"]
    post_call(agent.url, agent.secret, MARKUP, {"group": MARKUP}, {"X-Request-Id": MARKUP})
    record = calls_on(agent.endpoint).filter(action="produce_message").get()
    calls_on(agent.endpoint).update(client=MARKUP, client_version=MARKUP)
    yield {
        "admin/auth/user/": owner.pk,
        "admin/auth/group/": owner.groups.get().pk,
        "admin/clusters/": cluster.pk,
        "admin/health/": cluster.pk,
        "admin/endpoints/endpoint/": agent.endpoint.pk,
        "admin/endpoints/accesstoken/": agent.token.pk,
        "admin/scans/job/": job["id"],
        "admin/scans/export/": export.pk,
        "admin/": "endpoints",
        "approvals/": approval["id"],
        "audit/export": "csv",
        "audit/sessions/": record.session,
        "audit/": record.pk,
        "exports/": {"export_id": export.pk, "name": export.name},
        "tokens/": agent.token.pk,
        "lag query": f"?{urlencode({'cluster': cluster.name, 'group': group})}",
        "owner": owner,
        "secret": agent.secret,
    }
    Approval.objects.filter(pk=approval["id"]).delete()
    cluster.delete()


@pytest.fixture(scope="module")
def people(database):
    return {role: page_client(role) for role in ROLES} | {
        "superusers": page_client(is_superuser=True),
        "outsider": page_client(),
    }


@pytest.mark.parametrize("template", page_templates())
def test_a_page_opens_for_its_role_alone_and_shows_markup_as_text(template, values, people):
    audience = next(who for pattern, who in AUDIENCES.items() if re.match(pattern, template))
    url = filled(template, values)
    if audience is None:
        assert anonymous().get(url, follow=True).status_code in (200, 405)
        return
    stranger = anonymous().get(url, follow=True)
    assert stranger.status_code == 401 or stranger.request["PATH_INFO"] == "/login/"
    with_token = anonymous().get(url, headers=bearer(values["secret"]), follow=True)
    opened = with_token.status_code == 200 and with_token.request["PATH_INFO"] != "/login/"
    assert opened == (audience == "tokens" or template.startswith("exports/"))
    for role, client in people.items():
        response = client.get(url, follow=True)
        if audience in (role, EVERYONE) or (role == "superusers" and audience != "tokens"):
            assert response.status_code in (200, 405), role
            assert response.streaming or MARKUP not in response.text, role
        else:
            assert response.status_code in (401, 403), role
            assert client.post(url, follow=True).status_code in (401, 403, 405), role


def test_markup_in_an_owners_tokens_and_in_filters_stays_text(values, people):
    pages = [
        logged_in(values["owner"]).get("/tokens/"),
        *(people["Auditors"].get("/audit/", {name: MARKUP}) for name in ("group", "since", MARKUP)),
    ]
    assert not any(MARKUP in page.text for page in pages)
    assert "&lt;img" in pages[0].text

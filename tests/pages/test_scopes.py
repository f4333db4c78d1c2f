"""An endpoint's scope in the admin, and the previews of its scope and masks."""

import html
import json
import re

import pytest
from django.contrib.auth.models import Permission

from audit.models import AuditRecord
from endpoints.models import Endpoint
from kafkamcp.site.edit_conflicts import CONFLICT
from tests.support.admin_forms import OpenForm, edit
from tests.support.groups import commit
from tests.support.page_clients import MARKUP, page_client
from tests.support.rows import add_endpoint, unique

ENDPOINTS = "/admin/endpoints/endpoint"
SCOPE = {"topics": {"read": ["rates"]}}
CARD = "4111-1111-1111-1111"


@pytest.fixture(scope="module")
def operator(database):
    return page_client("Operators")


@pytest.fixture(scope="module")
def team(topics):
    """The prefix of a team's topics and group."""
    team = unique("team")
    for name in ("in", "cards", "rates", "app-store-changelog"):
        topics.create(name=f"{team}.{name}")
    topics.produce(f"{team}.in", [json.dumps({"card": CARD, "note": MARKUP}).encode()])
    commit(topics, f"{team}.in", {0: 0}, f"{team}{MARKUP}")
    return team


def scope_of(endpoint):
    return Endpoint.objects.get(pk=endpoint.pk).scope


def text_of(response):
    assert MARKUP not in response.text
    return " ".join(html.unescape(re.sub(r"<.*?>", " ", response.text)).split())


def preview(client, endpoint, part, **changes):
    values = OpenForm.of(client, endpoint).values | changes
    return text_of(client.post(f"{ENDPOINTS}/{part}-preview/", values))


def test_a_scope_is_saved_as_typed_audited_and_shown_to_agents(operator, connect):
    agent = connect()
    assert "scope" not in agent.call("server_config")
    edit(operator, agent.endpoint, scoped="on", patterns_topics_write="\ufeff a.* \r\n\r\nb\r\nb")
    scope = {"topics": {"write": ["a.*", "b"]}}
    assert agent.call("server_config")["scope"] == scope
    change = AuditRecord.objects.filter(kind="config", endpoint=agent.endpoint.name).first()
    assert change.details["changes"] == [{"field": "scope", "before": None, "after": scope}]
    edit(operator, agent.endpoint, scoped=[], patterns_topics_write="")
    assert scope_of(agent.endpoint) is None


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"patterns_topics_read": " "}, "The scope is empty"),
        ({"patterns_topics_read": "", "patterns_topics_deny": "a"}, "The scope is empty"),
        ({"scoped": []}, "only if this box is ticked"),
        ({"patterns_groups_deny": "a, b"}, "groups.deny: 'a, b' looks like a list"),
        ({"patterns_topics_deny": f"</textarea>{MARKUP}"}, "no topic's name can have"),
    ],
)
def test_a_bad_scope_saves_nothing(operator, dead_cluster, changes, cause):
    endpoint = add_endpoint(dead_cluster, scope=SCOPE)
    form = OpenForm.of(operator, endpoint)
    (error,) = form.save(**changes)
    assert cause in error
    assert MARKUP not in form.response.text
    assert scope_of(endpoint) == SCOPE


def test_a_stale_form_does_not_undo_a_narrowed_scope(operator, dead_cluster):
    endpoint = add_endpoint(dead_cluster, scope=SCOPE)
    stale = OpenForm.of(operator, endpoint)
    edit(operator, endpoint, patterns_topics_deny="secrets")
    assert stale.save(patterns_groups_write="mine-*") == [CONFLICT]
    assert stale.save() == []
    assert scope_of(endpoint) == {
        "topics": {"read": ["rates"], "deny": ["secrets"]},
        "groups": {"write": ["mine-*"]},
    }


def test_the_page_shows_what_an_unsaved_scope_matches(operator, cluster, team):
    endpoint = add_endpoint(cluster)
    shown = preview(
        operator,
        endpoint,
        "scope",
        scoped="on",
        patterns_topics_read=f"{team}.*\nno-such.*",
        patterns_topics_write=f"{team}.in",
        patterns_topics_deny=f"{team}.cards",
    )
    assert f"1 {team}.rates 1 {team}.in 1 {team}.cards Groups" in shown
    assert f"1 {team}{MARKUP} 0 0 Subjects" in shown
    assert "topics.read: no-such.* matches no topic now." in shown
    assert f"only a whole name matches: {team}.app-store-changelog." in shown
    assert scope_of(endpoint) is None


def test_a_cluster_that_is_down_is_named_and_does_not_prevent_saving(operator, dead_cluster):
    endpoint = add_endpoint(dead_cluster, scope=SCOPE)
    assert "The cluster could not be read" in preview(operator, endpoint, "scope")
    form = OpenForm.of(operator, endpoint)
    assert form.save(add={"masking_rules": {"topic": "rates", "keep": "id"}}) == []
    assert "The cluster could not be read" in form.text


def test_a_mask_is_shown_on_a_record_before_and_after_saving(operator, cluster, team):
    endpoint, rule = add_endpoint(cluster), {"topic": f"{team}.in", "fields": "card\r\niban"}
    draft = {f"masking_rules-0-{name}": one for name, one in (rule | {"action": "hash"}).items()}
    before = preview(operator, endpoint, "mask", **draft, **{"masking_rules-TOTAL_FORMS": 1})
    assert not endpoint.masking_rules.exists()
    form = OpenForm.of(operator, endpoint)
    form.save(add={"masking_rules": rule})
    after = text_of(form.response).partition("with the masks that you saved")[2]

    for shown in (before, after):
        assert MARKUP in shown
        assert CARD not in shown
        assert "iban" in shown.partition("Record")[0]
    records = AuditRecord.objects.filter(action="masks previewed", endpoint=endpoint.name)
    assert [(one.user, one.targets) for one in records] == [
        (operator.user.username, f"{team}.in[0]@0")
    ] * 2
    assert MARKUP not in str(list(records.values()))


def test_a_viewer_sees_what_a_saved_scope_matches_but_no_record(cluster, team):
    endpoint = add_endpoint(cluster, scope={"topics": {"read": [f"{team}.in"]}})
    viewer = page_client()
    viewer.user.user_permissions.add(Permission.objects.get(codename="view_endpoint"))
    assert f"1 {team}.in" in text_of(viewer.post(f"{ENDPOINTS}/{endpoint.pk}/scope-preview/"))
    for refused in (f"{endpoint.pk}/mask-preview/", "mask-preview/", "scope-preview/"):
        assert viewer.post(f"{ENDPOINTS}/{refused}").status_code == 403

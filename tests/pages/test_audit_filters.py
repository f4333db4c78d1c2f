"""A filter finds every record that changed the thing, and takes its value as it was meant."""

from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Group

from audit.recorder import record_event
from tests.support.admin_forms import admin_url, edit
from tests.support.page_clients import page_client
from tests.support.rows import add_cluster, add_endpoint, add_token, add_user, unique


@pytest.fixture(scope="module")
def admin(database):
    return page_client(is_superuser=True)


@pytest.fixture
def found(admin):
    """The changes that this module's superuser made, newest first."""

    def found(**filters):
        records = admin.get("/audit/", {k: str(v) for k, v in filters.items()}).context["records"]
        return [record.action for record in records if record.user == admin.user.username]

    return found


@pytest.fixture
def rows(dead_cluster):
    team, person = Group.objects.create(name=unique("team")), add_user()
    endpoint, other = add_endpoint(dead_cluster), add_endpoint(dead_cluster)
    return SimpleNamespace(team=team, person=person, endpoint=endpoint, other=other)


def test_a_rename_is_found_under_both_names(admin, found, rows):
    renamed = [
        ("endpoint", rows.endpoint, "name"),
        ("user", rows.person, "username"),
        ("cluster", add_cluster("127.0.0.1:1"), "name"),
    ]
    for kind, row, field in renamed:
        edit(admin, row, **{field: (name := unique("new"))})
        assert found(**{kind: row}) == found(**{kind: name}) == [f"{kind} changed"]


def test_a_moved_endpoint_is_found_under_both_clusters(admin, found):
    old, new = add_cluster("127.0.0.1:1"), add_cluster("127.0.0.1:2")
    edit(admin, add_endpoint(old), cluster=new.pk)
    assert found(cluster=old) == found(cluster=new) == ["endpoint changed"]


def test_a_grant_is_found_under_the_endpoint_and_the_person_whichever_page_made_it(
    admin, found, rows
):
    rows.other.granted_users.add(rows.person)
    rows.team.user_set.add(rows.person)
    edit(admin, rows.person, granted_endpoints=[rows.other.pk, rows.endpoint.pk])
    edit(admin, rows.endpoint, granted_users=[])
    edit(admin, rows.endpoint, granted_groups=[rows.team.pk])
    edit(admin, rows.team, granted_endpoints=[])

    changes = ["group changed", "endpoint changed", "endpoint changed", "user changed"]
    assert found(endpoint=rows.endpoint) == found(user=rows.person) == changes
    assert found(endpoint=rows.other) == []


def test_joining_a_granted_group_and_its_deletion_are_found_under_the_endpoint(admin, found, rows):
    rows.endpoint.granted_groups.add(rows.team)
    edit(admin, rows.person, groups=[rows.team.pk])
    admin.post(admin_url(rows.team, "delete"), {"post": "yes"})

    changes = ["group deleted", "user changed"]
    assert found(endpoint=rows.endpoint) == found(user=rows.person) == changes


def test_whatever_changes_a_token_is_found_under_its_endpoints(admin, found, rows):
    token = add_token(rows.endpoint, user=rows.person)
    edit(admin, token, endpoints=[rows.other.pk])
    edit(admin, token, expires_at_0="2099-01-01", expires_at_1="00:00")
    edit(admin, rows.person, is_active=[])
    admin.post(admin_url(token, "delete"), {"post": "yes"})

    changed = "access token changed"
    assert found(endpoint=rows.endpoint) == [changed]
    assert found(endpoint=rows.other) == ["access token deleted", "user changed", changed, changed]


def test_an_endpoints_deletion_is_found_under_those_who_had_a_token(admin, found, rows):
    add_token(rows.endpoint, user=rows.person)
    admin.post(admin_url(rows.endpoint, "delete"), {"post": "yes"})
    assert found(user=rows.person) == ["endpoint deleted"]


@pytest.mark.parametrize(
    ("text", "on"),
    [*((text, False) for text in ("off", "0", "No", "false")), ("on", True), ("1", True)],
)
def test_writes_is_on_or_off_as_it_says(admin, text, on):
    topic = unique("topic")
    record_event("call", "describe_topic", [("topic", topic)])

    page = admin.get("/audit/", {"topic": topic, "writes": text})

    assert len(page.context["records"]) == (not on)
    assert ("writes" in page.context["query"], " checked" in page.text) == (on, on)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [("writes=maybe", "Write on or off"), ("topic=a&topic=b", "given twice")],
)
def test_a_value_that_could_be_misread_is_refused(admin, query, complaint):
    for page in ("", "chart/", "export.csv"):
        response = admin.get(f"/audit/{page}?{query}")
        assert (response.status_code, complaint in response.text) == (400, True)


def test_spaces_around_a_groups_id_are_part_of_it(admin):
    group = f" {unique('group')} "
    record = record_event("call", "consumer_lag", [("group", group)])
    assert admin.get("/audit/", {"group": group}).context["records"] == [record]

"""Two people edit one thing: `stale` is a form that was opened before the other's save."""

from datetime import UTC, datetime

import pytest
from django.contrib.auth.models import Group
from django.core.files.uploadedfile import SimpleUploadedFile

from endpoints.models import Endpoint
from kafkamcp.site.edit_conflicts import CONFLICT
from tests.support.admin_forms import OpenForm, edit
from tests.support.page_clients import MARKUP, logged_in, page_client
from tests.support.rows import add_cluster, add_endpoint, add_token, add_user, unique

RULES = "masking_rules"


@pytest.fixture(scope="module")
def admin(database):
    return page_client(is_superuser=True)


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def masks_of(endpoint):
    return list(endpoint.masking_rules.values_list("topic", "fields"))


def without(form, *tools):
    return [tool for tool in form.values["tools"] if tool not in tools]


def test_a_stale_endpoint_form_saves_nothing_and_then_keeps_both_edits(admin, dead_cluster):
    endpoint, leaver, joiner = add_endpoint(dead_cluster), add_user(), add_user()
    endpoint.granted_users.add(leaver)
    stale = OpenForm.of(admin, endpoint)
    edit(
        admin,
        endpoint,
        read_only="on",
        granted_users=[],
        tools=without(stale, "get_message"),
        add={RULES: {"topic": "orders", "fields": "card"}},
    )

    errors = stale.save(
        description="Mine\r\ntoo",
        granted_users=[leaver.pk, joiner.pk],
        tools=without(stale, "list_acls"),
        add={RULES: {"topic": "people", "fields": "ssn"}},
    )

    assert (errors, stale.response.context["conflict"]["clashes"]) == ([CONFLICT], [])
    assert (fresh(endpoint).description, masks_of(endpoint)) == ("", [("orders", "card")])
    assert stale.save() == []
    saved = fresh(endpoint)
    assert (saved.read_only, saved.description) == (True, "Mine\r\ntoo")
    assert list(saved.granted_users.all()) == [joiner]
    assert saved.switched_off() == {"get_message", "list_acls"}
    assert masks_of(saved) == [("orders", "card"), ("people", "ssn")]


def test_a_field_that_both_changed_is_named_with_both_values(admin, dead_cluster):
    endpoint = add_endpoint(dead_cluster)
    stale = OpenForm.of(admin, endpoint)
    edit(admin, endpoint, description=f"Theirs {MARKUP}")

    assert stale.save(description="Mine") == [CONFLICT]

    assert f"replaces theirs: Description of {endpoint.name}" in stale.text
    assert (f"Theirs {MARKUP}" in stale.text, MARKUP in stale.response.text) == (True, False)
    assert stale.values["description"] == "Mine"


def test_rows_are_matched_by_identity_and_an_edited_one_outlives_its_deletion(admin, dead_cluster):
    rules = [{"topic": topic, "fields": "a\nb"} for topic in ("one", "two", "three", "four")]
    endpoint = add_endpoint(dead_cluster, masking=rules)
    stale = OpenForm.of(admin, endpoint)
    theirs = {"0-DELETE": "on", "1-DELETE": "on", "2-fields": "theirs"}
    edit(admin, endpoint, **{f"{RULES}-{name}": value for name, value in theirs.items()})
    mine = {"1-fields": "mine", "2-topic": "third", "3-DELETE": "on"}

    assert stale.save(**{f"{RULES}-{name}": value for name, value in mine.items()}) == [CONFLICT]

    assert "A masking rule that they deleted" in stale.text
    assert stale.save() == []
    assert masks_of(endpoint) == [("third", "theirs"), ("two", "mine")]


def test_a_form_that_came_back_with_an_error_still_meets_each_later_change(admin, dead_cluster):
    endpoint = add_endpoint(dead_cluster)
    stale = OpenForm.of(admin, endpoint)
    assert CONFLICT not in stale.save(path="/admin/x")

    edit(admin, endpoint, read_only="on")
    assert stale.save(path=endpoint.path, description="Mine") == [CONFLICT]
    edit(admin, endpoint, exports=[])
    assert stale.save() == [CONFLICT]

    assert stale.save() == []
    saved = Endpoint.objects.values_list("read_only", "exports", "description").get(pk=endpoint.pk)
    assert saved == (True, False, "Mine")


def test_a_stale_cluster_form_keeps_tls_and_a_new_secret_and_shows_neither_secret(admin):
    cluster = add_cluster("127.0.0.1:1", "http://127.0.0.1:1", lag_include=["a", "b"])
    login = cluster.sasl_entries.create(mechanism="plain", user="app", password="old")
    stale = OpenForm.of(admin, cluster)
    edit(admin, cluster, tls_enabled="on", **{"sasl_entries-0-password": "their-secret"})
    upload = SimpleUploadedFile("n.avsc", b'"long"')
    add = {"topic_formats": {"topic": "n", "format": "avro", "schema_files": upload}}

    errors = stale.save(add, lag_interval="30", **{"sasl_entries-0-password": "my-secret"})

    assert errors == [CONFLICT]
    assert "What you typed here was not saved" in stale.text
    assert not {"their-secret", "my-secret"} & {*stale.text.replace('"', " ").split()}
    assert stale.save(**{"topic_formats-0-sources": '"long"'}) == []
    saved = fresh(cluster)
    assert (saved.tls_enabled, saved.lag_interval.seconds) == (True, 30)
    assert (saved.lag_include, saved.topic_formats.get().topic) == (["a", "b"], "n")
    assert fresh(login).password.reveal() == "their-secret"


def test_a_stale_token_form_keeps_an_expiry_and_a_withdrawn_endpoint(admin, dead_cluster):
    kept, withdrawn = add_endpoint(dead_cluster), add_endpoint(dead_cluster)
    token = add_token(kept, withdrawn)
    stale = OpenForm.of(admin, token)
    edit(admin, token, endpoints=[kept.pk], expires_at_0="2099-01-02", expires_at_1="03:04:05")

    assert (stale.save(name="mine"), stale.save()) == ([CONFLICT], [])

    saved = fresh(token)
    assert (saved.name, list(saved.endpoints.all())) == ("mine", [kept])
    assert saved.expires_at == datetime(2099, 1, 2, 3, 4, 5, tzinfo=UTC)


def test_a_stale_token_form_still_revokes(admin, dead_cluster):
    token = add_token(add_endpoint(dead_cluster))
    stale = OpenForm.of(admin, token)
    edit(admin, token, name="theirs")

    assert stale.save(_revoke="Revoke") == []
    assert (fresh(token).state, fresh(token).name) == ("revoked", "theirs")


def test_a_stale_user_form_gives_back_no_role_and_no_grant(admin, dead_cluster):
    person, endpoint = add_user("Approvers", is_superuser=True), add_endpoint(dead_cluster)
    endpoint.granted_users.add(person)
    stale = OpenForm.of(admin, person)
    edit(admin, person, groups=[], is_superuser=[], is_active=[])
    edit(admin, endpoint, granted_users=[])

    assert (stale.save(first_name="Ada"), stale.save()) == ([CONFLICT], [])

    saved = fresh(person)
    assert (saved.first_name, saved.is_superuser, saved.is_active) == ("Ada", False, False)
    assert (saved.groups.count(), saved.granted_endpoints.count()) == (0, 0)


def test_a_stale_group_form_gives_back_no_grant_and_no_permission(admin, dead_cluster):
    team, name = add_endpoint(dead_cluster).granted_groups.create(name=unique("a")), unique("b")
    team.permissions.set(Group.objects.get(name="Approvers").permissions.all())
    stale = OpenForm.of(admin, team)
    edit(admin, team, granted_endpoints=[], permissions=[])

    assert (stale.save(name=name), stale.save()) == ([CONFLICT], [])

    assert (fresh(team).name, team.granted_endpoints.count()) == (name, 0)
    assert team.permissions.count() == 0


def test_a_login_or_a_tokens_use_is_no_conflict(admin, dead_cluster):
    token = add_token(add_endpoint(dead_cluster))
    forms = [OpenForm.of(admin, token), OpenForm.of(admin, token.user)]
    token.note_use()
    logged_in(token.user)

    assert [form.save() for form in forms] == [[], []]

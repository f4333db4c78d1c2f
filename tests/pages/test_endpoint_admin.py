import pytest
from django.contrib.auth.models import Group

from audit.models import AuditRecord
from endpoints import policy
from endpoints.catalogue import all_tools
from endpoints.models import Endpoint
from endpoints.tool_list import context_bytes
from tests.support.page_clients import page_client
from tests.support.rows import add_cluster, add_endpoint, add_token, add_user, unique


@pytest.fixture(scope="module")
def operator(database):
    return page_client("Operators")


@pytest.fixture(scope="module")
def superuser(database):
    return page_client(is_superuser=True)


def page_of(endpoint):
    return f"/admin/endpoints/endpoint/{endpoint.pk}/change/"


def form_for(endpoint, off=(), rule=None, **fields):
    form = {
        "name": endpoint.name,
        "cluster": endpoint.cluster_id,
        "path": endpoint.path,
        "auth": "token",
        "exports": "on",
        "tools": [name for name in all_tools() if name not in (*off, "server_config")],
        "masking_rules-TOTAL_FORMS": int(bool(rule)),
        "masking_rules-INITIAL_FORMS": 0,
    }
    return (
        form | {f"masking_rules-0-{name}": value for name, value in (rule or {}).items()} | fields
    )


def last_change(client):
    return AuditRecord.objects.filter(kind="config", user=client.user.username).first()


def test_unticking_a_tool_withdraws_it_and_ticking_brings_it_back(operator, dead_cluster):
    endpoint = add_endpoint(dead_cluster, off=["get_message"])
    operator.post(page_of(endpoint), form_for(endpoint, off=["list_topics"]))
    assert all_tools().keys() - policy.access_to(endpoint).tools == {"list_topics"}
    assert last_change(operator).details["changes"] == [
        {"field": "tools switched off", "before": ["get_message"], "after": ["list_topics"]}
    ]


def test_server_config_outlasts_unticking_everything(operator, dead_cluster):
    endpoint = add_endpoint(dead_cluster)
    operator.post(page_of(endpoint), form_for(endpoint, tools=[]))
    assert policy.access_to(endpoint).tools == {"server_config"}


def test_the_count_and_cost_are_those_of_the_tools_that_agents_get(operator, dead_cluster):
    endpoint = add_endpoint(dead_cluster, off=["get_message"], read_only=True)
    shown = operator.get(page_of(endpoint)).context
    offered = policy.access_to(endpoint).tools
    assert shown["offered"] == len(offered)
    assert shown["tokens"] == pytest.approx(sum(map(context_bytes, offered)) / 4, rel=0.02)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"path": "/admin/x"}, "which the server itself uses"),
        ({"approval": "on", "auth": "none"}, "needs a known requester"),
        ({"rule": {"topic": "t", "action": "redact"}}, "hides nothing"),
        ({"tools": ["no_such_tool"]}, "not one of the available choices"),
    ],
)
def test_a_bad_endpoint_is_explained_and_not_saved(operator, dead_cluster, fields, complaint):
    endpoint = add_endpoint(dead_cluster)
    response = operator.post(page_of(endpoint), form_for(endpoint, description="new", **fields))
    assert complaint in response.text
    assert Endpoint.objects.get(pk=endpoint.pk).description == ""


def test_an_endpoint_from_a_file_shows_its_tools_but_cannot_be_changed(superuser, dead_cluster):
    endpoint = add_endpoint(dead_cluster, off=["get_message"], config_file="/etc/kafka-mcp.yaml")
    page = superuser.get(page_of(endpoint))
    assert "/etc/kafka-mcp.yaml" in page.text
    assert f"<b data-offered>{len(all_tools()) - 1}</b>" in page.text
    assert 'name="tools"' not in page.text
    assert superuser.post(page_of(endpoint), form_for(endpoint)).status_code == 403


def test_a_change_is_recorded_with_before_and_after(operator, dead_cluster):
    endpoint, person = add_endpoint(dead_cluster, read_only=True), add_user()
    rule = {"topic": "orders", "fields": "card", "action": "hash"}
    operator.post(page_of(endpoint), form_for(endpoint, rule=rule, granted_users=[person.pk]))
    record, rule_id = last_change(operator), endpoint.masking_rules.get().pk
    changes = {change.pop("field"): change for change in record.details["changes"]}
    assert (record.action, record.endpoint) == ("endpoint changed", endpoint.name)
    assert changes["read_only"] == {"before": True, "after": False}
    assert changes["granted_users"] == {"before": None, "after": [person.username]}
    assert changes[f"masking rule {rule_id}: fields"] == {"before": None, "after": "card"}
    assert "name" not in changes


def test_saving_without_a_change_records_nothing(dead_cluster):
    endpoint, operator = add_endpoint(dead_cluster), page_client("Operators")
    assert operator.post(page_of(endpoint), form_for(endpoint)).status_code == 302
    assert last_change(operator) is None


def test_deleting_a_cluster_records_each_endpoint_that_went_with_it():
    operator, cluster = page_client("Operators"), add_cluster("127.0.0.1:1")
    endpoint = add_endpoint(cluster, off=["get_message"], masking=[{"topic": "t", "key": True}])
    add_token(endpoint)
    operator.post(f"/admin/clusters/cluster/{cluster.pk}/delete/", {"post": "yes"})
    records = AuditRecord.objects.filter(user=operator.user.username)
    assert set(records.values_list("action", "endpoint", "cluster")) == {
        ("cluster deleted", "", cluster.name),
        ("endpoint deleted", endpoint.name, cluster.name),
    }


def test_a_cluster_secret_is_recorded_only_as_changed(operator):
    cluster, secret = add_cluster("127.0.0.1:1"), unique("secret")
    entry = cluster.sasl_entries.create(mechanism="plain", user="app", password="old")
    page = f"/admin/clusters/cluster/{cluster.pk}/change/"
    form = {"name": cluster.name, "brokers": cluster.brokers, "lag_interval": "60"}
    for inline in operator.get(page).context["inline_admin_formsets"]:
        for part in [inline.formset.management_form, *inline.formset.initial_forms]:
            form |= {field.html_name: field.value() for field in part if field.value() is not None}
    response = operator.post(page, form | {"sasl_entries-0-password": secret})
    assert response.status_code == 302, response.context["errors"]
    record = last_change(operator)
    field = f"{entry._meta.verbose_name} {entry.pk}: password"
    assert {"field": field, "secret": True} in record.details["changes"]
    assert secret not in str(vars(record))


def test_roles_and_passwords_given_by_a_superuser_are_recorded(superuser):
    person, approvers = add_user(), Group.objects.get(name="Approvers")
    form = {"username": person.username, "is_active": "on", "groups": [approvers.pk]}
    superuser.post(f"/admin/auth/user/{person.pk}/change/", form)
    assert last_change(superuser).details["changes"] == [
        {"field": "groups", "before": None, "after": ["Approvers"]}
    ]
    passwords = dict.fromkeys(["password1", "password2"], "a long new phrase")
    superuser.post(f"/admin/auth/user/{person.pk}/password/", passwords)
    assert last_change(superuser).details["changes"] == [{"field": "password", "secret": True}]


def test_a_files_endpoint_is_granted_from_a_groups_or_persons_page(superuser, dead_cluster):
    endpoint = add_endpoint(dead_cluster, config_file="/etc/kafka-mcp.yaml")
    name, person, grant = unique("team"), add_user(), {"granted_endpoints": [endpoint.pk]}
    superuser.post("/admin/auth/group/add/", {"name": name, **grant})
    assert (last_change(superuser).action, last_change(superuser).targets) == ("group added", name)
    page = f"/admin/auth/user/{person.pk}/change/"
    superuser.post(page, {"username": person.username, "is_active": "on", **grant})
    assert (endpoint.granted_groups.get().name, endpoint.granted_users.get()) == (name, person)
    assert last_change(superuser).details["changes"][0]["after"] == [endpoint.name]
    assert superuser.get(page).context["adminform"].form.initial["granted_endpoints"] == [endpoint]


def test_an_operator_cannot_take_a_role_even_with_every_permission_on_users():
    operator, approvers = (
        page_client("Operators", is_staff=True),
        Group.objects.get(name="Approvers"),
    )
    user = operator.user
    user.user_permissions.set(
        user.user_permissions.model.objects.filter(content_type__app_label="auth")
    )
    promotion = {"username": user.username, "is_superuser": "on", "groups": [approvers.pk]}
    attempts = {
        f"/admin/auth/user/{user.pk}/change/": promotion,
        "/admin/auth/user/add/": promotion,
        f"/admin/auth/user/{add_user('Approvers').pk}/password/": {"password1": "x"},
        f"/admin/auth/group/{user.groups.get().pk}/change/": {"name": "Operators"},
    }
    assert {operator.post(url, form).status_code for url, form in attempts.items()} == {403}

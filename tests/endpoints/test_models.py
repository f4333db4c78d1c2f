import pytest
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError

from endpoints.models import AccessToken, Endpoint, ToolSwitch
from tests.support.rows import add_cluster, add_endpoint, add_token, unique


@pytest.fixture(scope="module")
def cluster(database):
    return add_cluster("127.0.0.1:1")


def test_a_new_endpoint_is_read_only_needs_a_token_and_gets_a_path(cluster):
    endpoint = Endpoint(name=unique("endpoint"), cluster=cluster)
    endpoint.full_clean()

    assert (endpoint.read_only, endpoint.auth) == (True, "token")
    assert endpoint.path == f"/mcp/{endpoint.name}"


def test_outer_slashes_are_optional_so_both_spellings_are_one_path(cluster):
    name = unique("path")
    assert add_endpoint(cluster, path=f"team/{name}/").path == f"/team/{name}"
    with pytest.raises(ValidationError, match="already exists"):
        add_endpoint(cluster, path=f"/team/{name}")


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/healthz",
        "admin",
        "/admin/x",
        "/audit/",
        "/a?b",
        "/a#b",
        "/a b",
        "/a//b",
        "/a/../b",
        "x" * 200,
    ],
)
def test_a_path_that_is_taken_or_cannot_be_reached_is_refused(cluster, path):
    with pytest.raises(ValidationError) as refusal:
        add_endpoint(cluster, path=path)
    assert list(refusal.value.message_dict) == ["path"]


def test_approval_cannot_be_combined_with_no_auth(cluster):
    with pytest.raises(ValidationError, match="known requester"):
        add_endpoint(cluster, approval=True, auth="none")


@pytest.mark.parametrize(
    ("tool", "problem"),
    [("server_config", "cannot be switched off"), ("List_Clusters", "Did you mean list_clusters")],
)
def test_a_switch_must_name_a_tool_that_can_be_switched(cluster, tool, problem):
    with pytest.raises(ValidationError, match=problem):
        ToolSwitch(endpoint=add_endpoint(cluster), tool=tool, enabled=False).full_clean()


def test_a_tokens_secret_is_not_stored(cluster):
    token = add_token(add_endpoint(cluster))

    stored = str(AccessToken.objects.filter(pk=token.pk).values().get())

    assert token.secret[len(token.hint) :] not in stored
    assert AccessToken.in_header(f"bearer  {token.secret} ") == token


def test_each_role_has_only_its_own_rights(database):
    def rights(role):
        return set(Group.objects.get(name=role).permissions.values_list("codename", flat=True))

    assert rights("Auditors") == {"view_auditrecord"}
    assert rights("Approvers") == {"decide_approval"}
    assert {"add_cluster", "change_endpoint", "add_accesstoken"} <= rights("Operators")
    assert not rights("Operators") & {"decide_approval", "view_auditrecord", "change_user"}

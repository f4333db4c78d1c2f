"""Tokens and passwords that are made on the command line."""

import io
import logging

import pytest
from django.core.management import CommandError, call_command

from audit.models import AuditRecord
from endpoints.models import AccessToken, Approval
from tests.support.agent import post_call
from tests.support.page_clients import logged_in
from tests.support.rows import add_endpoint, add_user, unique


@pytest.fixture
def create_token(cluster, monkeypatch):
    endpoint = add_endpoint(cluster, approval=True)
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.setenv("LOGNAME", unique("account"))

    def create_token(*options, user=None):
        printed, owner = io.StringIO(), f"--user={user or unique('agent')}"
        call_command(
            "token", "create", owner, "--endpoint", endpoint.name, *options, stdout=printed
        )
        token = AccessToken.objects.get(endpoints=endpoint)
        token.secret, token.path = printed.getvalue().strip(), endpoint.path
        return token

    yield create_token
    logging.disable(logging.NOTSET)


def events_about(name):
    records = AuditRecord.objects.filter(subjects__kind="user", subjects__name=name)
    return list(records.values_list("action", flat=True))


@pytest.mark.parametrize("named_by", ["LOGNAME", "SUDO_USER", "--made-by"])
def test_whoever_made_a_token_cannot_approve_its_writes(
    create_token, server, monkeypatch, named_by
):
    approver = add_user("Approvers")
    if named_by.startswith("--"):
        token = create_token(named_by, approver.username)
    else:
        monkeypatch.setenv(named_by, approver.username)
        token = create_token()
    write = {"items": [{"topic": unique("topic")}], "confirm": True}
    answer = post_call(server.url + token.path, token.secret, "create_topic", write).json()
    approval = answer["result"]["structuredContent"]["approval"]["id"]

    page = logged_in(approver).post(f"/approvals/{approval}/", {"decision": "approve"}, follow=True)

    assert "You made the token" in page.text
    assert Approval.objects.get(pk=approval).state == "pending"
    assert "token created" in events_about(approver.username)


def test_an_account_with_no_login_is_no_maker_and_a_new_owner_is_recorded(create_token):
    token = create_token()
    assert token.issued_by is None
    assert events_about(token.user.username) == ["token created", "user added"]


def test_a_maker_who_does_not_exist_is_refused(create_token):
    with pytest.raises(CommandError, match="no login 'nobody-here'"):
        create_token("--made-by=nobody-here")


def test_a_new_password_is_recorded(database, monkeypatch):
    user = add_user()
    monkeypatch.setattr("getpass.getpass", lambda prompt: "a long new phrase")

    call_command("changepassword", user.username, stdout=io.StringIO())

    assert events_about(user.username) == ["user changed"]

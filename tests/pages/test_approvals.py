import html
import re
from types import SimpleNamespace

import pytest
from django.test import Client
from django.utils import timezone

from audit import rate_limit
from audit.models import AuditRecord
from clusters.secrets import Secret
from endpoints.models import Approval
from tests.support.agent import Agent
from tests.support.page_clients import MARKUP, logged_in, page_client
from tests.support.rows import add_user


@pytest.fixture(scope="module")
def agent(connect):
    return connect(approval=True)


@pytest.fixture(scope="module")
def approver(database):
    return page_client("Approvers")


@pytest.fixture(scope="module")
def topic(topics):
    return topics.create()


@pytest.fixture
def ask(agent, topic):
    def ask(*items, value="hello"):
        items = [{"topic": topic, "value": value, "again": True}, *items]
        found = agent.call("produce_message", items=items, confirm=True)["approval"]["id"]
        rows = Approval.objects.filter(pk=found)
        return SimpleNamespace(
            url=f"/approvals/{found}/", rows=rows, state=lambda: rows.get().state
        )

    return ask


def test_the_page_shows_who_what_and_the_exact_request(ask, approver, agent, topic):
    asked = ask({"topic": "no-such-topic", "value": "x"}, value=f"{MARKUP} pay\u202eme")
    page = approver.get(asked.url)
    text = html.unescape(page.text)
    assert f"{agent.token.user} asks to run produce_message" in text
    assert asked.rows.get().items[0]["summary"] in text
    assert "left out" in text
    assert f'"value": "{MARKUP} pay\\u202eme"' in text
    assert MARKUP not in page.text
    assert "no-store" in page["Cache-Control"]
    assert asked.url in approver.get("/approvals/").text


def test_rejecting_needs_a_reason_which_the_agent_then_reads(ask, approver, agent):
    asked = ask(value="erased-on-decision")
    assert "Give a reason" in approver.post(asked.url, {"decision": "reject", "reason": " "}).text
    page = approver.post(asked.url, {"decision": "reject", "reason": "Not today."}, follow=True)
    status = agent.call("get_approval", id=str(asked.rows.get().pk))
    assert (status["state"], status["reason"]) == ("rejected", "Not today.")
    assert "erased-on-decision" not in page.text


def test_a_second_click_is_told_that_it_is_decided(ask, approver, topics, topic):
    asked = ask(value="only once")
    first, second = (approver.post(asked.url, {"decision": "approve"}, follow=True) for _ in "12")
    assert "Approved and applied" in first.text
    assert "no longer waiting" in second.text
    assert [record.value() for record in topics.read(topic)].count(b"only once") == 1


def test_a_post_that_names_no_decision_decides_nothing(ask, approver):
    asked = ask()
    assert "Choose Approve or Reject" in approver.post(asked.url, {"reason": "x"}).text
    assert asked.state() == "pending"


def test_a_decision_needs_the_pages_csrf_token(ask, approver):
    asked, strict = ask(), Client(enforce_csrf_checks=True)
    strict.force_login(approver.user)
    assert strict.post(asked.url, {"decision": "approve"}).status_code == 403
    assert asked.state() == "pending"


def test_the_requester_can_watch_but_not_decide(ask, agent):
    asked, requester = ask(), logged_in(agent.token.user)
    page = requester.get(asked.url)
    assert (page.status_code, "Approve and apply" in page.text) == (200, False)
    requester.post(asked.url, {"decision": "approve"})
    assert asked.state() == "pending"


def test_an_approver_is_told_why_their_own_request_has_no_buttons(connect, approver, topic):
    own = connect(approval=True, user=approver.user)
    asked = own.call("produce_message", items=[{"topic": topic, "value": "x"}], confirm=True)
    page = approver.get(f"/approvals/{asked['approval']['id']}/").text
    assert "someone else must decide it" in page
    assert "Approve and apply" not in page


def test_nobody_approves_the_writes_of_a_token_that_they_made(server, agent, approver, topics):
    both, topic = page_client("Operators", "Approvers"), topics.create()
    form = {"name": "borrowed", "user": add_user().pk, "endpoints": [agent.endpoint.pk]}
    secret = re.search(r"kmcp_\w{64}", both.post("/admin/endpoints/accesstoken/add/", form).text)[0]
    with Agent.over_http(agent.url, secret) as borrowed:
        items = [{"topic": topic, "value": "x"}]
        url = borrowed.call("produce_message", items=items, confirm=True)["approval"]["url"]
    path = url.removeprefix(server.url)

    assert "You made the token" in both.post(path, {"decision": "approve"}).text
    assert topics.read(topic) == []
    approver.post(path, {"decision": "approve"})
    assert len(topics.read(topic)) == 1


def refusals_of(person):
    return AuditRecord.objects.filter(action="decision refused", user=person.user.username)


def test_each_refused_decision_is_audited_under_the_name_of_who_tried(ask, agent, topic):
    asked, outsider, late = ask(), page_client("Operators"), page_client("Approvers")
    requester = logged_in(agent.token.user)
    outsider.get(asked.url)
    late.post(asked.url, {"decision": "reject", "reason": "No."})

    for person, error in ((outsider, "Only a"), (requester, "Only a"), (late, "no longer waiting")):
        person.post(asked.url, {"decision": "approve"})
        record = refusals_of(person).get(details__approval=str(asked.rows.get().pk))
        assert (record.outcome, record.targets, error in record.error) == ("denied", topic, True)
        assert record.details["decision"] == "approve"


def test_refused_decisions_cannot_fill_the_table(ask, monkeypatch):
    monkeypatch.setattr(rate_limit, "BURST", 3)
    asked, outsider = ask(), page_client()

    for _ in range(6):
        outsider.post(asked.url, {"decision": "approve"})

    assert refusals_of(outsider).count() == 3


def test_a_decision_is_audited_as_the_approvers_own_and_says_what_was_asked(ask, approver, agent):
    asked = ask()
    approver.post(asked.url, {"decision": "reject", "reason": "No."}, REMOTE_ADDR="127.0.0.9")

    approval = asked.rows.get()
    record = AuditRecord.objects.get(action="approval rejected", details__approval=str(approval.pk))
    assert (record.user, record.remote_address) == (approver.user.username, "127.0.0.9")
    assert (record.token, record.session) == ("", "")
    assert record.details["summaries"] == [approval.items[0]["summary"]]
    assert record.subjects.filter(kind="user", name=agent.token.user.username).exists()


def test_an_overdue_request_shows_as_expired(ask, approver):
    asked = ask()
    asked.rows.update(expires_at=timezone.now())
    page = approver.get(asked.url).text
    assert "Expired" in page
    assert "Approve and apply" not in page


def test_a_request_sealed_with_a_lost_key_can_still_be_rejected(ask, approver):
    asked = ask()
    asked.rows.update(payload=Secret("not of our key"))
    assert "encrypted with another key" in approver.get(asked.url).text
    approver.post(asked.url, {"decision": "reject", "reason": "Ask again."})
    assert asked.state() == "rejected"

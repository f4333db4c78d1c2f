"""A write that waited for approval, as an auditor reads it."""

import html

import pytest

from audit.models import AuditRecord
from tests.support.page_clients import page_client


@pytest.fixture(scope="module")
def auditor(database):
    return page_client("Auditors")


@pytest.fixture(scope="module")
def steps(connect, topics):
    """The records of one approved call, of whose two items one was already as asked."""
    agent = connect(approval=True, mode="legacy")
    items = [{"topic": topics.create(count), "partitions": 2} for count in (1, 2)]
    items[0]["acknowledge_key_ordering"] = True
    approval = agent.call("add_partitions", items=items, confirm=True)["approval"]["id"]
    page_client("Approvers").post(f"/approvals/{approval}/", {"decision": "approve"})
    return list(AuditRecord.objects.filter(details__approval=approval).order_by("time", "id"))


def test_request_decision_and_write_link_to_each_other(auditor, steps):
    actions = ["add_partitions", "approval requested", "approval granted", "add_partitions"]
    assert [step.action for step in steps] == actions
    for step in steps:
        page = auditor.get(step.get_absolute_url()).text
        assert [one for one in steps if f'href="{one.get_absolute_url()}"' not in page] == [step]


def test_a_decision_says_what_was_asked(auditor, steps):
    (summary,) = steps[2].details["summaries"]
    assert summary in html.unescape(auditor.get(steps[2].get_absolute_url()).text)


def test_an_item_that_was_already_as_asked_reads_as_unchanged(auditor, steps):
    page = auditor.get(steps[-1].get_absolute_url()).text
    assert (page.count("Unchanged: it was already"), "Partly failed" in page) == (1, False)


def test_a_session_counts_an_approved_write_once(auditor, steps):
    page = auditor.get(f"/audit/sessions/{steps[0].session}/").text
    assert "1 of them confirmed writes and 1 sent for approval" in page

"""The page shows the present loss, and Approve is held to the page that it was pressed on."""

import html
import re

import pytest

from endpoints.models import Approval
from kafkamcp.sandbox.ports import free_port
from tests.support.page_clients import page_client
from tests.support.readback import overrides, partition_count
from tests.support.rows import add_cluster
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def agent(connect):
    return connect(approval=True)


class Page:
    """A request's page, open in an approver's tab."""

    def __init__(self, approval_id):
        self.id, self.url = approval_id, f"/approvals/{approval_id}/"
        self.client = page_client("Approvers")
        self.text = html.unescape(self.client.get(self.url).text)

    def approve(self, **fields):
        form = {"decision": "approve", "shown": re.search(r'"shown" value="(.*?)"', self.text)[1]}
        self.text = html.unescape(self.client.post(self.url, form | fields, follow=True).text)
        return Approval.objects.get(pk=self.id)


def ask(agent, tool, **item):
    return agent.call(tool, items=[item], confirm=True)["approval"]["id"]


def ask_to_delete(agent, topic):
    return ask(agent, "delete_topic", topic=topic, acknowledge_data_loss=True)


def test_the_page_shows_a_loss_that_has_grown_and_approval_covers_it(agent, topics):
    topic = topics.create()
    asked = ask_to_delete(agent, topic)
    topics.produce(topic, ["new"] * 7)

    page = Page(asked)

    assert "7 messages will be lost" in page.text
    assert "More is at stake than the requester saw" in page.text
    assert page.approve().state == "applied"
    assert "What the approver saw" in page.text
    assert "7 messages will be lost" in page.text


def test_an_older_tab_does_not_approve_what_only_a_newer_one_showed(agent, topics):
    topic = topics.create()
    asked = ask_to_delete(agent, topic)
    older = Page(asked)
    topics.produce(topic, ["new"] * 7)
    assert "7 messages" in Page(asked).text

    assert older.approve().state == "not_applied"
    assert partition_count(topics, topic) == 1
    assert "7 messages will be lost" not in older.text


def test_a_request_whose_basis_has_changed_says_so_and_cannot_be_approved(agent, connect, topics):
    topic = topics.create(config={"retention.ms": "3600000"})
    asked = ask(agent, "alter_topic_config", topic=topic, set={"retention.ms": "7200000"})
    connect().one("alter_topic_config", True, topic=topic, set={"retention.ms": "604800000"})
    wait_until(lambda: overrides(topics, topic) == {"retention.ms": "604800000"})

    page = Page(asked)

    assert "can no longer be applied" in page.text
    assert "Approve and apply" not in page.text
    assert page.approve().state == "not_applied"
    assert overrides(topics, topic) == {"retention.ms": "604800000"}


def test_what_one_page_showed_approves_no_other_request(agent, topics):
    one, other = (Page(ask_to_delete(agent, topics.create())) for _ in "12")
    one.text = other.text

    assert one.approve().state == "pending"
    assert "Read it again" in one.text


def test_the_page_names_other_requests_for_the_same_topic(agent, connect, topics):
    topic = topics.create()
    theirs = ask(connect(approval=True), "produce_message", topic=topic, value="v")

    assert f"/approvals/{theirs}/" in Page(ask_to_delete(agent, topic)).text


def test_a_page_that_cannot_reach_kafka_says_that_it_is_not_current(connect, kafka, topics):
    cluster = add_cluster(kafka.brokers)
    asked = ask_to_delete(connect(cluster, approval=True), topics.create())
    cluster.brokers = f"127.0.0.1:{free_port()}"
    cluster.save()

    assert "could not be previewed now" in Page(asked).text

"""What the page says of a loss, and requests that their own effects must not void."""

import re

import pytest

from endpoints.approvals.shown import grown_losses
from endpoints.models import Approval
from tests.pages.test_approval_binding import Page, ask, ask_to_delete
from tests.support.groups import commit, fill


@pytest.fixture(scope="module")
def agent(connect):
    return connect(approval=True)


def shown_as(page, css_class):
    return re.findall(rf'<p class="{css_class}">(.*?)</p>', page.text)


def test_a_loss_stands_apart_from_the_change_and_times_are_in_words(agent, topics):
    topic = topics.create(config={"retention.ms": "604800000"})
    topics.produce(topic, ["fresh"] * 3)

    page = Page(ask(agent, "alter_topic_config", topic=topic, set={"retention.ms": "1800000"}))

    assert shown_as(page, "summary") == [
        f"On topic {topic}, change retention.ms from '604800000' (7 days) to '1800000' "
        "(30 minutes). From then on a message expires at the age of 30 minutes."
    ]
    [warning] = shown_as(page, "notice warn")
    assert "Within an hour Kafka may delete up to 3 messages" in warning


def test_the_page_names_what_has_grown(agent, topics):
    topic = fill(topics, [2])
    asked = ask_to_delete(agent, topic)
    group = commit(topics, topic, {0: 1})

    page = Page(asked)

    assert f"than the requester saw (groups affected: {group})" in page.text
    assert f"<dt>Groups affected</dt><dd>{group}</dd>" in page.text


def test_what_an_older_version_did_not_count_has_not_grown(agent, topics):
    approval = Approval.objects.get(pk=ask_to_delete(agent, fill(topics, [2])))
    approval.items[0] |= {"loss_counts": {"messages": 2}, "partial_conditions": True}
    approval.save()

    page = Page(approval.pk)

    assert "More is at stake" not in page.text
    assert page.approve().state == "applied"


def test_grown_losses_in_words():
    then = {"loss_counts": {"messages": 1000, "groups: a": 1}, "upcoming_losses": {"messages": 500}}
    assert grown_losses({"messages": 1500, "groups: a": 1}, then) == ""
    assert (
        grown_losses({"messages": 1501, "groups: b": 1, "groups: c: d": 1}, then)
        == "messages: 1,500 then, 1,501 now; groups: b, c: d"
    )


def test_a_batch_may_write_a_key_and_then_delete_it(agent, topics):
    key = {"topic": topics.create(partitions=2, config={"cleanup.policy": "compact"}), "key": "k"}
    items = [key | {"value": "v"}, key | {"tombstone": True}]

    page = Page(agent.call("produce_message", items=items, confirm=True)["approval"]["id"])

    assert "deletes nothing" not in page.text
    assert page.approve().result["applied"] == 2


def test_a_key_that_is_spread_over_a_busy_topic_keeps_the_approved_partition(agent, topics):
    topic = topics.create(partitions=2)
    topics.produce(topic, [{"key": "k", "value": "v", "partition": 1}])
    asked = ask(agent, "produce_message", topic=topic, key="k", value="v")
    topics.produce(topic, [{"key": "k", "value": "v", "partition": 0}])

    approval = Page(asked).approve()

    assert approval.result["results"][0]["result"]["written_partition"] == 1

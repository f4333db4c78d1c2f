"""An approval covers what its approver saw, and no more."""

import time

import pytest

from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.readback import overrides, partition_count
from tests.support.rows import add_user
from tests.support.waiting import wait_until

DAY = 86_400_000


@pytest.fixture(scope="module")
def ask(connect):
    """Asks for a write, and returns the function that approves it and gives its status."""
    agent, approver = connect(approval=True), add_user("Approvers")

    def ask(tool, **item):
        approval = agent.call(tool, items=[item], confirm=True)["approval"]["id"]

        def agree():
            approve(Approval.objects.get(pk=approval), approver)
            return agent.call("get_approval", id=approval)

        return agree

    return ask


def test_a_topic_made_anew_is_not_the_one_that_was_approved(ask, topics):
    name = topics.create()
    agree = ask("delete_topic", topic=name)
    topics.admin.delete_topics([name])[name].result(60)
    wait_until(lambda: partition_count(topics, name) is None)
    topics.create(name=name)

    assert "more than the approver saw" in str(agree())
    assert partition_count(topics, name) == 1


@pytest.mark.parametrize(("days_old", "applied"), [(0, True), (3, False)])
def test_live_traffic_does_not_void_shorter_retention_but_a_backfill_does(
    ask, topics, days_old, applied
):
    name = topics.create()
    agree = ask("alter_topic_config", topic=name, set={"retention.ms": "1"})
    stamp = int(time.time() * 1000) - days_old * DAY
    topics.produce(name, [{"value": b"x", "timestamp": stamp}])

    assert (agree()["state"] == "applied") == applied
    assert bool(overrides(topics, name)) == applied

"""An approval covers the record and the topic that the approver saw."""

import pytest

from endpoints.approvals.decisions import approve
from endpoints.models import Approval
from tests.support.readback import overrides, partition_count
from tests.support.rows import add_user
from tests.support.waiting import wait_until


@pytest.fixture
def ask(connect):
    """Gives a function that approves the request and returns its state."""
    agent = connect(approval=True)

    def ask(tool, **item):
        asked = agent.call(tool, items=[item], confirm=True)["approval"]["id"]

        def approved():
            approve(Approval.objects.get(pk=asked), add_user("Approvers"))
            return agent.call("get_approval", id=asked)["state"]

        return approved

    return ask


def test_a_copy_from_a_topic_that_was_made_anew_is_not_applied(ask, topics):
    source, destination = topics.create(), topics.create()
    topics.produce(source, ["seen"])
    address = {"source_topic": source, "source_partition": 0, "source_offset": 0}
    approved = ask("copy_message", destination_topic=destination, **address)
    topics.admin.delete_topics([source])[source].result(60)
    wait_until(lambda: partition_count(topics, source) is None)
    topics.produce(topics.create(name=source), ["another"])

    assert approved() != "applied"
    assert topics.read(destination) == []


def test_a_tombstone_for_a_topic_that_became_compacted_is_not_applied(ask, agent, topics):
    topic = topics.create()
    approved = ask("produce_message", topic=topic, key="k", tombstone=True)
    agent.one("alter_topic_config", confirm=True, topic=topic, set={"cleanup.policy": "compact"})
    wait_until(lambda: overrides(topics, topic))

    assert approved() != "applied"
    assert topics.read(topic) == []

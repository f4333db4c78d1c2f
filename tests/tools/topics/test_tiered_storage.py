"""Changes of configuration on a topic whose messages are in remote storage."""

import pytest

from tests.support.agent import ItemFailed
from tests.support.readback import start_offset
from tests.support.rows import add_cluster
from tests.support.tiered import tiered_topic
from tests.support.topics import Topics
from tests.support.waiting import wait_until

OFF = {"remote.storage.enable": "false", "remote.log.delete.on.disable": "true"}


def test_turning_it_off_counts_what_is_only_there_and_offers_no_undo(connect, tiered):
    topics, agent = Topics(tiered.brokers), connect(add_cluster(tiered.brokers))
    name = tiered_topic(topics, 8000)
    armed = {"set": {"remote.log.delete.on.disable": "true"}, "delete": ["remote.storage.enable"]}

    for edit in ({"set": OFF}, armed, {"set": {"retention.bytes": "5000"}}):
        with pytest.raises(ItemFailed, match="acknowledge_data_loss"):
            agent.one("alter_topic_config", confirm=True, topic=name, **edit)
        assert (
            "8,000 messages" in agent.one("alter_topic_config", topic=name, **edit)["warnings"][0]
        )
    assert start_offset(topics, name) == 0

    result = agent.one("alter_topic_config", True, topic=name, set=OFF, acknowledge_data_loss=True)

    assert result["applied"] and "undo" not in result
    wait_until(lambda: start_offset(topics, name) == 8000)

import re

import pytest

from tests.support.agent import ItemFailed
from tests.support.groups import fill
from tests.support.rows import unique
from tests.support.waiting import wait_until


@pytest.mark.parametrize("ending", ["commit_transaction", "abort_transaction"])
def test_names_a_hung_producer_until_its_transaction_ends(agent, topics, workload, ending):
    topic, name = fill(topics, [2, 3]), unique("writer")
    hung = workload.hang(name, topic, [{"value": b"x", "partition": 1}] * 4)

    result = agent.one("open_transactions", topic=topic)

    assert (result["blocked"], result["warnings"]) == (True, [])
    (held,) = result["partitions"]
    # The idempotent producer that filled the topic is not listed.
    (producer,) = held.pop("producers")
    assert held == {
        **{"partition": 1, "last_stable_offset": 3},
        **{"high_watermark": 7, "unreadable_messages": 4},
    }
    assert (producer["transactional_id"], producer["state"]) == (name, "Ongoing")
    assert (producer["transaction_start_offset"], producer["timeout_ms"]) == (3, 900_000)
    assert re.fullmatch(r"(\d+m)?\d+s", producer["open_for"])
    assert producer["started_at"].endswith("Z") and producer["last_produced_at"].endswith("Z")

    getattr(hung.producer, ending)(60)
    wait_until(lambda: not agent.one("open_transactions", topic=topic)["blocked"])
    assert agent.one("open_transactions", topic=topic)["partitions"] == []


def test_a_missing_topic_is_an_item_error(agent):
    with pytest.raises(ItemFailed, match="does not exist"):
        agent.one("open_transactions", topic="no-such-topic")

"""With brokers down or permissions missing, the rest is still answered, and says so."""

import pytest

from kafkamcp.sandbox.workload import Workload
from tests.support.agent import ItemFailed
from tests.support.groups import commit, commits_of, fill, finding_of, wait_for_assignment
from tests.support.rows import add_cluster, unique
from tests.support.topics import Topics
from tests.support.waiting import wait_until


def test_a_lost_broker_is_named_and_costs_only_its_own_partitions(connect, three_brokers):
    topics = Topics(three_brokers.brokers)
    replicated, single = fill(topics, [5, 5, 5], replicas=3), fill(topics, [5, 5, 5])
    safe = commit(topics, replicated, dict.fromkeys(range(3), 1))
    exposed = commit(topics, single, dict.fromkeys(range(3), 1))
    agent = connect(add_cluster(three_brokers.brokers))
    assert agent.one("describe_consumer_group", group=exposed)["total_lag"] == 12

    three_brokers.freeze_broker(3)
    watcher = Topics(three_brokers.address(1)).admin
    wait_until(lambda: 3 not in watcher.list_topics(timeout=30).brokers)
    short = finding_of(agent, safe, "replication")
    offline = finding_of(agent, exposed, "replication")

    assert (short["severity"], offline["severity"]) == ("WARNING", "CRITICAL")
    assert short["evidence"]["shared_brokers"] == offline["evidence"]["shared_brokers"] == [3]
    assert (short["evidence"]["partitions_count"], short["next"]["tool"]) == (3, "cluster_health")
    assert finding_of(agent, exposed, "incomplete")["evidence"]["partitions_count"] == 1
    figures = agent.call("get_consumer_group_lag", group=exposed)
    assert (figures["totalLag"], figures["partial"]) == (8, True)
    described = agent.one("describe_consumer_group", group=exposed)
    (unknown,) = [partition for partition in described["partitions"] if "error" in partition]
    assert (unknown["end_offset"], unknown["lag"], described["total_lag"]) == (-1, None, 8)
    lag = agent.one("consumer_lag", topic=single, skip_consume_rate=True)
    assert lag["total_lag"] == 8 and "leaves out 1" in lag["produce_rate"]["note"]
    transactions = agent.one("open_transactions", topic=single)
    assert (transactions["blocked"], transactions["partitions"][0]["high_watermark"]) == (None, -1)
    with pytest.raises(ItemFailed, match="no leader"):
        agent.one("commit_offset", topic=single, group=exposed, position="latest")


def test_each_refusal_names_the_permission_that_is_missing(connect, secured):
    topics, user, writer = Topics(secured.brokers), secured.new_user(), unique("writer")
    topic = fill(topics, [10])
    group, hidden = commit(topics, topic, {0: 4}), commit(topics, topic, {0: 4})
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))
    agent = connect(cluster)
    secured.allow(user, "DESCRIBE", "TOPIC", topic)
    secured.allow(user, "DESCRIBE", "GROUP", group)
    move = {"confirm": True, "topic": topic, "group": group, "position": "latest"}

    assert [listed["group"] for listed in agent.call("list_consumer_groups")["groups"]] == [group]
    with pytest.raises(ItemFailed, match=f"lacks DESCRIBE on group '{hidden}'"):
        agent.one("describe_consumer_group", group=hidden)
    with pytest.raises(ItemFailed, match=f"lacks DELETE on group '{group}'"):
        agent.one("delete_consumer_group", confirm=True, group=group)
    with pytest.raises(ItemFailed, match=f"lacks READ on group '{group}'"):
        agent.one("commit_offset", **move)
    secured.allow(user, "READ", "GROUP", group)
    with pytest.raises(ItemFailed, match=f"lacks READ on topic '{topic}'"):
        agent.one("commit_offset", **move)
    assert commits_of(topics, group) == {(topic, 0): 4}

    figures = agent.call("get_consumer_group_lag", group=group)
    assert (figures["totalLag"], figures["lagMs"][0]["method"]) == (6, "record_timestamps")

    with Workload(secured.brokers) as workload:
        workload.hang(writer, topic, [{"value": b"x"}])
        blind = agent.one("open_transactions", topic=topic)
        secured.allow(user, "READ", "TOPIC", topic)
        nameless = agent.one("open_transactions", topic=topic)
        secured.allow(user, "DESCRIBE", "TRANSACTIONAL_ID", writer)
        named = agent.one("open_transactions", topic=topic)

        workload.reader(group, fill(topics, [3]), fails_on=lambda _: True)
        wait_for_assignment(topics, group, 1)
        partial = finding_of(agent, group, "incomplete")

    assert blind["blocked"] and f"lacks READ on topic '{topic}'" in blind["warnings"][0]
    assert "transactional_id" not in nameless["partitions"][0]["producers"][0]
    assert "DESCRIBE on its transactional id" in nameless["warnings"][0]
    assert named["partitions"][0]["producers"][0]["transactional_id"] == writer
    assert "lacks DESCRIBE on topic" in partial["detail"]

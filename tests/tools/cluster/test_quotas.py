"""A quota makes calls slow, or is named as the reason why they fail. It is never an outage."""

import os

import pytest
from kafka.protocol.admin import AlterClientQuotasRequest

from clusters.kafka.client.requests import BrokerRequest, send_write
from clusters.kafka.client.responses import RequiredPermission
from tests.support.agent import ItemFailed
from tests.support.rows import add_cluster, unique
from tests.support.topics import Topics

THROTTLING = "is throttling this server: the client id 'kafkamcp'"


@pytest.fixture(scope="module")
def topics(secured):
    return Topics(secured.brokers)


@pytest.fixture
def user(secured):
    """Quotas are set on a user of the test's own, so that the broker can be shared."""
    user = secured.new_user()
    secured.allow(user, "ALL", "TOPIC", "*")
    secured.allow(user, "DESCRIBE", "BROKER", "kafka-cluster")
    return user


@pytest.fixture
def agent(secured, connect, user):
    cluster = add_cluster(secured.address(listener="SASL"))
    cluster.sasl_entries.create(mechanism="plain", user=user, password=secured.password(user))
    return connect(cluster)


def set_quota(secured, user, name, value):
    entry = AlterClientQuotasRequest.EntryData
    entity = [entry.EntityData("user", user), entry.EntityData("client-id", "kafkamcp")]
    request = AlterClientQuotasRequest(
        entries=[entry(entity=entity, ops=[entry.OpData(name, value, False)])]
    )
    [row] = send_write(
        secured.connection(), BrokerRequest(None, request), RequiredPermission("ALTER_CONFIGS")
    ).entries
    assert not row.error_code
    # A broker applies changes in order, so the quota holds once a later change does.
    secured.allow(user, "DESCRIBE", "GROUP", unique("marker"))


def noise(size):
    return os.urandom(size // 2).hex()


def test_a_quota_on_requests_leaves_the_cluster_healthy(secured, topics, agent, user):
    topic = topics.create()
    set_quota(secured, user, "request_percentage", 0.0001)

    report = agent.call("cluster_health", search=topic)

    assert (report["healthy"], report["quorum_leader"]) == (True, 1)
    [warning] = report["warnings"]
    assert THROTTLING in warning
    listed = {entry["name"]: entry for entry in agent.call("list_clusters")["clusters"]}
    own = listed[agent.endpoint.cluster.name]
    assert (own["connected"], own["throttled"]) == (True, True)


def test_a_write_waits_for_a_short_pause_and_is_not_sent_in_a_long_one(
    secured, topics, agent, user
):
    topic = topics.create()
    set_quota(secured, user, "producer_byte_rate", 1000)

    # Kafka measures over ten seconds, so the first earns a pause of four and the second of 200.
    for size in (14_000, 200_000):
        agent.one("produce_message", confirm=True, topic=topic, value=noise(size))
    with pytest.raises(ItemFailed, match=f"{THROTTLING}.*pause of \\d+ s.*was not sent"):
        agent.one("produce_message", confirm=True, topic=topic, value="third")

    assert len(topics.read(topic)) == 2


def test_a_read_waits_for_a_short_pause_and_names_a_long_one(secured, topics, agent, user):
    small, large = topics.create(), topics.create()
    topics.produce(small, [noise(60_000)])
    topics.produce(large, [noise(900_000)])
    set_quota(secured, user, "consumer_byte_rate", 10_000)

    # Together they are over the quota, so the second is served once the first has aged.
    for _ in range(2):
        assert agent.one("get_message", topic=small, partition=0, offset=0)["message"]
    with pytest.raises(ItemFailed, match=THROTTLING):
        agent.one("get_message", topic=large, partition=0, offset=0)
    found = agent.call("search_messages", topic=large, script="return true", timeout_seconds=3)

    assert not found["complete"]
    assert any(THROTTLING in warning for warning in found["warnings"])


def test_a_change_waits_for_a_quota_on_new_partitions(secured, agent, user):
    name = unique("topic")
    set_quota(secured, user, "controller_mutation_rate", 1)

    # Kafka allows a burst of 11, and counts the two checks that come before the change.
    assert agent.one("create_topic", confirm=True, topic=name, partitions=6)["created"]


def test_a_long_pause_of_changes_is_named_and_is_no_missing_controller(secured, agent, user):
    name = unique("topic")
    set_quota(secured, user, "controller_mutation_rate", 0.01)

    with pytest.raises(ItemFailed, match=f"{THROTTLING}.*pause of \\d+ s"):
        agent.one("create_topic", confirm=True, topic=name, partitions=5)

    report = agent.call("cluster_health", search=name)
    assert (report["healthy"], report["summary"]["topics"]) == (True, 0)
    assert THROTTLING in report["warnings"][0]

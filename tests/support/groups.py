"""Sets commits up and reads them back with Kafka clients that are not the product's."""

from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest
from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import OffsetSpec
from kafka.protocol.consumer import JoinGroupRequest, SyncGroupRequest

from clusters.lag.store import LagStore
from clusters.models import Cluster
from kafkamcp.sandbox.workload import Workload
from tests.support.agent import CallFailed
from tests.support.rows import add_cluster, unique
from tests.support.waiting import wait_until


def commit(topics, topic, offsets, group=None):
    """Commits {partition: offset} for a group, by default a new one, and returns its name."""
    group = group or unique("group")
    positions = [TopicPartition(topic, number, offset) for number, offset in offsets.items()]
    request = [ConsumerGroupTopicPartitions(group, positions)]

    def accepted():
        answer = topics.admin.alter_consumer_group_offsets(request)[group]
        return not answer.exception(60) and not any(
            p.error for p in answer.result().topic_partitions
        )

    wait_until(accepted)
    return group


def commits_of(topics, group):
    """{(topic, partition): offset}"""
    answer = topics.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
    found = answer[group].result(60).topic_partitions
    return {(p.topic, p.partition): p.offset for p in found if p.offset >= 0}


def group_exists(topics, group):
    return group in {
        listed.group_id for listed in topics.admin.list_consumer_groups().result().valid
    }


def wait_for_assignment(topics, group, partitions, members=1):
    def settled():
        answer = topics.admin.describe_consumer_groups([group])[group]
        if answer.exception(60) or answer.result().state != ConsumerGroupState.STABLE:
            return False
        owned = [len(member.assignment.topic_partitions) for member in answer.result().members]
        return len(owned) == members and sum(owned) == partitions

    wait_until(settled)


def fill(topics, counts, config=None, replicas=1):
    """A new topic whose partitions hold so many small JSON records."""
    topic = topics.create(len(counts), replicas, config)
    entries = [
        {"value": f'{{"n": {n}}}', "key": f"k{n}", "partition": number}
        for number, count in enumerate(counts)
        for n in range(count)
    ]
    topics.produce(topic, entries)
    return topic


def transact(topics, topic, values, abort=False):
    """One finished transaction on partition 0, whose marker has been written."""
    producer = Producer(topics.settings | {"transactional.id": unique("writer")})
    producer.init_transactions(60)
    producer.begin_transaction()
    for value in values:
        producer.produce(topic, value, partition=0)
    producer.flush(60)
    end = log_end(topics, topic)
    (producer.abort_transaction if abort else producer.commit_transaction)(60)
    wait_until(lambda: log_end(topics, topic) > end)


def log_end(topics, topic, partition=0):
    (answer,) = topics.admin.list_offsets(
        {TopicPartition(topic, partition): OffsetSpec.latest()}
    ).values()
    return answer.result(60).offset


def drop_records(topics, topic, before, partition=0):
    (answer,) = topics.admin.delete_records([TopicPartition(topic, partition, before)]).values()
    answer.result(60)


@pytest.fixture(scope="module")
def workload(kafka):
    with Workload(kafka.brokers) as workload:
        yield workload


@contextmanager
def watched_cluster(brokers, registry=None, prefix="", **fields):
    """A cluster whose groups with this prefix the test server's collector reads every second."""
    lag = {"lag_interval": timedelta(seconds=1), "lag_include": [f"{prefix}*"], **fields}
    cluster = add_cluster(brokers, registry, lag_enabled=True, **lag)
    try:
        wait_until(lambda: LagStore(cluster.pk).snapshot.collecting)
        yield cluster
    finally:
        Cluster.objects.filter(pk=cluster.pk).update(lag_enabled=False)


def figures_of(agent, group, ready=lambda figures: True):
    """`get_consumer_group_lag`, once the snapshot has the group and `ready` holds."""

    def figures():
        with suppress(CallFailed):
            found = agent.call("get_consumer_group_lag", group=group)
            return ready(found) and found

    return wait_until(figures, interval=0.3)


def finding_of(agent, group, cause, ready=lambda finding: finding["severity"] != "INFO"):
    """The first such finding, once `diagnose` makes it."""
    seen = []

    def finding():
        with suppress(CallFailed):
            seen[:] = agent.call("diagnose", group=group)["findings"]
        return next((f for f in seen if f["cause"] == cause and ready(f)), None)

    try:
        return wait_until(finding, timeout=100, interval=0.5)
    except AssertionError:
        raise AssertionError(f"no {cause} among {seen}") from None


def join_silently(client, group, protocol_type, subscription, assignment):
    """Makes a stable group of one member that runs no consumer. `client` is kafka-python's admin.

    It sends no heartbeats either, so its session is as long as a broker allows.
    """
    coordinator = client._manager.run(client._find_coordinator_id, group)

    def send(request):
        return client._manager.run(client._manager.send, request, coordinator)

    protocols = [("range", subscription)]
    joined = send(JoinGroupRequest[3](group, 1_800_000, 1000, "", protocol_type, protocols))
    assignments = [(joined.member_id, assignment)]
    synced = send(SyncGroupRequest[2](group, joined.generation_id, joined.member_id, assignments))
    assert (joined.error_code, synced.error_code) == (0, 0)

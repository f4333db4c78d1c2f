"""A topic's state as a client that is not the product's sees it."""

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import ConfigResource, ConfigSource, OffsetSpec

from tests.support.rows import unique
from tests.support.waiting import wait_until


def partition_count(topics, name):
    """None if there is no such topic."""
    topic = topics.admin.list_topics(timeout=30).topics.get(name)
    return len(topic.partitions) if topic else None


def overrides(topics, name):
    [answer] = topics.admin.describe_configs([ConfigResource("topic", name)]).values()
    own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    return {key: entry.value for key, entry in answer.result(30).items() if entry.source == own}


def start_offset(topics, name, partition=0):
    wanted = {TopicPartition(name, partition): OffsetSpec.earliest()}
    [answer] = topics.admin.list_offsets(wanted).values()
    return answer.result(30).offset


def group_at(topics, name, offset, partition=0):
    """Makes a group that has committed this offset."""
    group = unique("group")
    consumer = Consumer(topics.settings | {"group.id": group})
    consumer.commit(offsets=[TopicPartition(name, partition, offset)], asynchronous=False)
    consumer.close()
    return group


def produce_in_transaction(topics, name, records):
    producer = Producer(topics.settings | {"transactional.id": unique("transaction")})
    producer.init_transactions(60)
    producer.begin_transaction()
    for record in records:
        producer.produce(name, partition=0, **record)
    producer.commit_transaction(60)
    # The marker is written after the commit returns.
    wanted = {TopicPartition(name, 0): OffsetSpec.latest()}
    last = topics.read(name)[-1].offset()
    wait_until(
        lambda: next(iter(topics.admin.list_offsets(wanted).values())).result().offset > last + 1
    )

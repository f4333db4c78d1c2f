"""Reading through MCP from brokers that are new, damaged, stingy or changing hands."""

from random import Random

import pytest
from confluent_kafka import Producer
from kafka.protocol.admin import AlterClientQuotasRequest
from kafka.protocol.consumer import FetchRequest

from clusters.connection import Connection
from clusters.errors import Throttled
from clusters.kafka.client.addresses import Address
from clusters.kafka.client.requests import BrokerRequest, send_write
from clusters.kafka.client.responses import RequiredPermission
from clusters.kafka.fetch.fetch_socket import send_fetch
from clusters.kafka.records import Record
from kafkamcp.sandbox import Sandbox
from tests.support.agent import CallFailed, ItemFailed
from tests.support.batches import old_batch
from tests.support.log_shapes import Transactions
from tests.support.rows import add_cluster, unique
from tests.support.topics import Topics
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def own():
    with Sandbox(broker_config={"quota.window.num": "2"}) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def own_topics(own):
    return Topics(own.brokers)


@pytest.fixture(scope="module")
def reader(own, connect):
    return connect(add_cluster(own.brokers))


def segment(sandbox, topic):
    [path] = sandbox._nodes[1].directory.glob(f"*/{topic}-0/*.log")
    return path


def damage(sandbox, topic, where):
    with segment(sandbox, topic).open("r+b") as log:
        log.seek(log.read().index(where))
        log.write(b"9")


def value_at(agent, topic, offset):
    return agent.one("get_message", topic=topic, partition=0, offset=offset)["message"]["value"]


def count(agent, topic, **arguments):
    found = agent.call("search_messages", topic=topic, count_only=True, **arguments)
    assert found["complete"]
    return found["match_count"]


def test_reading_creates_no_topic_on_a_cluster_that_no_consumer_has_used(own_topics, reader):
    topic = own_topics.create()
    own_topics.produce(topic, ["a"])
    assert (value_at(reader, topic, 0), count(reader, topic)) == ("a", 1)
    assert "__consumer_offsets" not in own_topics.admin.list_topics().topics


def test_a_batch_that_is_damaged_on_disk_is_named_and_never_shown(own, own_topics, reader):
    topic = own_topics.create()
    for value in ("before", "paid 100", "after"):
        own_topics.produce(topic, [value])
    damage(own, topic, b"100")

    cause = f"partition 0 of topic '{topic}', the batch of records that ends at offset 1 fails"
    with pytest.raises(ItemFailed, match=cause):
        value_at(reader, topic, 1)
    with pytest.raises(CallFailed, match=cause):
        count(reader, topic)
    assert [value_at(reader, topic, offset) for offset in (0, 2)] == ["before", "after"]
    assert count(reader, topic, from_offset=2) == 1


def test_a_damaged_partition_costs_a_sample_only_its_own_records(own, own_topics, reader):
    topic = own_topics.create(2)
    own_topics.produce(topic, [{"value": "paid 100", "partition": n} for n in (0, 1)])
    damage(own, topic, b"100")

    sample = reader.one("sample_messages", topic=topic)

    assert [message["partition"] for message in sample["messages"]] == [1]
    assert "Not sampled: partition 0" in sample["warnings"][0]


def test_a_quota_slows_a_search_and_loses_nothing(own, own_topics, reader):
    topic, random = own_topics.create(), Random(0)
    own_topics.produce(topic, [random.randbytes(10_000) for _ in range(300)], **{"batch.size": 1})
    connection, leader = Connection("own", (own.brokers,)), own.brokers.split(":")
    entry = AlterClientQuotasRequest.EntryData
    quota = entry(
        entity=[entry.EntityData(entity_type="client-id", entity_name="kafkamcp")],
        ops=[entry.OpData(key="consumer_byte_rate", value=1e6, remove=False)],
    )
    send_write(
        connection,
        BrokerRequest(None, AlterClientQuotasRequest(entries=[quota])),
        RequiredPermission("ALTER_CONFIGS"),
    )

    def is_throttled():
        wanted = FetchRequest.FetchTopic.FetchPartition(fetch_offset=0, partition_max_bytes=10**6)
        topics = [FetchRequest.FetchTopic(topic=topic, partitions=[wanted])]
        request = FetchRequest(version=10, topics=topics)
        try:
            send_fetch(connection, Address(*leader), request)
        except Throttled:
            return True

    wait_until(is_throttled)
    assert count(reader, topic, timeout_seconds=100) == 300


def test_a_log_from_before_the_record_format_changed_is_read(own, own_topics, reader):
    topic = own_topics.create(config={"retention.ms": "-1"})
    records = [Record(0, offset, 1000, None, b"old %d" % offset) for offset in range(9)]
    own.stop_broker(1)
    segment(own, topic).write_bytes(
        old_batch(records[:3], 0)
        + old_batch(records[3:6], 0, "gzip")
        + old_batch(records[6:], 1, "lz4")
    )
    for index in segment(own, topic).parent.glob("*index"):
        index.unlink()
    own.restore()
    own_topics.produce(topic, ["new"])

    found = wait_until(lambda: reader.call("search_messages", topic=topic, max_matches=99))
    by_offset = {match["offset"]: match["value"] for match in found["matches"]}
    assert by_offset == {**{offset: f"old {offset}" for offset in range(9)}, 9: "new"}
    assert value_at(reader, topic, 4) == "old 4"


def test_interleaved_transactions_have_the_fates_that_their_producers_gave_them(agent, topics):
    topic, random = topics.create(), Random(1)
    producers = {Transactions(topics, topic): None for _ in range(3)}
    fates = {}
    for step in range(30):
        producer = random.choice(list(producers))
        if values := producers[producer]:
            producer.end(commit=(commit := random.random() < 0.5))
            fates |= dict.fromkeys(values, None if commit else "aborted")
            producers[producer] = None
        else:
            producers[producer] = [f"v{step}.{n}" for n in range(random.randint(1, 3))]
            producer.open(*producers[producer])
    for producer, values in producers.items():
        if values:
            producer.end(commit=True)
            fates |= dict.fromkeys(values)

    def search(**arguments):
        found = agent.call("search_messages", topic=topic, max_matches=999, **arguments)
        return found["matches"]

    wait_until(lambda: not any(match.get("transaction") == "open" for match in search()))
    assert {match["value"]: match.get("transaction") for match in search()} == fates
    committed = {match["value"] for match in search(isolation="read_committed")}
    assert committed == {value for value, fate in fates.items() if not fate}
    for match in search():
        alone = agent.one("get_message", topic=topic, partition=0, offset=match["offset"])
        assert alone["message"].get("transaction") == fates[match["value"]]


def test_a_compacted_log_of_transactions_reads_as_it_does_to_a_consumer(agent, topics):
    config = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic, random = topics.create(config=config), Random(2)
    codecs = ({"compression.type": codec} for codec in ("none", "snappy", "zstd"))
    producers = [
        Producer(topics.settings | it | {"transactional.id": unique("t")}) for it in codecs
    ]
    for producer in producers:
        producer.init_transactions(60)
        producer.begin_transaction()
    for step in range(60):
        producer = random.choice(producers)
        for _ in range(20):
            # The records' own times close the segments, however fast they are written.
            key, stamp = str(random.randrange(300)), 1000 + 30 * step
            producer.produce(topic, f"step {step}", key, timestamp=stamp)
        producer.flush(60)
        if random.random() < 0.5:
            random.choice((producer.commit_transaction, producer.abort_transaction))(60)
            producer.begin_transaction()

    def agrees(isolation):
        # The cleaner may be at work between the two reads.
        found = agent.call("search_messages", topic=topic, isolation=isolation, max_matches=9999)
        ours = sorted((match["offset"], match["value"]) for match in found["matches"])
        theirs = [(it.offset(), it.value().decode()) for it in topics.read(topic, 0, isolation)]
        return theirs and ours == theirs

    wait_until(lambda: len(topics.read(topic)) < 1200)
    wait_until(lambda: agrees("read_uncommitted") and agrees("read_committed"))


@pytest.mark.parametrize("fault", ["freeze_broker", "stop_broker"])
def test_a_read_follows_a_partition_to_its_new_leader(three_brokers, connect, fault):
    topics = Topics(three_brokers.brokers)
    topic = topics.create(replicas=3)
    topics.produce(topic, ["a"])
    agent = connect(add_cluster(three_brokers.brokers))
    assert value_at(agent, topic, 0) == "a"

    getattr(three_brokers, fault)(
        topics.admin.list_topics(topic).topics[topic].partitions[0].leader
    )

    assert value_at(agent, topic, 0) == "a"

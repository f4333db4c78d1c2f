import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import kafka as kafka_python
import pytest
from confluent_kafka.admin import NewPartitions, NewTopic
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import SerializationContext
from kafka.protocol.admin import ElectLeadersRequest

from tests.support.agent import ItemFailed
from tests.support.rows import add_cluster, calls_on, unique
from tests.support.serializers import Serializers, proto_classes, record_schema
from tests.support.topics import Topics
from tests.support.waiting import wait_until

ORDER = record_schema(id="long", note=(["null", "string"], None))
PROTO = 'syntax = "proto3"; package p; message A { int32 a = 1; } message B { int64 b = 1; }'
STAMPS = [f"kafka-mcp-produced-{name}" for name in ("at", "by-tool", "by-user", "by-client")]


def produce(agent, topic, confirm=True, **item):
    return agent.one("produce_message", confirm=confirm, topic=topic, **item)


def test_a_preview_writes_nothing_and_the_confirmed_call_does_what_it_said(agent, topics):
    topic = topics.create(partitions=4)
    item = {"key": "order-1", "value": '{"a": 1}', "headers": {"z": "1", "b": "é"}}
    preview = produce(agent, topic, confirm=False, **item)
    assert not preview["applied"]
    assert not {"written_partition", "written_offset"} & preview.keys()
    assert not {"offset", "timestamp"} & preview["message"].keys()
    assert "confirm=true" in preview["note"]
    assert preview["provenance_headers"] == STAMPS
    assert topics.read(topic, 2) == []

    result = produce(agent, topic, **item)
    [record] = topics.read(topic, 2)
    assert (record.key(), record.value()) == (b"order-1", b'{"a": 1}')
    assert [name for name, _ in record.headers()] == ["z", "b", *STAMPS]
    assert [value for _, value in record.headers()[3:]] == [
        b"produce_message",
        agent.token.user.username.encode(),
        b"test-agent",
    ]
    assert (result["applied"], result["written_partition"], result["written_offset"]) == (
        True,
        2,
        0,
    )
    assert (
        result["message"] == agent.one("get_message", topic=topic, partition=2, offset=0)["message"]
    )
    for field in ("partition", "key", "value", "format"):
        assert preview["message"][field] == result["message"][field]


def test_keys_go_where_java_puts_them_also_just_after_partitions_are_added(agent, topics):
    topic = topics.create(partitions=1)
    produce(agent, topic, value="warm")
    topics.admin.create_partitions([NewPartitions(topic, 4)])[topic].result(60)
    wait_until(lambda: agent.one("describe_topic", topic=topic)["partition_count"] == 4)
    assert produce(agent, topic, key="order-1", value="v")["written_partition"] == 2
    pinned = produce(agent, topic, key="order-1", value="v", partition=0)
    assert pinned["written_partition"] == 0
    assert "ordering" in pinned["warnings"][0]


def test_a_key_search_does_not_rely_on_any_partitioner(agent, topics):
    topic = topics.create(partitions=4)
    topics.produce(topic, [{"key": "order-1", "value": "placed by CRC32"}])
    produce(agent, topic, key="order-1", value="placed by hand", partition=2)
    found = agent.call("search_messages", topic=topic, script="return key === 'order-1'")
    assert (sorted(each["partition"] for each in found["matches"]), found["complete"]) == (
        [2, 3],
        True,
    )


def test_equal_items_are_separate_and_null_empty_and_bytes_are_distinct(agent, topics):
    topic = topics.create()
    items = [
        {"tombstone": True, "key": "k"},
        {"value": ""},
        {"value": "null"},
        {"value": "null"},
        {"value": "wyg=", "key": "AP8=", "encoding": "base64", "headers": {STAMPS[0]: "mine"}},
    ]
    answer = agent.call(
        "produce_message", confirm=True, items=[{"topic": topic} | i for i in items]
    )
    assert answer["applied"] == 5
    records = topics.read(topic)
    assert [(record.key(), record.value()) for record in records] == [
        (b"k", None),
        (None, b""),
        (None, b"null"),
        (None, b"null"),
        (b"\0\xff", b"\xc3\x28"),
    ]
    clash = answer["results"][4]["result"]
    assert clash["provenance_headers"] == STAMPS[1:]
    assert STAMPS[0] in clash["warnings"][0]
    assert [value for name, value in records[4].headers() if name == STAMPS[0]] == [b"mine"]


def test_confluents_deserializers_read_what_is_written_with_a_schema(agent, topics, confluent):
    topic, proto, checked = topics.create(), unique("proto"), unique("json")
    avro_id = confluent.register(f"{topic}-value", ORDER)
    confluent.register(f"{topic}-key", {"type": "string"})
    proto_id = confluent.register(proto, PROTO, "PROTOBUF")
    confluent.register(checked, {"title": "T", "required": ["id"]}, "JSON")

    big = json.dumps({"id": 2**53 + 1})
    avro = produce(agent, topic, value=big, value_schema={}, key='"k"', key_schema={})
    by_id = produce(
        agent, topic, value='{"b":"7"}', value_schema={"id": proto_id, "message_type": "B"}
    )
    produce(agent, topic, value=big, value_schema={"subject": checked, "version": 1})
    assert avro["value_encoding"] == {
        "format": "avro",
        "schema_id": avro_id,
        "subject": f"{topic}-value",
        "version": 1,
        "message_type": "shop.Order",
    }
    assert by_id["value_encoding"] == {
        "format": "protobuf",
        "schema_id": proto_id,
        "message_type": "p.B",
    }

    first, second, third = topics.read(topic)
    client, where = confluent.client, SerializationContext(topic, "value")
    assert AvroDeserializer(client)(first.value(), where) == {"id": 2**53 + 1, "note": None}
    assert AvroDeserializer(client)(first.key(), SerializationContext(topic, "key")) == "k"
    class_b = proto_classes(("p.proto", PROTO))("p.B")
    assert second.value()[5:7] == b"\x02\x02"
    assert ProtobufDeserializer(class_b)(second.value(), where).b == 7
    assert JSONDeserializer(None, schema_registry_client=client)(
        third.value(), where
    ) == json.loads(big)

    plain = produce(agent, topic, confirm=False, value=big)
    assert "pass value_schema" in plain["warnings"][0]


def test_a_topic_format_encodes_by_itself(connect, topics, kafka):
    topic, cluster = topics.create(), add_cluster(kafka.brokers)
    cluster.topic_formats.create(topic=topic, part="key", format="int32")
    cluster.topic_formats.create(topic=topic, part="value", format="msgpack")
    result = produce(connect(cluster), topic, key="7", value='{"a":1}')
    [record] = topics.read(topic)
    assert (record.key(), record.value()) == (b"\0\0\0\x07", b"\x81\xa1a\x01")
    assert (result["key_encoding"], result["message"]["key"]) == ({"format": "int32"}, "7")


def test_every_mistake_is_refused_in_the_preview_and_no_content_is_audited(
    agent, topics, confluent
):
    topic = topics.create(config={"max.message.bytes": "2000"})
    compact, missing = topics.create(config={"cleanup.policy": "compact"}), unique("missing")
    confluent.register(f"{topic}-value", ORDER)
    cases = [
        ({"value": None}, "either value or tombstone"),
        ({"tombstone": True}, "either value or tombstone"),
        ({"topic": missing}, "does not exist"),
        ({"destination_cluster": "nowhere"}, "list_clusters"),
        ({"partition": 1}, "its partitions are 0 to 0"),
        ({"encoding": "hex"}, "utf8 or base64"),
        ({"encoding": "base64", "value": "!"}, "not valid base64"),
        ({"encoding": "base64", "value_schema": {}}, "no schema can be applied"),
        ({"key_schema": {}}, "needs a key"),
        ({"key": "k", "key_schema": {}}, "has no subject"),
        ({"value_schema": {"id": 2**31 - 1}}, "has no schema"),
        ({"value_schema": {"message_type": "Other"}}, "no message type Other"),
        ({"value_schema": {}, "value": "{}"}, "missing field id"),
        ({"value_schema": {}, "value": '{"id":1,"hush":"x"}'}, "unknown field hush"),
        ({"value_schema": {}, "value": "[" * 50_000}, "nested too deeply"),
        ({"value": "x" * 2001}, "max.message.bytes"),
        ({"topic": compact}, "only records with a key"),
    ]
    items = [{"topic": topic, "value": "v"} | case for case, _ in cases]
    results = agent.call("produce_message", items=items)["results"]
    for (_, reason), entry in zip(cases, results, strict=True):
        assert reason in entry["error"]
    assert "hush" not in str(list(calls_on(agent.endpoint).values()))
    assert missing not in topics.admin.list_topics(timeout=60).topics


def test_the_destinations_policy_and_registry_decide(connect, topics, far, far_registry):
    topic, agent = topics.create(), connect(read_only=True, also=[far])
    with pytest.raises(ItemFailed, match="read-only"):
        produce(agent, topic, confirm=False, value="v")
    Serializers(far_registry.url).register(f"{topic}-value", ORDER)
    item = {"destination_cluster": far.cluster.name, "value": '{"id":1}', "value_schema": {}}
    produce(agent, topic, **item)
    far_registry.available = False
    with pytest.raises(ItemFailed, match="Schema Registry is unavailable"):
        produce(agent, topic, **item)
    assert [record.value() for record in topics.read(topic)] == [b"\0\0\0\0\x01\x02\0"]


def test_a_preview_cannot_be_used_to_hash_a_guess(connect, topics):
    topic = topics.create()
    agent = connect(masking=[{"topic": topic, "fields": "pin", "action": "hash"}])
    preview = produce(agent, topic, confirm=False, value='{"pin":"1234"}')
    assert preview["message"]["value"] == '{"pin":"[redacted]"}'


def test_a_preview_accepts_exactly_the_sizes_that_the_broker_does(agent, topics):
    topic = topics.create(config={"max.message.bytes": "2000"})
    with pytest.raises(ItemFailed, match="accepts at most 2000") as refusal:
        produce(agent, topic, confirm=False, value="x" * 2000)
    overhead = int(re.sub(r"\D", "", str(refusal.value).partition("bytes")[0])) - 2000
    produce(agent, topic, value="x" * (2000 - overhead))
    assert agent.one("describe_topic", topic=topic)["size_bytes"] == 2000


def test_a_topic_that_stamps_records_itself_gives_the_written_time(agent, topics):
    topic = topics.create(config={"message.timestamp.type": "LogAppendTime"})
    written = produce(agent, topic, value="v")["message"]
    assert written == agent.one("get_message", topic=topic, partition=0, offset=0)["message"]


def test_writing_needs_only_write_on_the_topic_and_a_refusal_names_it(secured, secured_as):
    agent, user, topics = secured_as
    topic = topics.create()
    secured.allow(user, "DESCRIBE", "TOPIC", topic)
    with pytest.raises(ItemFailed, match=f"lacks WRITE on topic '{topic}'"):
        produce(agent, topic, confirm=False, value="v")
    secured.allow(user, "WRITE", "TOPIC", topic)
    [warning, *_] = produce(agent, topic, key="k", tombstone=True)["warnings"]
    assert "may be compacted" in warning
    [record] = topics.read(topic)
    assert dict(record.headers())["kafka-mcp-produced-by-principal"] == user.encode()


def test_a_write_that_meets_a_frozen_broker_is_unknown_and_never_doubled(connect, three_brokers):
    topics = Topics(three_brokers.address(1))
    topic = unique("frozen")
    new = NewTopic(topic, 1, replica_assignment=[[1, 2]], config={"min.insync.replicas": "2"})
    topics.admin.create_topics([new])[topic].result(60)
    wait_until(lambda: topics._served(topic, 1))
    agent = connect(add_cluster(three_brokers.address(1)))
    produce(agent, topic, value="before")
    three_brokers.freeze_broker(2)
    with pytest.raises(ItemFailed, match="Outcome unknown"):
        produce(agent, topic, value="during")
    preview = partial(agent.call, "produce_message", items=[{"topic": topic, "value": "refused"}])
    assert "has 1 of the 2 replicas" in wait_until(lambda: preview()["results"][0].get("error"))
    three_brokers.thaw_broker(2)
    wait_until(lambda: len(topics.read(topic)) > 1)
    assert [record.value() for record in topics.read(topic)] == [b"before", b"during"]


def test_a_write_whose_leader_steps_down_is_unknown_and_never_doubled(connect, three_brokers):
    agent = connect(add_cluster(three_brokers.address(2)))
    # On a slow machine broker 3 can be fenced before the election, and the write then succeeds.
    failure = wait_until(lambda: write_during_a_handover(agent, three_brokers), timeout=120)
    assert "Outcome unknown" in str(failure)
    assert "NOT_LEADER" in str(failure)


def partition_of(topics, topic):
    return topics.admin.list_topics(topic, timeout=60).topics[topic].partitions[0]


def write_during_a_handover(agent, brokers):
    """How the write failed, if it did."""
    topics, topic = Topics(brokers.address(2)), unique("handover")
    topics.admin.create_topics([NewTopic(topic, 1, replica_assignment=[[1, 2, 3]])])[topic].result()
    wait_until(lambda: topics._served(topic, 1))
    produce(agent, topic, value="before")
    with (
        closing(kafka_python.KafkaAdminClient(bootstrap_servers=brokers.address(2))) as admin,
        ThreadPoolExecutor() as threads,
    ):
        admin.alter_partition_reassignments({kafka_python.TopicPartition(topic, 0): [2, 1, 3]})
        wait_until(
            lambda: (it := partition_of(topics, topic)).replicas[0] == 2 and len(it.isrs) == 3
        )
        [log] = brokers._nodes[2].directory.glob(f"data/{topic}-0/*.log")
        brokers.freeze_broker(3)

        writing = threads.submit(produce, agent, topic, value="during")
        # Broker 2 has the record and will take over, while broker 1 still waits for broker 3.
        wait_until(lambda: b"during" in log.read_bytes())
        # Left to itself, a client may send this to the frozen broker.
        election = ElectLeadersRequest(
            election_type=0, topic_partitions=[(topic, [0])], timeout_ms=30_000
        )
        admin._manager.run(admin._manager.send, election, 2)
        failure = writing.exception()
    brokers.thaw_broker(3)

    wait_until(lambda: (it := partition_of(topics, topic)).leader == 2 and len(it.isrs) == 3)
    wait_until(lambda: len(topics.read(topic)) > 1)
    assert [record.value() for record in topics.read(topic)] == [b"before", b"during"]
    return failure

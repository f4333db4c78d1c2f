import json

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import SerializationContext

from tests.support.agent import CallFailed, ItemFailed
from tests.support.rows import add_cluster, add_endpoint, unique
from tests.support.serializers import Serializers, proto_classes, record_schema

HEADERS = [("a", b"1"), ("a", b"2"), ("b", None), ("x", b"\xc3\x28")]
STAMPS = [
    *(f"kafka-mcp-copied-from-{name}" for name in ("cluster", "topic", "partition", "offset")),
    *(f"kafka-mcp-copied-{name}" for name in ("at", "by-tool", "by-user", "by-client")),
]


def item(source, destination, offset=0, **more):
    address = {"source_topic": source, "source_partition": 0, "source_offset": offset}
    return address | {"destination_topic": destination} | more


def copy(agent, *arguments, confirm=True, **more):
    return agent.one("copy_message", confirm=confirm, **item(*arguments, **more))


@pytest.fixture(scope="module")
def source(topics):
    topic = topics.create()
    first = {"key": "order-1", "value": b"\xff\x00", "headers": HEADERS, "timestamp": 1000}
    topics.produce(topic, [first, None, {"key": b"", "value": b""}, "null", '{"pin":"1234"}'])
    return topic


def test_a_preview_writes_nothing_and_the_copy_has_the_same_bytes(agent, topics, source, cluster):
    destination = topics.create(partitions=4)
    preview = copy(agent, source, destination, confirm=False)
    assert not preview["applied"]
    assert not {"written_partition", "written_offset"} & preview.keys()
    assert preview["provenance_headers"] == STAMPS
    assert topics.read(destination, 2) == []

    result = copy(agent, source, destination)
    assert (result["applied"], result["written_partition"], result["written_offset"]) == (
        True,
        2,
        0,
    )
    assert result["message"] == preview["message"]
    [record] = topics.read(destination, 2)
    assert (record.key(), record.value(), record.headers()[:4]) == (
        b"order-1",
        b"\xff\x00",
        HEADERS,
    )
    assert [name for name, _ in record.headers()[4:]] == STAMPS
    assert [value.decode() for _, value in record.headers()[4:8]] == [
        cluster.name,
        source,
        "0",
        "0",
    ]
    assert record.timestamp()[1] > 1000


def test_null_empty_and_the_word_null_stay_distinct_and_a_second_copy_warns(agent, topics, source):
    destination, third = topics.create(), topics.create()
    items = [item(source, destination, offset) for offset in (1, 2, 3)]
    assert agent.call("copy_message", items=items, confirm=True)["applied"] == 3
    copies = [(record.key(), record.value()) for record in topics.read(destination)]
    assert copies == [(None, None), (b"", b""), (None, b"null")]
    again = copy(agent, destination, third)
    assert "provenance_headers" not in again
    assert "kafka-mcp-copied-from-topic" in again["warnings"][0]
    assert topics.read(third)[0].headers() == topics.read(destination)[0].headers()


def test_bad_sources_and_destinations_are_refused_in_the_preview(agent, topics, source, cluster):
    destination = topics.create()
    for arguments, reason in [
        ((source, source), "same topic on the same cluster"),
        ((source, unique("missing")), "does not exist"),
        ((source, destination, 99), "no record at offset 99"),
        ((source, ""), "destination_topic is required"),
    ]:
        with pytest.raises(ItemFailed, match=reason):
            copy(agent, *arguments, confirm=False)
    twins = [item(source, destination), item(source, destination, destination_cluster=cluster.name)]
    with pytest.raises(CallFailed, match="duplicates"):
        agent.call("copy_message", items=twins, confirm=True)
    assert topics.read(destination) == []


def test_a_read_only_endpoint_copies_to_the_same_name_on_a_writable_cluster(connect, topics, far):
    topic, agent = topics.create(), connect(read_only=True, also=[far])
    topics.produce(topic, ["v"])
    assert copy(agent, topic, topic, destination_cluster=far.cluster.name)["written_offset"] == 1


def test_translating_registers_only_on_apply_and_rewrites_only_the_id(
    connect, topics, confluent, far, far_registry
):
    source, destination, part = topics.create(), topics.create(), unique("shop/part")
    there, agent = Serializers(far_registry.url), connect(also=[far])
    there.register(part, record_schema("shop.Part", older="int"))
    confluent.register(part, record_schema("shop.Part", n="int"))
    schema, document = record_schema(part="shop.Part"), {"part": {"n": 1}}
    value = confluent.avro(source, schema, document, references=[("shop.Part", part, 1)])
    number = b"\0\0\0\x7f\0\0\0\x01"
    topics.produce(source, [{"key": number, "value": value}])
    to_far = {"destination_cluster": far.cluster.name}

    assert "translate_schema" in copy(agent, source, destination, **to_far)["warnings"][0]
    preview = copy(agent, source, destination, confirm=False, translate_schema=True, **to_far)
    report = {"format": "avro", "subject": f"{destination}-value", "message_type": "shop.Order"}
    assert (preview["value_schema"], "warnings" in preview) == (report, False)
    assert (there.client.get_subjects(), there.client.get_versions(part)) == ([part], [1])

    result = copy(agent, source, destination, translate_schema=True, **to_far)
    assert result["value_schema"] == report | {"schema_id": 3, "version": 1}
    unchanged, translated = topics.read(destination)
    assert unchanged.value() == value
    assert (translated.key(), translated.value()) == (number, b"\0\0\0\0\x03" + value[5:])
    where = SerializationContext(destination, "value")
    assert AvroDeserializer(there.client)(translated.value(), where) == document

    far_registry.available = False
    with pytest.raises(ItemFailed, match="Schema Registry is unavailable"):
        copy(agent, source, destination, translate_schema=True, **to_far)
    assert len(topics.read(destination)) == 2


def test_protobuf_and_schemas_named_in_headers_are_translated(connect, topics, confluent, far):
    source, destination, headers = topics.create(), topics.create(), []
    text = """syntax = "proto3"; message A {}
        message B { map<int32, A> m = 2; message C { int32 n = 1; } message D {} }"""
    message = proto_classes(("c.proto", text))("B.C")(n=5)
    in_header = {"headers": headers, "conf": {"schema.id.serializer": header_schema_id_serializer}}
    key = confluent.protobuf(source, message, part="key", **in_header)
    topics.produce(
        source, [{"key": key, "value": confluent.protobuf(source, message), "headers": headers}]
    )
    to_far = {"destination_cluster": far.cluster.name, "translate_schema": True}
    result = copy(connect(also=[far]), source, destination, **to_far)
    assert result["key_schema"]["subject"] == f"{destination}-key"
    read = connect(far.cluster).one("get_message", topic=destination, partition=0, offset=0)
    assert read["message"]["key"] == read["message"]["value"] == '{"n":5}'


def test_translating_needs_two_different_registries(connect, topics, confluent, kafka):
    source, destination = topics.create(), topics.create()
    topics.produce(source, [confluent.avro(source, {"type": "int"}, 1), "plain"])
    bare = add_endpoint(add_cluster(kafka.brokers))
    agent = connect(also=[bare])
    assert "value_schema" not in copy(agent, source, destination, translate_schema=True)
    assert f"{destination}-value" not in confluent.client.get_subjects()
    to_bare = {"destination_cluster": bare.cluster.name, "translate_schema": True}
    with pytest.raises(ItemFailed, match="no Schema Registry"):
        copy(agent, source, destination, **to_bare)
    assert copy(agent, source, destination, 1, **to_bare)["applied"]


def test_a_record_cannot_be_moved_out_from_under_its_mask(connect, topics, source, kafka, cluster):
    destination = topics.create()
    ours, theirs = ({"topic": topic, "fields": "pin"} for topic in (source, destination))
    other = add_cluster(kafka.brokers, kafka.schema_registry)
    reformatted = add_cluster(kafka.brokers, kafka.schema_registry)
    reformatted.topic_formats.create(topic=destination, part="value", format="msgpack")
    guarded, unguarded = add_endpoint(other, masking=[theirs]), add_endpoint(other, read_only=True)
    for masking, also, to in [
        ([ours], [], cluster),
        ([ours, theirs | {"fields": "other"}], [], cluster),
        ([ours, theirs | {"action": "hash"}], [], cluster),
        ([ours, theirs], [add_endpoint(cluster, masking=[ours])], cluster),
        ([ours], [guarded, unguarded], other),
        ([ours], [add_endpoint(reformatted, masking=[theirs])], reformatted),
    ]:
        with pytest.raises(ItemFailed, match="is masked, and the copy would not be"):
            agent = connect(masking=masking, also=also)
            copy(agent, source, destination, 4, destination_cluster=to.name)
    assert topics.read(destination) == []

    result = copy(connect(masking=[ours, theirs]), source, destination, 4)
    assert json.loads(result["message"]["value"]) == {"pin": "[redacted]"}
    assert topics.read(destination)[0].value() == b'{"pin":"1234"}'


def test_a_masked_record_cannot_be_moved_to_where_its_id_names_other_fields(
    connect, topics, far, far_registry
):
    source, destination, registry = topics.create(), topics.create(), Serializers(far_registry.url)
    assert registry.register(f":.prod:{source}-value", record_schema(pin="int")) == 1
    assert registry.register(f"{destination}-value", record_schema(count="int")) == 1
    topics.produce(source, [b"\0\0\0\0\x01\x02"])
    with pytest.raises(ItemFailed, match="another format or schema"):
        copy(connect(far.cluster, masking=[{"topic": "*", "fields": "pin"}]), source, destination)


def test_a_record_that_fits_only_compressed_is_copied_unless_masked(agent, connect, topics):
    source, destination, value = topics.create(), topics.create(), b"poison " * 400_000
    topics.produce(source, [value], **{"compression.type": "lz4", "message.max.bytes": 10**7})
    address = {"source_topic": source, "source_partition": 0, "source_offset": 0}
    agent.one("copy_message", confirm=True, destination_topic=destination, **address)
    assert [record.value() == value for record in topics.read(destination)] == [True]
    masked = connect(masking=[{"topic": "*", "key": True}])
    with pytest.raises(ItemFailed, match="takes 2,800,"):
        masked.one("copy_message", destination_topic=destination, **address)

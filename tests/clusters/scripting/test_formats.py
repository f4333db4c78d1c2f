"""The shortcuts as an agent meets them: through MCP, in a scan process, on fetched records."""

import json

import pytest
from kafka import KafkaProducer

from tests.support.serializers import Serializers, proto_classes, record_schema

FIRST_ID = 2**53
PROTO = 'syntax = "proto3"; message Payment { int64 id = 1; string note = 2; }'


@pytest.mark.parametrize("format_name", ["json_schema", "avro", "protobuf"])
def test_a_long_id_is_found_and_a_record_broken_after_it_is_not(agent, topics, kafka, format_name):
    topic, serializers = topics.create(), Serializers(kafka.schema_registry)
    write = {
        "json_schema": lambda each: serializers.json(topic, {"title": "Payment"}, each),
        "avro": lambda each: serializers.avro(topic, record_schema(id="long", note="string"), each),
        "protobuf": lambda each: serializers.protobuf(
            topic, proto_classes(("payment.proto", PROTO))("Payment")(**each)
        ),
    }[format_name]
    values = [write({"id": FIRST_ID + number, "note": "paid"}) for number in range(3)]
    topics.produce(topic, [*values * 40, values[1][:-1], None])

    script = f"return value?.id === {FIRST_ID + 1}"
    found = agent.call("search_messages", topic=topic, script=script, max_matches=100)
    assert {json.loads(match["value"])["note"] for match in found["matches"]} == {"paid"}
    assert sorted(match["offset"] for match in found["matches"]) == list(range(1, 120, 3))
    assert (found["undecodable_messages"], found["complete"]) == (1, True)


def test_a_header_name_that_is_not_utf8_harms_no_search(agent, topics, kafka):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff"

    topic = topics.create()
    producer = KafkaProducer(bootstrap_servers=kafka.brokers)
    for name in ("good", NotUtf8(), NotUtf8(), "good"):
        producer.send(topic, b'{"a":1}', headers=[(name, b"1")])
    producer.close()
    script = "return value.a === 1 && headers['\\ufffd'] === '1'"
    found = agent.call("search_messages", topic=topic, script=script, direction="oldest_first")
    assert [match["offset"] for match in found["matches"]] == [1, 2]


def test_a_field_search_finds_a_document_with_a_bare_nan(agent, topics):
    topic = topics.create()
    means = (1.5, float("nan"), float("-inf"))
    topics.produce(topic, [json.dumps({"id": 7, "mean": mean}).encode() for mean in means])
    script = "return value.id === 7 && !isFinite(value.mean)"
    found = agent.call("search_messages", topic=topic, script=script, direction="oldest_first")
    assert [(match["format"], match["value"]) for match in found["matches"]] == [
        ("json_nan", '{"id": 7, "mean": "NaN"}'),
        ("json_nan", '{"id": 7, "mean": "-Infinity"}'),
    ]
    [sample] = agent.call("sample_messages", items=[{"topic": topic}])["results"]
    assert sample["result"]["value_formats"]["json_nan"] == 2

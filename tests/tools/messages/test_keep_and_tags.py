"""`keep` and `tags` hold in every tool."""

import json

import pytest

from tests.support.agent import ItemFailed
from tests.support.groups import commit
from tests.support.rows import calls_on, unique
from tests.support.serializers import proto_classes, record_schema
from tests.tools.messages.test_masking_sweep import MARKER, PROBES, leaks, matches, sweep

R = "[redacted]"
PII = {"confluent:tags": ["PII"]}
SCHEMA = record_schema(id="int", pin="string", note="string")
TAGGED = SCHEMA | {"fields": [f | PII if f["name"] == "pin" else f for f in SCHEMA["fields"]]}
PROTO = """syntax = "proto3"; import "confluent/meta.proto";
    message Order { int32 id = 1; string pin = 2 [(confluent.field_meta).tags = "PII"];
    string note = 3; }"""
DOCUMENT = {"id": 7, "pin": MARKER, "note": f"for {MARKER}"}
RULES = {"keep": {"keep": ["id", "note"]}, "tags": {"tags": ["PII"]}}


@pytest.fixture(scope="module")
def planted(topics, confluent):
    topic = topics.create(config={"retention.ms": "-1"})
    avro = confluent.avro(topic, TAGGED, DOCUMENT)
    order = proto_classes(("order.proto", PROTO))("Order")(**DOCUMENT)
    values = [
        avro,
        confluent.protobuf(unique("other"), order),
        confluent.json(unique("other"), {"title": "O", "properties": {"pin": PII}}, DOCUMENT),
        avro + b"left over",
        json.dumps(DOCUMENT),
        json.dumps(DOCUMENT)[:-1],
        b"\0\x7f\xff\xff\xff" + MARKER.encode(),
        avro,
    ]
    record = {"key": MARKER, "headers": [("token", MARKER)], "timestamp": 1000}
    topics.produce(topic, [record | {"value": value} for value in values])
    return topic, topics.create(name=f"{topic}-copy"), commit(topics, topic, {0: 3})


@pytest.mark.parametrize("kind", RULES)
def test_no_tool_shows_or_confirms_what_is_hidden(connect, planted, server, kind):
    topic = planted[0]
    rule = {"topic": f"{topic}*", **RULES[kind]}
    agent = connect(masking=[rule])
    said = sweep(agent, *planted)
    assert leaks(said) == set()
    assert matches(agent, topic) == [0] * len(PROBES)
    assert MARKER not in str(list(calls_on(agent.endpoint).values())) + server.log
    assert json.loads(said["server_config", 0])["masking"] == [rule | {"action": "redact"}]

    found = agent.call(
        "search_messages", topic=topic, script="return value?.id === 7 && offset < 3"
    )
    shown = [json.loads(match["value"]) for match in found["matches"]]
    assert shown == [{"id": 7, "pin": R, "note": f"for {R}"}] * 3


def copy(agent, topic, destination):
    source = {"source_topic": topic, "source_partition": 0, "source_offset": 0}
    return agent.one("copy_message", destination_topic=destination, **source)


@pytest.mark.parametrize("kind", RULES)
def test_a_copy_needs_the_same_kind_of_rule_at_its_destination(connect, planted, kind):
    topic, destination, _ = planted
    weaker = {"topic": destination, "keep": ["id", "note", "pin"]}
    with pytest.raises(ItemFailed, match="hide at least as much"):
        copy(connect(masking=[{"topic": topic, **RULES[kind]}, weaker]), topic, destination)
    copy(connect(masking=[{"topic": f"{topic}*", **RULES[kind]}]), topic, destination)


def test_an_endpoint_that_hides_the_original_by_keep_must_hide_the_copy(connect, planted):
    topic, destination, _ = planted
    other = connect(masking=[{"topic": topic, "keep": ["id"]}])
    agent = connect(also=[other.endpoint], masking=[{"topic": f"{topic}*", "fields": ["pin"]}])
    with pytest.raises(ItemFailed, match=f"the endpoint {other.endpoint.name} needs"):
        copy(agent, topic, destination)


def test_a_copy_cannot_leave_behind_a_tag_of_a_later_version(connect, topics, confluent):
    topic = topics.create()
    bare, alike = (topics.create(name=f"{topic}-{end}") for end in ("bare", "alike"))
    topics.produce(topic, [confluent.avro(topic, SCHEMA, DOCUMENT)])
    for each in (topic, alike):
        confluent.register(f"{each}-value", TAGGED)
    agent = connect(masking=[{"topic": f"{topic}*", "tags": ["PII"]}])
    assert MARKER not in json.dumps(copy(agent, topic, alike))
    with pytest.raises(ItemFailed, match="a later version of its schema"):
        copy(agent, topic, bare)

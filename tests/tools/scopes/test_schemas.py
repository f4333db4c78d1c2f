"""A schema is in scope if a readable subject has it. A readable record decodes regardless."""

import json
from base64 import b64encode
from functools import partial

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

from kafkamcp.sandbox import Registry
from tests.support.agent import ItemFailed
from tests.support.rows import add_cluster, add_endpoint, unique
from tests.support.serializers import Serializers, record_schema

ABSENT = "does not exist on cluster .*, or is outside this endpoint's scope"


@pytest.fixture(scope="module")
def confluent(kafka):
    return Serializers(kafka.schema_registry)


def new_schema(**fields):
    return record_schema(unique("Order").replace("-", ""), **fields)


def test_an_id_gives_only_the_readable_subjects_and_references(connect, confluent, team, scope):
    part, agent = unique("part"), connect(scope=scope)
    part_id = confluent.register(part, part_schema := new_schema(n="int"))
    schema, references = new_schema(part=part_schema["name"]), [(part_schema["name"], part, 1)]
    for subject in (team, unique("other")):
        schema_id = confluent.register(subject, schema, references=references)

    found = agent.one("get_schema", id=schema_id)

    assert (found["used_by"], found["references"]) == ([{"subject": team, "version": 1}], [])
    assert "references leaves out" in found["warnings"][0]
    for address in ({"id": part_id}, {"subject": part}, {"subject": f"{team}-absent"}):
        with pytest.raises(ItemFailed, match=ABSENT):
            agent.one("get_schema", **address)
    with pytest.raises(ItemFailed, match="no version 2"):
        agent.one("get_schema", subject=team, version=2)


def test_a_hidden_schema_decodes_stored_records_but_not_the_callers_bytes(
    connect, topics, confluent, team, scope
):
    topic, agent = topics.create(name=f"{team}.a"), connect(scope=scope)
    value = confluent.avro(unique("other"), new_schema(salary="int"), {"salary": 1})
    topics.produce(topic, [value])

    message = agent.one("get_message", topic=topic, partition=0, offset=0)["message"]
    assert json.loads(message["value"]) == {"salary": 1}
    for data in (value, b"\0\x7f\xff\xff\xff\x02"):
        with pytest.raises(ItemFailed, match=ABSENT):
            agent.one(
                "produce_message", topic=topic, value=b64encode(data).decode(), encoding="base64"
            )


def test_a_readable_id_encodes_whatever_its_subject_is_called(connect, topics, confluent, team):
    topic, subject = topics.create(name=f"{team}.a"), f"com.{team}.Order"
    own, other = (confluent.register(name, new_schema(n="int")) for name in (subject, unique("x")))
    agent = connect(scope={"topics": {"write": [topic]}, "subjects": {"read": [f"com.{team}.*"]}})
    produce = partial(agent.one, "produce_message", topic=topic, value='{"n": 1}')

    assert produce(value_schema={"id": own})["value_encoding"]["schema_id"] == own
    for choice in ({"id": other}, {"subject": f"{topic}-value"}):
        with pytest.raises(ItemFailed, match=ABSENT):
            produce(value_schema=choice)


def test_a_key_that_does_not_fit_a_hidden_schema_does_not_name_it(
    connect, topics, confluent, team, scope
):
    topic, text = topics.create(name=f"{team}.a"), 'syntax = "proto3"; message Salary {}'
    key = b"\0" + confluent.register(unique("other"), text, "PROTOBUF").to_bytes(4) + b"\0\xff"
    item = {"topic": topic, "key": b64encode(key).decode(), "value": "eA==", "encoding": "base64"}

    assert "Salary" in json.dumps(connect().one("produce_message", **item))
    assert "Salary" not in json.dumps(connect(scope=scope).one("produce_message", **item))


def test_an_error_does_not_name_a_referenced_subject(connect, topics, kafka, team, scope):
    topic, part, part_schema = topics.create(name=f"{team}.a"), unique("part"), new_schema(n="int")
    name = part_schema["name"]
    with Registry() as registry:
        there, cluster = Serializers(registry.url), add_cluster(kafka.brokers, registry.url)
        there.register(part, part_schema)
        value = there.avro(topic, new_schema(p=name), {"p": {"n": 1}}, references=[(name, part, 1)])
        topics.produce(topic, [value])
        del registry._store.subjects[part]

        def errors(agent):
            with pytest.raises(ItemFailed) as refusal:
                agent.one("produce_message", topic=topic, value="{}", value_schema={})
            read = agent.one("get_message", topic=topic, partition=0, offset=0)
            return str(refusal.value), json.dumps(read)

        assert all(part in text for text in errors(connect(cluster=cluster)))
        for text in errors(connect(cluster=cluster, scope=scope)):
            assert "a schema that this one refers to" in text
            assert part not in text


def test_translating_reads_and_registers_only_subjects_in_scope(
    connect, topics, confluent, kafka, team, scope
):
    source, destination = (topics.create(name=f"{team}.{end}") for end in "ab")
    confluent.register(part := unique("part"), part_schema := new_schema(n="int"))
    name, document, headers = part_schema["name"], {"n": 1}, []
    by_guid = {"headers": headers, "conf": {"schema.id.serializer": header_schema_id_serializer}}
    records = [
        confluent.avro(unique("other"), new_schema(n="int"), document),
        confluent.avro(source, new_schema(p=name), {"p": document}, references=[(name, part, 1)]),
        {
            "value": confluent.avro(source, new_schema(n="int"), document, **by_guid),
            "headers": headers,
        },
    ]
    topics.produce(source, records)

    with Registry() as registry:
        far = add_endpoint(
            add_cluster(kafka.brokers, registry.url), scope={"topics": scope["topics"]}
        )
        agent, there = connect(also=[far], scope=scope), Serializers(registry.url).client

        def copy(offset):
            item = {"source_topic": source, "source_partition": 0, "source_offset": offset}
            item |= {"destination_topic": destination, "destination_cluster": far.cluster.name}
            return agent.one("copy_message", confirm=True, translate_schema=True, **item)

        for offset, cause in enumerate(
            ["it is outside", "refers to one outside", "not allow writing"]
        ):
            with pytest.raises(ItemFailed, match=cause) as refusal:
                copy(offset)
            assert part not in str(refusal.value)
        assert (there.get_subjects(), topics.read(destination)) == ([], [])

        far.scope = scope
        far.save()
        assert copy(2)["applied"]
        assert there.get_subjects() == [f"{destination}-value"]

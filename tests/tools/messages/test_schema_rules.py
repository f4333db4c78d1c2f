"""A schema's `ruleSet` and `metadata` say, among other things, which fields are encrypted."""

import json

import pytest
from confluent_kafka.schema_registry import Schema

from kafkamcp.sandbox import Registry
from tests.support.agent import ItemFailed
from tests.support.rows import add_cluster, unique
from tests.support.serializers import Serializers, record_schema

ENCRYPT = {"name": "pii", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT"}
CHECK = {"name": "short", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "true"}
CARD = record_schema("shop.Card", number="string")


def register(registry, subject, schema, rule, **more):
    body = {"schema": json.dumps(schema), "ruleSet": {"domainRules": [rule]}, **more}
    return registry.client.register_schema(subject, Schema.from_dict(body))


@pytest.fixture(scope="module")
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture(scope="module")
def confluent(registry):
    return Serializers(registry.url)


@pytest.fixture(scope="module")
def near(database, kafka, registry):
    return add_cluster(kafka.brokers, registry.url)


@pytest.fixture(scope="module")
def source(topics, confluent):
    """A topic with one record, and the subject that its schema refers to."""
    topic, card = topics.create(), unique("card")
    tags = {"tags": {"shop.Card.number": ["PII"]}}
    register(confluent, card, CARD, CHECK, metadata=tags)
    schema_id = register(
        confluent,
        f"{topic}-value",
        record_schema(card="shop.Card"),
        ENCRYPT | {"tags": ["PII"], "params": {"encrypt.kek.name": "cards"}},
        metadata={"properties": {"owner": "shop", "confluent:version": "1"}},
        references=[{"name": "shop.Card", "subject": card, "version": 1}],
    )
    topics.produce(topic, [b"\0" + schema_id.to_bytes(4) + b"\x02x"])
    return topic, card


def translate(agent, source, destination, far):
    address = {"source_topic": source, "source_partition": 0, "source_offset": 0}
    to_far = {"destination_cluster": far.cluster.name, "destination_topic": destination}
    return agent.one("copy_message", confirm=True, translate_schema=True, **address, **to_far)


def test_a_translation_carries_rules_and_metadata_also_of_references(
    connect, topics, confluent, source, near, far, far_registry
):
    (topic, card), destination = source, topics.create()
    result = translate(connect(near, also=[far]), topic, destination, far)
    assert "not the encryption keys" in result["warnings"][0]

    def latest(registry, subject):
        return registry.client.get_latest_version(subject).schema

    there = Serializers(far_registry.url)
    assert latest(there, card) == latest(confluent, card)
    moved = latest(there, f"{destination}-value")
    assert moved.rule_set.domain_rules[0].params.params == {"encrypt.kek.name": "cards"}
    assert moved.rule_set == latest(confluent, f"{topic}-value").rule_set
    assert moved.metadata.properties.properties == {"owner": "shop"}


def test_nothing_is_copied_if_the_registry_drops_the_rules(
    connect, topics, source, near, far, far_registry
):
    destination, far_registry.keeps_rules = topics.create(), False
    with pytest.raises(ItemFailed, match=r"did not keep the ruleSet.*was not copied"):
        translate(connect(near, also=[far]), source[0], destination, far)
    assert topics.read(destination) == []


def test_a_field_that_a_rule_encrypts_is_not_produced_in_clear(connect, near, source):
    (topic, card), agent = source, connect(near)
    with pytest.raises(ItemFailed, match="would store fields in clear"):
        agent.one("produce_message", topic=topic, value='{"card":{"number":"1"}}', value_schema={})
    checked = agent.one(
        "produce_message", topic=topic, value='{"number":"1"}', value_schema={"subject": card}
    )
    assert "are not checked" in checked["warnings"][0]

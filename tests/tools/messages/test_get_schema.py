import json

import pytest

from tests.support.agent import CallFailed, ItemFailed
from tests.support.rows import add_cluster, unique
from tests.support.serializers import record_schema


def test_a_subject_gives_its_latest_version_even_one_just_registered(agent, confluent):
    subject, part = unique("shop/orders"), unique("part")
    first = record_schema(unique("A").replace("-", ""), id="int")
    first_id = confluent.register(subject, first)
    assert agent.one("get_schema", subject=subject)["version"] == 1
    confluent.register(part, record_schema("Part"))
    second_id = confluent.register(subject, record_schema(p="Part"), references=[("Part", part, 1)])

    latest = agent.one("get_schema", subject=subject)
    assert json.loads(latest.pop("schema")) == record_schema(p="Part")
    assert latest == {
        "schema_id": second_id,
        "subject": subject,
        "version": 2,
        "versions": [1, 2],
        "type": "avro",
        "references": [{"name": "Part", "subject": part, "version": 1}],
        "message_types": None,
        "used_by": None,
    }
    assert agent.one("get_schema", subject=subject, version=1)["schema_id"] == first_id
    by_id = agent.one("get_schema", id=first_id, version=9)
    assert by_id["used_by"] == [{"subject": subject, "version": 1}]
    assert json.loads(by_id["schema"]) == first
    with pytest.raises(ItemFailed, match="has no version 3 of subject"):
        agent.one("get_schema", subject=subject, version=3)


def test_protobuf_is_given_as_text_with_its_message_types(agent, confluent):
    subject = unique("proto")
    text = 'syntax = "proto3"; package p; message A { map<int32,A> m = 1; message B {} }'
    confluent.register(subject, text, "PROTOBUF")
    found = agent.one("get_schema", subject=subject)
    assert (found["type"], found["message_types"]) == ("protobuf", ["p.A", "p.A.B"])
    assert "message A" in found["schema"]


@pytest.mark.parametrize(
    ("item", "reason"),
    [
        ({}, "exactly one"),
        ({"subject": "s", "id": 1}, "exactly one"),
        ({"id": -1}, "negative"),
        ({"subject": "s", "version": -1}, "negative"),
        ({"id": 2**31 - 1}, "has no schema"),
        ({"subject": "no/such?subject#"}, "has no subject"),
        ({"subject": ".."}, "has no subject"),
    ],
)
def test_a_bad_item_names_its_cause(agent, item, reason):
    with pytest.raises(ItemFailed, match=reason):
        agent.one("get_schema", **item)


def test_no_registry_fails_the_call_and_a_dead_one_the_item(connect, kafka, far, far_registry):
    with pytest.raises(CallFailed, match="no Schema Registry"):
        connect(add_cluster(kafka.brokers)).one("get_schema", id=1)
    far_registry.available = False
    with pytest.raises(ItemFailed, match="unavailable"):
        connect(far.cluster).one("get_schema", id=1)


def test_the_texts_of_a_batch_share_the_call_s_budget(agent, confluent):
    subject = unique("long")
    confluent.register(subject, record_schema(id="int") | {"doc": "x" * 900_000})
    answer = agent.call("get_schema", items=[{"subject": subject, "max_bytes": 10**6}] * 20)

    results = [entry["result"] for entry in answer["results"]]
    cut = [result for result in results if len(result["schema"]) < 900_000]
    assert len(cut) == 2
    assert all(result["truncated"] and "16 MiB" in result["warnings"][0] for result in cut)

import json

import pytest
from confluent_kafka.admin import NewTopic

from clusters.kafka.tails import shares
from tests.support.agent import ItemFailed
from tests.support.log_shapes import Transactions
from tests.support.rows import add_cluster, unique
from tests.support.serializers import record_schema
from tests.support.topics import Topics


def sample(agent, topic, **more):
    return agent.one("sample_messages", topic=topic, **more)


def addresses(result):
    return [(message["partition"], message["offset"]) for message in result["messages"]]


@pytest.mark.parametrize(
    ("size", "capacity", "expected"),
    [
        (5, [9, 9, 9], [2, 2, 1]),
        (2, [9, 9, 9], [1, 1, 0]),
        (8, [1, 0, 9, 9], [1, 0, 4, 3]),
        (20, [1, 2], [1, 2]),
    ],
)
def test_shares_are_even_and_what_is_unused_goes_to_the_others(size, capacity, expected):
    assert list(shares(size, dict(enumerate(capacity))).values()) == expected


def test_the_tail_of_each_partition_is_sampled_and_markers_take_no_share(agent, topics):
    topic = topics.create(partitions=3)
    Transactions(topics, topic).write("only")
    topics.produce(topic, [{"value": "v", "partition": 2}] * 10)
    result = sample(agent, topic, sample_size=4)
    assert addresses(result) == [(0, 0), (2, 7), (2, 8), (2, 9)]
    assert result["sampled_ranges"] == [
        {"partition": 0, "start": 0, "end": 2},
        {"partition": 2, "start": 7, "end": 10},
    ]
    assert addresses(sample(agent, topic, sample_size=2, partitions=[2, 2])) == [(2, 8), (2, 9)]
    with pytest.raises(ItemFailed, match="Partition 3 "):
        sample(agent, topic, partitions=[0, 3])


def test_an_empty_topic_gives_empty_lists(agent, topics):
    topic = topics.create()
    assert sample(agent, topic) == {
        "topic": topic,
        "messages": [],
        "sampled_ranges": [],
        "value_formats": {"json": 0, "text": 0, "binary": 0},
        "json_fields": [],
        "key_stats": {"present": 0, "absent": 0, "unique": 0, "all_unique": False},
        "key_in_value": [],
        "schemas": [],
    }


def test_formats_fields_keys_and_schemas_are_described_from_whole_values(agent, topics, confluent):
    topic = topics.create()
    avro = confluent.avro(topic, record_schema(id="string", n="long"), {"id": "b", "n": 2**60})
    document = {"id": "a", "also": "a", "n": None, "tags": [{"on": True}, {"on": "é" * 50}]}
    values = {"a": json.dumps(document), "b": avro, "c": avro[:-1], "d": b"\xff", "e": None}
    topics.produce(topic, [*({"key": k, "value": v} for k, v in values.items()), "text"])
    result = sample(agent, topic, max_value_bytes=4)
    assert result["value_formats"] == dict.fromkeys(
        ["json", "text", "binary", "avro", "null", "undecodable"], 1
    )
    assert result["json_fields"] == [
        {"path": "also", "types": ["string"], "present": 1, "example": "a"},
        {"path": "id", "types": ["string"], "present": 2, "example": "a"},
        {"path": "n", "types": ["null", "number"], "present": 2, "example": str(2**60)},
        {"path": "tags[*].on", "types": ["boolean", "string"], "present": 2, "example": "true"},
    ]
    assert result["key_stats"] == {
        "present": 5,
        "absent": 1,
        "unique": 5,
        "all_unique": True,
        "examples": ["a", "b", "c"],
    }
    assert result["key_in_value"] == ["id"]
    schema_id = int.from_bytes(avro[1:5])
    assert result["schemas"] == [
        {"format": "avro", "schema_id": schema_id, "message_type": "shop.Order", "count": 1}
    ]


def test_a_document_with_countless_fields_does_not_flood_the_answer(agent, topics):
    topic = topics.create()
    topics.produce(
        topic, [json.dumps({f"f{n}": "é" * 50 for n in range(2000)}), '{"z\\ud800":1}'] * 2
    )
    result = sample(agent, topic, sample_size=3)
    assert len(result["json_fields"]) == 300
    assert result["json_fields"][0]["example"] == "é" * 30
    assert result["json_fields"][-1]["present"] == 2
    assert "300 most frequent of 2001" in result["warnings"][0]


def test_redacted_keys_give_no_statistics_and_hashed_ones_still_correlate(connect, topics):
    topic = topics.create()
    topics.produce(topic, [{"key": key, "value": f'{{"id":"{key}"}}'} for key in "aab"])
    rule = {"topic": topic, "fields": "id", "key": True}
    redacted = sample(connect(masking=[rule]), topic)
    assert (redacted["key_stats"]["unique"], redacted["key_in_value"]) == (None, [])
    hashed = sample(connect(masking=[rule | {"action": "hash"}]), topic)
    assert (hashed["key_stats"]["unique"], hashed["key_in_value"]) == (2, ["id"])


def test_a_dead_broker_costs_only_its_own_partitions(connect, three_brokers):
    topics, topic = Topics(three_brokers.address(1)), unique("partly")
    topics.admin.create_topics([NewTopic(topic, 2, replica_assignment=[[1], [3]])])[topic].result(
        60
    )
    topics.produce(topic, [{"value": "v", "partition": number} for number in (0, 0, 1)])
    agent = connect(add_cluster(three_brokers.address(1)))
    three_brokers.freeze_broker(3)
    result = sample(agent, topic, sample_size=2)
    assert addresses(result) == [(0, 0), (0, 1)]
    assert "Not sampled: partition 1." in result["warnings"][0]

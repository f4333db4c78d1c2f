import json
from collections import defaultdict
from itertools import pairwise

import pytest
from confluent_kafka.admin import NewTopic
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.kafka.fetch.last_records import shares
from clusters.kafka.fetch.sampling import MAX_PARTITIONS, places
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


def test_the_profile_has_the_schema_that_only_older_records_use(agent, topics, confluent):
    topic = topics.create()
    old = confluent.avro(topic, record_schema(id="string", cents="long"), {"id": "a", "cents": 1})
    new = confluent.avro(unique("other"), record_schema(id="long"), {"id": 1})
    topics.produce(topic, [old] * 400 + [new] * 600)
    result = sample(agent, topic)

    def counts(schemas):
        return {schema["schema_id"]: schema["count"] for schema in schemas}

    old_id, new_id = (int.from_bytes(value[1:5]) for value in (old, new))
    assert addresses(result) == [(0, offset) for offset in range(980, 1000)]
    assert counts(result["schemas"]) == {old_id: 0, new_id: 20}
    assert counts(result["across_log"]["schemas"]) == {old_id: 40, new_id: 60}
    assert [
        (field["path"], field["types"], field["present"]) for field in result["json_fields"]
    ] == [
        ("cents", ["number"], 0),
        ("id", ["number", "string"], 20),
    ]
    assert "has 1 schema, 1 path that the newest records lack" in result["warnings"][0]


def test_the_profile_looks_at_partitions_that_get_no_share_of_the_messages(agent, topics):
    topic = topics.create(partitions=50)
    values = [*['{"id":"k"}'] * 49, '{"id":"other","rare":true}']
    topics.produce(topic, [{"key": "k", "value": v, "partition": n} for n, v in enumerate(values)])
    result = sample(agent, topic)
    assert addresses(result) == [(number, 0) for number in range(20)]
    assert result["across_log"]["partitions"] == 50
    assert [field["path"] for field in result["json_fields"]] == ["id", "rare"]
    assert result["key_in_value"] == []


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=5), st.sampled_from([1, 7, 200, 600]))
def test_places_cover_every_partition_that_they_can_and_never_overlap(lengths, repeats):
    spans = {number: range(5, 5 + length) for number, length in enumerate(lengths * repeats)}
    by_partition = defaultdict(list)
    for request in places(spans):
        for number, span in request.items():
            by_partition[number].append(span)
    assert len(by_partition) == min(MAX_PARTITIONS, sum(map(bool, spans.values())))
    for number, found in by_partition.items():
        found.sort(key=lambda span: span.start)
        assert spans[number].start <= found[0].start < found[-1].stop <= spans[number].stop
        assert all(first.stop <= second.start for first, second in pairwise(found))


def test_a_field_equals_the_key_whether_either_is_a_number_or_text(agent, topics, confluent):
    topic = topics.create()
    schema = record_schema(order_id="long", as_text="string", cents="long")
    value = confluent.avro(topic, schema, {"order_id": 8812, "as_text": "8812", "cents": 881})
    avro_key = confluent.avro(unique("keys"), {"type": "long"}, 8812)
    as_json = '{"order_id":8812,"as_text":"8812","cents":8812}'
    records = [("8812", value), (avro_key, value), ("8812", as_json)]
    topics.produce(topic, [{"key": key, "value": value} for key, value in records])
    assert sample(agent, topic)["key_in_value"] == ["as_text", "order_id"]


def test_extreme_field_names_do_not_flood_the_answer_or_crowd_out_others(agent, topics):
    topic = topics.create()
    document = {f"{n}" + "\x01" * 600: "k" for n in range(200)} | {"zone": "k"}
    topics.produce(topic, [{"key": "k", "value": json.dumps(document)}])
    result = sample(agent, topic)
    assert len(json.dumps(result)) < 35_000
    *long, short = [field["path"] for field in result["json_fields"]]
    assert (short, {path[-1] for path in long}) == ("zone", {"…"})
    assert "most frequent of 201 paths" in result["warnings"][0]
    assert "key_in_value shows" in result["warnings"][1]

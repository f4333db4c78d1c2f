import pytest
from kafka import KafkaProducer

from tests.support.agent import CallFailed, ItemFailed
from tests.support.log_shapes import Transactions, compacted, truncate
from tests.support.rows import unique
from tests.support.serializers import record_schema


@pytest.fixture(scope="module")
def topic(topics):
    """Offsets 0 to 9, and in partition 1 the same with the first five deleted."""
    topic = topics.create(partitions=3, config={"retention.ms": "-1"})
    record = {"key": "k", "timestamp": 1_700_000_000_120}
    topics.produce(
        topic, [record | {"value": f"v{n}", "partition": p} for p in (0, 1) for n in range(10)]
    )
    truncate(topics, topic, 1, 5)
    return topic


def get(agent, topic, offset, partition=0, **more):
    return agent.one("get_message", topic=topic, partition=partition, offset=offset, **more)


def neighbours(result):
    return [[message["offset"] for message in result[side]] for side in ("before", "after")]


def test_a_record_is_returned_with_exactly_its_fields(agent, topic):
    assert get(agent, topic, 3) == {
        "topic": topic,
        "message": {
            "partition": 0,
            "offset": 3,
            "timestamp": "2023-11-14T22:13:20.120Z",
            "key": "k",
            "value": "v3",
            "encoding": "utf8",
            "format": "text",
            "value_bytes": 2,
            "truncated": False,
        },
        "before": [],
        "after": [],
    }


def test_context_is_clamped_to_what_the_partition_holds(agent, topic):
    assert neighbours(get(agent, topic, 0, context=2)) == [[], [1, 2]]
    assert neighbours(get(agent, topic, 9, context=2)) == [[7, 8], []]
    assert neighbours(get(agent, topic, 6, partition=1, context=100)) == [[5], [7, 8, 9]]


def test_each_bad_address_fails_alone_with_its_cause(agent, topics, topic):
    missing = unique("missing")
    cases = {
        "past the end. The partition holds offsets 0 to 9": {"offset": 10},
        "expired or was deleted": {"partition": 1, "offset": 4},
        "holds no records": {"partition": 2},
        "its partitions are 0 to 2": {"partition": -1},
        "Partition 1099511627776 ": {"partition": 2**40},
        "offset must be 0 or more": {"offset": -1},
        "context must be 0 or more": {"context": -1},
        "does not exist": {"topic": missing},
        "topic is required": {"topic": ""},
    }
    good = {"topic": topic, "partition": 0, "offset": 0}
    answer = agent.call("get_message", items=[*(good | case for case in cases.values()), good])
    for reason, entry in zip(cases, answer["results"], strict=False):
        assert reason in entry["error"]
    assert answer["succeeded"] == 1
    assert missing not in topics.admin.list_topics(timeout=60).topics
    with pytest.raises(CallFailed, match="100"):
        get(agent, topic, 0, context=101)


def test_null_empty_binary_and_long_values_are_told_apart(agent, topics):
    topic = topics.create()
    topics.produce(topic, [None, b"", b"null", b"\xff\xfe", "é" * 400_000])
    result = get(agent, topic, 0, context=4, max_value_bytes=5)
    shown = [
        (m["format"], m["encoding"], m["value"], m["value_bytes"], m["truncated"])
        for m in [result["message"], *result["after"]]
    ]
    assert shown == [
        ("null", "utf8", "", 0, False),
        ("text", "utf8", "", 0, False),
        ("text", "utf8", "null", 4, False),
        ("binary", "base64", "//4=", 2, False),
        ("text", "utf8", "éé", 800_000, True),
    ]
    assert result["message"]["key_format"] == "null"


def test_a_bad_record_does_not_spoil_its_neighbours(agent, topics, confluent):
    topic = topics.create()
    good = confluent.avro(topic, record_schema(id="long"), {"id": 2**53 + 1})
    topics.produce(topic, [good + b"x", good])
    result = get(agent, topic, 1, context=1)
    assert result["message"]["value"] == '{"id":9007199254740993}'
    assert "left over" in result["before"][0]["decode_error"]
    assert result["before"][0]["schema_id"] == result["message"]["schema_id"]


def test_header_names_that_are_not_utf8_are_replaced(agent, topics, kafka):
    class NotText(str):
        def encode(self, *_):
            return b"\xff\xfe"

    topic = topics.create()
    producer = KafkaProducer(bootstrap_servers=kafka.brokers, enable_idempotence=False)
    headers = [(NotText("ab"), b"1"), ("good", b"2"), (NotText("ab"), b"3")]
    for _ in range(40):
        producer.send(topic, b"v", headers=headers)
    producer.close()
    listed = get(agent, topic, 0, context=40)["after"][-1]["header_list"]
    assert [(h["name"], h["value"]) for h in listed] == [
        ("\ufffd\ufffd", "1"),
        ("good", "2"),
        ("\ufffd\ufffd", "3"),
    ]


def test_a_marker_is_no_record_and_hidden_records_say_why(agent, topics):
    topic = topics.create()
    transactions = Transactions(topics, topic)
    transactions.write("aborted", commit=False)
    transactions.open("later committed")
    result = get(agent, topic, 0, context=5)
    assert result["message"]["transaction"] == "aborted"
    assert [(m["offset"], m["transaction"]) for m in result["after"]] == [(2, "open")]
    transactions.end(commit=True)
    assert "transaction" not in get(agent, topic, 2)["message"]
    with pytest.raises(ItemFailed, match="transaction marker"):
        get(agent, topic, 3)


def test_a_compacted_offset_is_absent_and_not_swapped_for_its_successor(agent, topics):
    topic = compacted(topics, ["a", *["b"] * 5000, "c"])
    with pytest.raises(ItemFailed, match="compacted away"):
        get(agent, topic, 1)
    assert neighbours(get(agent, topic, 0, context=100)) == [[], []]
    sample = agent.one("sample_messages", topic=topic, sample_size=3)
    assert [message["offset"] for message in sample["messages"]] == [0, 5000, 5001]


def test_reading_needs_only_read_on_the_topic_and_a_refusal_names_it(secured, secured_as):
    agent, user, topics = secured_as
    topic = topics.create()
    topics.produce(topic, ["v"])
    secured.allow(user, "DESCRIBE", "TOPIC", topic)
    with pytest.raises(ItemFailed, match=f"lacks READ on topic '{topic}'"):
        get(agent, topic, 0)
    secured.allow(user, "READ", "TOPIC", topic)
    assert get(agent, topic, 0)["message"]["value"] == "v"


@pytest.mark.parametrize(
    ("codec", "mebibytes", "cause"),
    [("lz4", 65, "over the limit of 64 MiB"), ("gzip", 260, "limit of 256 MiB")],
)
def test_a_small_batch_that_expands_hugely_fails_its_item(agent, topics, codec, mebibytes, cause):
    topic = topics.create()
    settings = {"compression.type": codec, "message.max.bytes": 10**9}
    topics.produce(topic, [bytes(mebibytes << 20)], **settings)
    topics.produce(topic, ["next"])
    with pytest.raises(ItemFailed, match=cause):
        get(agent, topic, 0)
    assert get(agent, topic, 1)["message"]["value"] == "next"


def test_huge_keys_and_headers_are_cut_until_they_are_asked_for(agent, topics):
    topic, key, trace = topics.create(), "k" * 200_000, "é" * 200_000
    headers = [*[("hop", "1")] * 5000, ("trace", trace), ("raw", b"\xff" * 9000), ("hop", "last")]
    topics.produce(topic, [{"key": key, "value": "v", "headers": headers}])

    short = get(agent, topic, 0)["message"]
    assert (short["key_truncated"], short["headers_truncated"]) == (True, True)
    assert (short["truncated"], short["headers"]["hop"]) == (False, "last")
    assert trace.startswith(short["headers"]["trace"])
    found = agent.call("search_messages", topic=topic, script="return key.length === 200000")
    assert found["matches"][0]["key_truncated"]
    for answer in (short, found, agent.one("sample_messages", topic=topic)):
        assert len(str(answer)) < 70_000

    whole = get(agent, topic, 0, max_value_bytes=1_000_000)["message"]
    assert (whole["key"], whole["headers"]["trace"]) == (key, trace)
    assert len(whole["header_list"]) == len(headers)
    assert not whole.keys() & {"key_truncated", "headers_truncated"}


def test_json_behind_a_byte_order_mark_is_searched_and_masked_as_json(agent, connect, topics):
    topic, document = topics.create(), '\ufeff{"id":1,"pin":"1234"}'
    topics.produce(topic, [{"key": document, "value": document}])
    message = get(agent, topic, 0)["message"]
    assert (message["format"], message["value"]) == ("json", document)
    for script in ("return value.id === 1", "return Object.keys(value).length === 2"):
        assert agent.call("search_messages", topic=topic, script=script)["match_count"] == 1
    masked = get(connect(masking=[{"topic": topic, "fields": "pin"}]), topic, 0)["message"]
    assert masked["key"] == masked["value"] == '{"id":1,"pin":"[redacted]"}'

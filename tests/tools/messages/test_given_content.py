"""What a result shows is not always what is stored, and must not be written in its place."""

import pytest

from tests.support.agent import ItemFailed
from tests.support.rows import calls_on

HEADERS = [
    ("z", b"1"),
    ("kafka_dlt-original-partition", b"\0\0\0\x03"),
    ("trace", b"\xff\x00\xfe"),
    ("z", b"2"),
    ("null", None),
    ("empty", b""),
    ("x-original-offset", b"12345678"),
    ("retry_topic-backoff-timestamp", b"\xff" * 6),
]


def produce(agent, topic, confirm=False, **item):
    return agent.one("produce_message", confirm=confirm, **{"topic": topic, "value": "v"} | item)


@pytest.fixture(scope="module")
def source(topics):
    topic = topics.create()
    topics.produce(topic, [{"value": '{"pin":"1234","n":1}', "headers": HEADERS}])
    return topic


def shown(agent, topic, **more):
    return agent.one("get_message", topic=topic, partition=0, offset=0, **more)["message"]


def test_header_list_is_written_as_it_was_stored(agent, topics, source):
    topic, message = topics.create(), shown(agent, source)
    produce(agent, topic, True, header_list=message["header_list"])
    both = {name: message[name] for name in ("headers", "header_list")}
    produce(agent, topic, True, value="w", **both)
    assert [record.headers()[: len(HEADERS)] for record in topics.read(topic)] == [HEADERS] * 2


def test_a_binary_header_is_not_written_as_its_display_text(agent, topics, source):
    topic = topics.create()
    with pytest.raises(ItemFailed, match=r"header_list.*kafka_dlt-original-partition"):
        produce(agent, topic, headers=shown(agent, source)["headers"])
    with pytest.raises(ItemFailed, match="binary headers: __value_schema_id"):
        produce(agent, topic, headers={"__value_schema_id": "AAAAAP8="})
    with pytest.raises(ItemFailed, match=r"binary headers: trace$"):
        produce(agent, source, headers={"trace": "/wD+", "z": "test"})


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ({"value": "300", "encoding": "int8"}, "fits in 8 bits"),
        ({"value": "!", "encoding": "base64"}, "not valid base64"),
        ({"value": "x", "encoding": "null"}, "has no value"),
        ({"value": "x", "encoding": "hex"}, "one of utf8, base64, null, int8"),
    ],
)
def test_a_header_that_does_not_fit_its_encoding_is_refused(agent, source, header, reason):
    with pytest.raises(ItemFailed, match=f"'hush'.*{reason}"):
        produce(agent, source, header_list=[{"name": "hush"} | header])
    assert "hush" not in str(list(calls_on(agent.endpoint).values()))


def test_the_two_forms_of_headers_must_agree(agent, source):
    with pytest.raises(ItemFailed, match="differ"):
        produce(agent, source, headers={"a": "1"}, header_list=[{"name": "a", "value": "2"}])


@pytest.mark.parametrize("action", ["redact", "hash"])
def test_a_masks_placeholder_is_not_written_in_place_of_the_data(connect, topics, source, action):
    agent = connect(masking=[{"topic": source, "fields": "pin", "action": action}])
    with pytest.raises(ItemFailed, match="placeholder"):
        produce(agent, topics.create(), value=shown(agent, source)["value"])


def test_json_that_was_cut_short_is_pointed_out(agent, source):
    cut = shown(agent, source, max_value_bytes=10)["value"]
    assert "truncated" in produce(agent, source, value=cut)["warnings"][0]
    assert "warnings" not in produce(agent, source, value=shown(agent, source)["value"])


def test_a_topic_that_holds_another_systems_state_is_named(agent, topics, source):
    topic = topics.create()
    topics.produce(topic, [{"key": '["files",{"filename":"a"}]', "value": '{"position":1}'}])
    address = {"source_topic": source, "source_partition": 0, "source_offset": 0}
    copied = agent.one("copy_message", destination_topic=topic, **address)
    for result in (produce(agent, topic), copied):
        assert "appears to hold Kafka Connect's source offsets" in result["warnings"][0]

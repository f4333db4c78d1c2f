"""Logs and payloads that Kafka tools commonly get wrong, followed from the broker to the agent."""

import json
from pathlib import Path

import pytest
from django.conf import settings

from clusters.codecs.framing import id_prefix
from kafkamcp.sandbox import Registry
from tests.support.agent import Agent
from tests.support.log_shapes import Transactions
from tests.support.rows import add_cluster, unique
from tests.support.serializers import Serializers, proto_classes, record_schema
from tests.support.server import Server
from tests.support.topics import Topics
from tests.support.waiting import wait_until

KEEP = {"retention.ms": "-1"}


@pytest.fixture(scope="module")
def confluent(kafka):
    return Serializers(kafka.schema_registry)


def first_message(agent, topic):
    return agent.one("get_message", topic=topic, partition=0, offset=0)["message"]


def copy_of_first(agent, topics, topic):
    destination = topics.create()
    source = {"source_topic": topic, "source_partition": 0, "source_offset": 0}
    agent.one("copy_message", confirm=True, destination_topic=destination, **source)
    [record] = topics.read(destination)
    return record


def addresses(result):
    return [(match["partition"], match["offset"]) for match in result["matches"]]


@pytest.mark.parametrize("direction", ["newest_first", "oldest_first"])
@pytest.mark.parametrize("isolation", ["read_uncommitted", "read_committed"])
def test_a_search_does_not_wait_for_a_final_marker(agent, topics, direction, isolation):
    topic = topics.create()
    Transactions(topics, topic).write("only")

    found = agent.call("search_messages", topic=topic, direction=direction, isolation=isolation)

    assert addresses(found) == [(0, 0)]
    assert (found["complete"], found["stopped_reason"]) == (True, "range_exhausted")


def test_a_time_window_that_begins_and_ends_at_one_offset_still_holds_a_later_record(agent, topics):
    topic = topics.create(config=KEEP)
    topics.produce(topic, [{"value": "x", "timestamp": at} for at in (100, 300, 200)])

    found = agent.call(
        "search_messages",
        topic=topic,
        from_timestamp="1970-01-01T00:00:00.150Z",
        to_timestamp="1970-01-01T00:00:00.250Z",
    )

    assert (addresses(found), found["complete"]) == ([(0, 2)], True)


def test_old_matches_on_every_partition_do_not_hide_the_newest(agent, topics):
    topic = topics.create(5, config=KEEP)
    keys = ["wanted"] * 20 + ["other"] * 2000 + ["wanted"]
    topics.produce(
        topic,
        [{"key": key, "partition": n % 5, "timestamp": 1000 + n} for n, key in enumerate(keys)],
    )
    search = {"topic": topic, "script": "return key === 'wanted'"}

    first = agent.call("search_messages", **search)
    rest = agent.call("search_messages", **search, cursor=first["cursor"], max_matches=100)

    assert addresses(first)[0] == (0, 404)
    assert (first["complete"], first["stopped_reason"]) == (False, "max_matches")
    old = [(n % 5, n // 5) for n in reversed(range(20))]
    assert (addresses(first)[1:] + addresses(rest), rest["complete"]) == (old, True)


def test_a_key_search_of_one_partition_does_not_claim_that_the_key_is_absent(agent, topics):
    topic = topics.create(4)
    topics.produce(topic, [{"key": "order-1", "value": "CRC32 puts it on 3, murmur2 on 2"}])

    found = agent.call(
        "search_messages", topic=topic, script="return key === 'order-1'", partitions=[2]
    )

    assert found["matches"] == []
    assert "proves nothing about the others" in found["warnings"][0]


def test_neighbouring_64_bit_ids_are_shown_and_found_apart(agent, topics):
    topic, values = topics.create(), ['{"id":9007199254740992}', '{"id":9007199254740993}']
    topics.produce(topic, values)

    for value in values:
        script = f"return value.id === {json.loads(value)['id']}"
        found = agent.call("search_messages", topic=topic, script=script)
        assert [match["value"] for match in found["matches"]] == [value]


def test_dead_letter_headers_are_readable_and_copied_as_they_are(agent, topics):
    topic = topics.create()
    headers = [("kafka_dlt-original-offset", (200).to_bytes(8)), ("x", b"\xc3\x28")]
    topics.produce(topic, [{"value": "v", "headers": headers}])

    shown = first_message(agent, topic)["header_list"]

    assert [(h["value"], h["encoding"]) for h in shown] == [("200", "int64"), ("wyg=", "base64")]
    assert copy_of_first(agent, topics, topic).headers()[:2] == headers


def test_a_nullable_decimal_and_a_union_branch_are_shown_searched_and_copied(
    agent, topics, confluent
):
    topic = topics.create()
    money = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
    alike = [record_schema("A", x="int"), record_schema("B", x="int")]
    schema = record_schema("Order", total=["null", money], kind=alike)
    value = id_prefix(confluent.register(f"{topic}-value", schema)) + bytes.fromhex("02040fda 0202")
    topics.produce(topic, [value])

    script = "return value.total === '40.58' && value.kind['@type'] === 'B'"
    [match] = agent.call("search_messages", topic=topic, script=script)["matches"]

    assert json.loads(match["value"]) == {"total": "40.58", "kind": {"@type": "B", "x": 1}}
    assert copy_of_first(agent, topics, topic).value() == value


def test_imports_that_the_registry_takes_for_granted_need_no_reference(agent, topics, confluent):
    topic = topics.create()
    text = """
        syntax = "proto3";
        import "confluent/meta.proto";
        import "confluent/type/decimal.proto";
        message Rate { confluent.type.Decimal rate = 1 [(confluent.field_meta) = {doc: "x"}]; }
    """
    schema_id = confluent.register(f"{topic}-value", text, "PROTOBUF")
    rate = proto_classes(("rate.proto", text))("Rate")(rate={"value": b"\x0f\xda", "scale": 2})
    topics.produce(topic, [id_prefix(schema_id) + b"\0" + rate.SerializeToString()])

    shown = json.loads(first_message(agent, topic)["value"])

    assert shown == {"rate": {"precision": 0, "scale": 2, "value": "D9o="}}


def test_one_id_names_another_schema_in_each_registry_and_context(connect, kafka, topics):
    plain, in_context = topics.create(), topics.create()
    for topic in (plain, in_context):
        topics.produce(topic, [id_prefix(1) + b"\x02"])

    with Registry() as near, Registry() as far:
        subjects = {
            "near": (near, f"{plain}-value"),
            "prod": (near, f":.prod:{in_context}-value"),
            "far": (far, f"{plain}-value"),
        }
        for field, (registry, subject) in subjects.items():
            assert Serializers(registry.url).register(subject, record_schema(**{field: "int"})) == 1
        here, there = (connect(add_cluster(kafka.brokers, each.url)) for each in (near, far))
        reads = [(here, plain), (here, in_context), (there, plain)]

        shown = [json.loads(first_message(*read)["value"]) for read in reads]

    assert shown == [{field: 1} for field in subjects]


def test_no_tool_shows_a_masked_payload_while_the_registry_is_down(connect, kafka, topics):
    topic = topics.create()
    # In base64 this is "AAAAAAEIMTIzNA==".
    topics.produce(topic, [id_prefix(1) + b"\x081234"])

    with Registry() as registry:
        Serializers(registry.url).register(f"{topic}-value", record_schema(pin="string"))
        registry.available = False
        cluster = add_cluster(kafka.brokers, registry.url)
        agent = connect(cluster, masking=[{"topic": topic, "fields": ["pin"]}])
        export = agent.call("search_messages", topic=topic, output_file=f"{unique('pins')}.jsonl")
        shown = [
            first_message(agent, topic),
            *agent.one("sample_messages", topic=topic)["messages"],
            *agent.call("search_messages", topic=topic)["matches"],
        ]

    assert shown and not export["complete"]
    for message in shown:
        assert message["value"] == ""
        assert "Schema Registry is unavailable" in message["decode_error"]
    assert "IMTIzNA" not in Path(export["output_file"]).read_text()


def test_a_leaderless_partition_costs_no_listing_its_other_entries(three_brokers, connect):
    own = Topics(three_brokers.brokers)
    topic = own.create(3)
    own.produce(topic, [{"value": "x", "partition": number} for number in range(3)])
    agent = connect(add_cluster(three_brokers.brokers))

    three_brokers.stop_broker(3)
    wait_until(lambda: agent.call("cluster_health", search=topic)["summary"]["offline"] == 1)

    listed = agent.call("list_topics", script=f"return topic === '{topic}'")["topics"]
    partitions = agent.one("describe_topic", topic=topic)["partitions"]
    assert [(entry["topic"], entry["partitions"]) for entry in listed] == [(topic, 3)]
    assert sorted((p["end_offset"] or 0, "error" in p) for p in partitions) == [
        (0, True),
        (1, False),
        (1, False),
    ]


def test_a_job_begun_on_one_process_is_followed_on_another(agent, topics):
    topic = topics.create()
    topics.produce(topic, ["a", "b"])
    job = agent.call("search_messages", topic=topic, background=True)["job"]
    agent.call("get_job", id=job["id"], wait_seconds=60)

    with (
        Server(settings.DATA_DIR) as other,
        Agent.over_http(other.url + agent.endpoint.path, agent.secret) as moved,
    ):
        result = moved.call("get_job", id=job["id"])["result"]

    assert (result["match_count"], result["complete"]) == (2, True)

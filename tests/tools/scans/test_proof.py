"""A search says what it does not prove: in a call, over cursors, as a job and in an export."""

import base64
import gzip
import json
import time
import zlib
from pathlib import Path

import msgspec
import pytest

from clusters.codecs.framing import id_prefix
from tests.support.agent import CallFailed
from tests.support.log_shapes import Transactions, truncate
from tests.support.rows import unique
from tests.support.serializers import Serializers, proto_classes, record_schema

KEEP = {"retention.ms": "-1", "message.timestamp.after.max.ms": str(2**63 - 1)}
FAILED = '{"orderId": 1, "status": "FAILED"}'
PAID = '{"orderId": 2, "status": "PAID"}'
PROTO = """syntax = "proto3";
message Sale { int64 cents = 1; string item = 2; Shop shop = 3; }
message Shop { string name = 1; }
message Refund { string id = 1; int64 cents = 2; }
message NewSale { int64 cents = 1; NewShop shop = 3; bool gift = 4; }
message NewShop { int32 floor = 7; }
"""


@pytest.fixture(params=["call", "job"])
def search(request, agent):
    def search(topic, **arguments):
        if request.param == "call":
            return agent.call("search_messages", topic=topic, **arguments)
        job = agent.call("search_messages", topic=topic, background=True, **arguments)["job"]
        return agent.call("get_job", id=job["id"], wait_seconds=120)["result"]

    return search


@pytest.fixture(scope="module")
def orders(topics):
    """Three ranges of a job. Only the oldest record has `coupon`."""
    topic = topics.create(2)
    odd = [gzip.compress(FAILED.encode()), FAILED.encode("utf-16"), FAILED.encode("utf-16-le")]
    values = ['{"coupon": 1}', *odd, *[PAID] * 25_000, odd[0], FAILED[:-1]]
    topics.produce(topic, [{"value": value, "partition": 1} for value in values])
    topics.produce(topic, [{"value": PAID, "partition": 0}] * 20_000)
    return topic


def pages(agent, **arguments):
    found = [agent.call("search_messages", **arguments)]
    while "cursor" in found[-1]:
        found.append(agent.call("search_messages", **arguments, cursor=found[-1]["cursor"]))
    return found


def causes(result):
    return {
        each["cause"]: (each["count"], each["first_partition"], each["first_offset"])
        for each in result["undecodable_causes"]
    }


def warned(result, words):
    return any(words in warning for warning in result.get("warnings", []))


def test_records_that_a_script_cannot_judge_are_counted_by_cause(search, orders):
    result = search(orders, script="return value.status === 'FAILED'")

    assert (result["match_count"], result["scanned_messages"]) == (0, 45_006)
    assert result["undecodable_messages"] == 5
    assert causes(result) == {
        "compressed": (2, 1, 1),
        "utf16": (2, 1, 2),
        "invalid_json": (1, 1, 25_005),
    }
    assert warned(result, "proves nothing")


def test_a_field_that_no_record_has_is_named_with_the_nearest(search, orders):
    result = search(orders, script="return value.order_id === 8812 || value.coupon === 2")

    assert result["missing_fields"] == [{"field": "value.order_id", "nearest": "value.orderId"}]
    assert warned(result, "value.order_id")


def test_a_later_page_knows_what_earlier_ones_met(agent, orders):
    first, last = pages(
        agent,
        topic=orders,
        script="return value.coupon === 2",
        direction="oldest_first",
        to_offset=10,
        max_messages_scanned=10,
    )

    assert first["undecodable_messages"] == 3
    assert last["complete"] and not last.keys() & {"missing_fields", "undecodable_messages"}
    assert warned(last, "Earlier pages")


def test_a_cursor_from_before_cursors_had_a_history_still_works(agent, orders):
    call = {"topic": orders, "partitions": [0], "max_matches": 1}
    cursor = agent.call("search_messages", **call)["cursor"]
    fields = msgspec.msgpack.decode(zlib.decompress(base64.urlsafe_b64decode(cursor + "==")))
    older = base64.urlsafe_b64encode(zlib.compress(msgspec.msgpack.encode(fields[:3]))).decode()

    assert agent.call("search_messages", **call, cursor=older)["matches"][0]["offset"] == 19_998


def test_a_script_that_always_throws_is_told_the_nearest_field(agent, orders):
    with pytest.raises(CallFailed, match=r"nearest field is value\.status"):
        agent.call("search_messages", topic=orders, script="return value.state.code", to_offset=9)


def test_types_that_can_never_be_equal_are_named(agent, topics, kafka):
    topic, sale = topics.create(), proto_classes(("shop.proto", PROTO))("Sale")(cents=42)
    value = Serializers(kafka.schema_registry).protobuf(topic, sale)
    headers = {"kafka_dlt-original-offset": (200).to_bytes(8)}
    topics.produce(topic, [{"key": "7", "value": value, "headers": headers}])
    script = (
        "return value.cents === 42 || headers['kafka_dlt-original-offset'] === 200 || key === 7"
    )

    warnings = agent.call("search_messages", topic=topic, script=script)["warnings"]

    paths = ["value.cents", "headers['kafka_dlt-original-offset']", "key"]
    assert [warning.partition(" is a string")[0] for warning in warnings] == paths
    assert all("can never be equal" in warning for warning in warnings)


@pytest.fixture(scope="module")
def recent(topics):
    topic, now = topics.create(config=KEEP), time.time()
    stamps = [int((now - minutes * 60) * 1000) for minutes in (300, 90, 30, 20)]
    topics.produce(topic, [{"value": "x", "timestamp": stamp} for stamp in stamps])
    return topic


def offsets(result):
    return [match["offset"] for match in result["matches"]]


def test_the_clock_and_relative_times_count_from_the_start_of_the_search(search, recent):
    by_script = search(recent, script="return timestamp > new Date(Date.now() - 3600e3)")
    by_bounds = search(recent, from_timestamp="now-2h", to_timestamp="-25m")

    assert (offsets(by_script), offsets(by_bounds)) == ([3, 2], [2, 1])


def test_the_clock_stands_still_across_workers_and_cursors(agent, search, orders, recent):
    clock, began = {"group_by": "return Date.now()"}, time.time() * 1000 - 1

    [group] = search(orders, **clock)["groups"]
    paged = pages(agent, topic=recent, from_timestamp="-1h", max_messages_scanned=1, **clock)

    assert began <= int(group["label"]) <= time.time() * 1000
    assert len(paged) == 2 and paged[0]["groups"] == paged[1]["groups"]


@pytest.fixture(scope="module")
def half_aborted(topics):
    topic = topics.create()
    transactions = Transactions(topics, topic)
    transactions.write(*["kept"] * 100)
    transactions.write(*["undone"] * 100, commit=False)
    return topic


def test_counts_and_groups_leave_aborted_records_out_unless_asked(search, half_aborted):
    grouped = search(half_aborted, group_by="return value")
    counted = search(half_aborted, count_only=True)
    asked = search(half_aborted, count_only=True, isolation="read_uncommitted")

    assert grouped["groups"] == [{"label": "kept", "count": 100}]
    assert (counted["match_count"], counted["aborted_matches"]) == (100, 100)
    assert counted["matches_by_partition"] == [{"partition": 0, "matches": 100}]
    assert (asked["match_count"], asked.get("aborted_matches")) == (200, None)


def test_an_export_keeps_aborted_records_marked_and_says_how_many(search, half_aborted):
    result = search(half_aborted, output_file=unique("aborted"))

    lines = map(json.loads, Path(result["output_file"]).read_text().splitlines())
    assert sum(line.get("transaction") == "aborted" for line in lines) == 100
    assert result["written_messages"] == 200 and warned(result, "100 aborted records")


def test_within_a_partition_the_higher_offset_is_newer(search, topics):
    topic = topics.create(config=KEEP)
    topics.produce(topic, [{"key": "k", "value": "x", "timestamp": at} for at in (2000, 1000)])

    newest = search(topic, script="return key === 'k'", max_matches=1)

    assert (offsets(newest), newest["match_count"]) == ([1], 1)
    assert newest["matches_by_partition"] == [{"partition": 0, "matches": 1}]
    assert offsets(search(topic, max_matches=1, direction="oldest_first")) == [0]


def test_a_timestamp_in_nanoseconds_leaves_only_its_own_record_unjudged(agent, topics):
    topic = topics.create(config=KEEP)
    for stamp in (1000, 1_790_000_000 * 10**9, 2000):
        topics.produce(topic, [{"value": "x", "timestamp": stamp}])

    for bound in (
        {"script": "return timestamp < new Date()"},
        {"from_timestamp": "1970-01-01T00:00:00Z"},
    ):
        result = agent.call("search_messages", topic=topic, **bound)
        assert causes(result) == {"timestamp": (1, 0, 1)}
        assert offsets(result) == [2, 0]


@pytest.mark.parametrize("masked", [False, True])
def test_fields_that_a_protobuf_schema_lacks_are_flagged(connect, topics, kafka, masked):
    topic, kind = topics.create(), proto_classes(("shop.proto", PROTO))
    sale = Serializers(kafka.schema_registry).protobuf(topic, kind("Sale")(item="free"))
    others = kind("Refund")(id="r", cents=5), kind("NewSale")(cents=9, gift=True, shop={"floor": 1})
    topics.produce(topic, [sale, *(sale[:6] + each.SerializeToString() for each in others)])
    agent = connect(masking=[{"topic": topic, "fields": "item"}] * masked)

    result = agent.call("search_messages", topic=topic, script="return value?.cents === '0'")
    refund, newer = (agent.one("get_message", topic=topic, partition=0, offset=n) for n in (1, 2))

    assert (offsets(result), result["undecodable_messages"]) == ([0], 2)
    assert causes(result)["unknown_fields"] == (1, 0, 2)
    assert masked or "unknown fields (1, 2)" in refund["message"]["decode_error"]
    assert json.loads(newer["message"]["value"])["@unknown_fields"] == ["4", "shop.7"]


def test_an_avro_record_with_more_than_its_schema_is_not_judged(agent, topics, kafka):
    topic = topics.create()
    schema_id = Serializers(kafka.schema_registry).register(topic, record_schema(cents="long"))
    topics.produce(topic, [id_prefix(schema_id) + body for body in (b"\0", b"\0\2a")])

    result = agent.call("search_messages", topic=topic, script="return value.cents === 0")

    assert (offsets(result), causes(result)) == ([0], {"decode_error": (1, 0, 1)})
    assert "left over" in result["undecodable_causes"][0]["explanation"]


def test_a_window_that_is_empty_or_partly_removed_says_so(agent, topics):
    topic = topics.create()
    topics.produce(topic, [PAID, PAID, None])
    truncate(topics, topic, 0, 1)

    for arguments, words in [
        ({"from_offset": 9}, "window is empty"),
        ({"to_timestamp": "-1d"}, "within the time window"),
        ({"from_timestamp": "-1d"}, "may have removed"),
        ({"script": "return value.status"}, "tombstone"),
    ]:
        assert warned(agent.call("search_messages", topic=topic, **arguments), words), arguments


def test_list_topics_gives_a_scripts_error_and_its_mistakes(agent, recent):
    def listed(test):
        return agent.call("list_topics", script=f"return topic === '{recent}' && {test}")

    assert listed("nope")["first_script_error"] == (
        f"topic {recent}: ReferenceError: nope is not defined"
    )
    assert warned(listed("configs['retention.ms'] === -1"), "never be equal")
    assert warned(listed("configs.retention_ms"), "nearest field is configs['retention.ms']")
    assert listed("Date.now() > 1e12")["count"] == 1

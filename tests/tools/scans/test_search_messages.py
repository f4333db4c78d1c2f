import json

import pytest

from tests.support.agent import CallFailed
from tests.support.rows import calls_on

T0 = 1_790_000_000_000
KEEP = {"retention.ms": "-1"}


def order(number):
    status = "failed" if number % 100 == 0 else "paid"
    return {
        "key": f"order-{number}",
        "value": json.dumps({"id": number, "status": status, "shop": f"shop-{number % 3}"}),
        "partition": number % 5,
        "timestamp": T0 + number,
    }


def ids(result):
    return [json.loads(match["value"])["id"] for match in result["matches"]]


@pytest.fixture(scope="module")
def orders(topics):
    topic = topics.create(5, config=KEEP)
    topics.produce(topic, map(order, range(30_000)))
    return topic


@pytest.fixture
def search(agent, orders):
    return lambda **arguments: agent.call("search_messages", **{"topic": orders} | arguments)


def test_finds_one_record_and_proves_there_is_no_other(search, agent):
    result = search(script="return key === 'order-4242'")

    assert ids(result) == [4242]
    assert (result["complete"], result["stopped_reason"]) == (True, "range_exhausted")
    assert result["scanned_messages"] == 30_000
    assert result["scanned_ranges"] == [{"partition": n, "start": 0, "end": 6000} for n in range(5)]
    assert result["matches_by_partition"] == [{"partition": 2, "matches": 1}]
    assert "cursor" not in result
    assert calls_on(agent.endpoint).first().details["scanned_messages"] == 30_000


def test_stops_early_with_the_newest_matches_of_the_whole_topic(search):
    result = search()

    assert ids(result) == list(range(29_999, 29_989, -1))
    assert (result["complete"], result["stopped_reason"]) == (False, "max_matches")
    assert result["match_count"] == 10
    assert result["scanned_messages"] <= 1000


def test_oldest_first_starts_at_the_other_end(search):
    result = search(script="return value.status === 'failed'", direction="oldest_first")

    assert ids(result) == list(range(0, 1000, 100))


def test_an_idle_partitions_old_matches_do_not_displace_newer_ones(agent, topics):
    topic = topics.create(2, config=KEEP)
    idle = [{"value": "hit", "partition": 0, "timestamp": T0 + n} for n in range(20)]
    busy = [
        {"value": "miss" if n else "hit", "partition": 1, "timestamp": T0 + 100 + n}
        for n in range(3000)
    ]
    topics.produce(topic, idle + busy)

    result = agent.call(
        "search_messages", topic=topic, script="return value === 'hit'", max_matches=2
    )

    assert [(m["partition"], m["offset"]) for m in result["matches"]] == [(1, 0), (0, 19)]


def test_the_scan_limit_advances_every_partition_and_says_how_to_go_on(search):
    result = search(script="return false", max_messages_scanned=10_000)

    assert (result["complete"], result["stopped_reason"]) == (False, "max_scanned")
    assert result["scanned_messages"] == 10_000
    assert {(span["start"], span["end"]) for span in result["scanned_ranges"]} == {(4000, 6000)}
    assert "cursor" in result["note"]
    assert "background" in result["note"]


def test_counts_by_cursor_add_up(search):
    arguments = {"script": "return value.status === 'failed'", "count_only": True}
    arguments["max_messages_scanned"] = 10_000
    pages = [search(**arguments)]
    while not pages[-1]["complete"]:
        pages.append(search(**arguments, cursor=pages[-1]["cursor"]))

    assert [page["scanned_messages"] for page in pages] == [10_000] * 3
    assert sum(page["match_count"] for page in pages) == 300
    assert pages[0]["matches"] == []


def test_a_cursor_fits_only_the_search_that_left_it(search):
    cursor = search()["cursor"]

    assert ids(search(cursor=cursor, max_matches=2)) == [29_989, 29_988]
    with pytest.raises(CallFailed, match="another search"):
        search(cursor=cursor, script="return true")
    with pytest.raises(CallFailed, match="damaged"):
        search(cursor=cursor[:-3])


def test_parallelism_changes_nothing(search):
    arguments = {"script": "return value.id % 997 === 0", "max_matches": 20}

    assert search(**arguments, parallelism=1) == search(**arguments, parallelism=8)


def test_group_by_counts_matches_per_label_largest_first(search):
    result = search(script="return value.id < 10", group_by="return value.shop")

    assert result["groups"] == [
        {"label": "shop-0", "count": 4},
        {"label": "shop-1", "count": 3},
        {"label": "shop-2", "count": 3},
    ]
    assert (result["match_count"], result["matches"], result["complete"]) == (10, [], True)


def test_group_by_says_how_much_it_left_out(search):
    result = search(group_by="return value.id % 150")

    assert len(result["groups"]) == 100
    assert (result["other_groups"], result["other_groups_count"]) == (50, 10_000)


def test_a_wide_topics_lists_are_cut_and_say_so(agent, topics):
    topic = topics.create(105)
    topics.produce(topic, [{"value": "x", "partition": n} for n in [*range(105), 104]])

    result = agent.call("search_messages", topic=topic, count_only=True)

    assert (result["match_count"], result["complete"]) == (106, True)
    assert len(result["scanned_ranges"]) == len(result["matches_by_partition"]) == 100
    assert result["matches_by_partition"][0] == {"partition": 104, "matches": 2}
    assert ["only 100 of 105" in warning for warning in result["warnings"]] == [True, True]


def test_offset_time_and_partition_bounds_combine(search):
    result = search(
        partitions=[0],
        from_offset=2,
        to_offset=500,
        from_timestamp="2026-09-21T14:13:20.005Z",
        to_timestamp="2026-09-21T16:13:20.025+02:00",
    )

    assert ids(result) == [20, 15, 10]
    assert result["complete"]
    assert "covers 1 of 5 partitions" in result["warnings"][0]


def test_a_start_time_after_the_last_record_is_an_empty_window(search):
    result = search(from_timestamp="2100-01-01T00:00:00Z")

    assert (result["complete"], result["matches"], result["scanned_ranges"]) == (True, [], [])


def test_a_record_stamped_out_of_order_is_found_past_the_end_cut(agent, topics):
    topic = topics.create(config=KEEP)
    topics.produce(topic, [{"value": "x", "timestamp": T0 + at} for at in (100, 300, 200)])
    window = {
        "topic": topic,
        "from_timestamp": "2026-09-21T14:13:20.050Z",
        "to_timestamp": "2026-09-21T14:13:20.250Z",
    }

    whole = agent.call("search_messages", **window)
    cut_short = agent.call("search_messages", **window, max_messages_scanned=1)

    assert ([match["offset"] for match in whole["matches"]], whole["complete"]) == ([2, 0], True)
    assert (cut_short["complete"], cut_short["window_complete"]) == (False, True)


def test_broker_stamped_records_need_no_reading_past_the_end_cut(agent, topics):
    topic = topics.create(config={"message.timestamp.type": "LogAppendTime"})
    topics.produce(topic, ["x"] * 5)

    result = agent.call("search_messages", topic=topic, to_timestamp="2020-01-01T00:00:00Z")

    assert (result["complete"], result["scanned_messages"]) == (True, 0)


def test_a_script_that_throws_on_some_records_warns(search):
    result = search(script="if (value.id % 2) throw new Error('odd')", to_offset=10)

    assert (result["script_errors"], result["complete"]) == (25, True)
    assert result["first_script_error"] == "partition 0, offset 1: Error: odd"
    assert "25 records" in result["warnings"][0]


def test_a_script_that_always_throws_is_an_error_that_the_audit_log_does_not_quote(search, agent):
    with pytest.raises(CallFailed, match=r"threw on every record.*order-0"):
        search(script="throw key", to_offset=10)

    assert "order-0" not in calls_on(agent.endpoint).first().error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"topic": "no-such-topic"}, "does not exist"),
        ({"partitions": [5]}, "Partition 5"),
        ({"direction": "sideways"}, "direction"),
        ({"parallelism": 17}, "16"),
        ({"from_offset": -1}, "negative"),
        ({"parallelism": -1}, "parallelism"),
        ({"timeout_seconds": 601}, "600"),
        ({"from_timestamp": "yesterday"}, "RFC 3339"),
        ({"script": "return ("}, "syntax error"),
        ({"script": "return (", "from_offset": 10**9}, "syntax error"),
        ({"script": "return (", "background": True}, "syntax error"),
        ({"count_only": True, "output_file": "a.jsonl"}, "cannot be combined"),
        *(({"output_file": name}, "plain file name") for name in ("", " ", "a/b", "a\\b", "a..b")),
        ({"output_file": " .profile"}, "leading dot"),
    ],
)
def test_bad_arguments_name_their_cause(search, arguments, cause):
    with pytest.raises(CallFailed, match=cause):
        search(**arguments)


def test_keys_and_headers_count_towards_the_size_of_the_matches(agent, topics):
    topic, half = topics.create(), "x" * 450_000
    records = [{"key": half, "value": "x", "headers": {"trace": half}}] * 80
    topics.produce(topic, records, **{"compression.type": "zstd"})

    with pytest.raises(CallFailed, match="more than 64 MB"):
        agent.call("search_messages", topic=topic, max_matches=80, max_value_bytes=len(half))


def test_masks_apply_before_the_script(connect, orders):
    masked = connect(masking=[{"topic": orders, "fields": "shop"}])

    result = masked.call(
        "search_messages", topic=orders, script="return value.shop === 'shop-1'", count_only=True
    )

    assert (result["match_count"], result["scanned_messages"]) == (0, 30_000)
    assert "A mask hides value.shop" in result["warnings"][0]


def test_a_client_that_asks_for_progress_gets_it(search):
    reports = []
    slow = "for (let i = 0, x = 0; i < 20000; i++) x += Math.sqrt(i) + key.length; return false"

    search(
        script=slow, max_messages_scanned=10_000, on_progress=lambda *report: reports.append(report)
    )

    assert reports
    assert reports == sorted(reports)
    assert {total for _, total in reports} == {10_000}

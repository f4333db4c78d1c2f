"""Every tool that reads records, on records of 10 MB, in a server whose memory is measured."""

import json
from pathlib import Path

import pytest

from clusters.call_budget import MAX_CONTENT_BYTES
from tests.conftest import DATA_DIR
from tests.support.agent import Agent, CallFailed
from tests.support.rows import add_endpoint, add_token
from tests.support.server import Server

ITEMS = ",".join(f'{{"sku":"A-{n}","q":{n % 50},"p":12.5}}' for n in range(1000))
LARGE = f'{{"items":[{",".join([ITEMS] * 312)}],"customer":{{"city":"Oslo"}}}}'
MOST_MEGABYTES = 1000


def fill(topics, value, count, **settings):
    topic = topics.create()
    packed = {"compression.type": "zstd", "message.max.bytes": 10**9, "batch.size": 10**6}
    topics.produce(topic, [value] * count, **packed | settings)
    return topic


@pytest.fixture(scope="module")
def large(topics):
    assert 9_800_000 < len(LARGE) < 10_000_000
    return fill(topics, LARGE, 45)


@pytest.fixture(scope="module")
def own_server(database):
    with Server(DATA_DIR) as server:
        yield server


@pytest.fixture
def agent(own_server, cluster):
    endpoint = add_endpoint(cluster)
    with Agent.over_http(own_server.url + endpoint.path, add_token(endpoint).secret) as agent:
        yield agent
    status = Path(f"/proc/{own_server.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) >> 10 < MOST_MEGABYTES


def content_bytes(messages):
    return sum(len(json.dumps(message["value"])) for message in messages)


def test_one_value_of_the_largest_size_comes_whole(agent, large):
    result = agent.one("get_message", topic=large, partition=0, offset=3, max_value_bytes=10**7)
    assert result["message"]["value"] == LARGE
    assert "warnings" not in result


def test_neighbours_share_what_the_messages_leave_of_the_call_s_budget(agent, topics):
    value = "x" * 800_000
    at = {"topic": fill(topics, value, 40), "partition": 0, "context": 10, "max_value_bytes": 10**7}
    answer = agent.call("get_message", items=[at | {"offset": n} for n in range(10, 30)])

    results = [entry["result"] for entry in answer["results"]]
    assert all(result["message"]["value"] == value for result in results)
    neighbours = [message for result in results for message in result["before"] + result["after"]]
    assert 20 * len(value) + content_bytes(neighbours) < MAX_CONTENT_BYTES + 50_000
    assert all(message["truncated"] == (message["value"] != value) for message in neighbours)
    for result in results:
        warnings = " ".join(result["warnings"])
        assert ("left out" in warnings) == (len(result["before"] + result["after"]) < 20)
        assert "16 MiB" in warnings or "256 MiB" in warnings


def test_a_batch_that_expands_to_hundreds_of_megabytes_counts_at_that_size(agent, topics):
    topic = fill(topics, "x" * 9_900_000, 15, **{"batch.size": 10**9, "linger.ms": 60_000})
    items = [{"topic": topic, "partition": 0, "offset": n} for n in range(15)]
    answer = agent.call("get_message", items=items)

    assert (answer["succeeded"], answer["failed"]) == (2, 13)
    assert all("256 MiB" in entry["error"] for entry in answer["results"] if "error" in entry)


def test_a_default_sample_takes_the_newest_that_fit_and_says_so(agent, large):
    result = agent.one("sample_messages", topic=large)

    assert [message["offset"] for message in result["messages"]] == [40, 41, 42, 43, 44]
    paths = [field["path"] for field in result["json_fields"]]
    assert paths == ["customer.city", "items[*].p", "items[*].q", "items[*].sku"]
    fewer, not_across, lower_bounds = result["warnings"]
    assert "5 of the 20" in fewer
    assert "did not look across the whole log" in not_across
    assert "lower bounds" in lower_bounds


def test_a_topic_of_large_records_is_described_exactly(agent, large):
    result = agent.one("describe_topic", topic=large)

    assert result["oldest_timestamp"] <= result["newest_timestamp"]
    assert "warnings" not in result


def test_a_script_reads_every_large_record(agent, large):
    script = "return value.items.some(i => i.q > 100)"
    result = agent.call("search_messages", topic=large, script=script, timeout_seconds=120)

    assert (result["complete"], result["scanned_messages"], result["match_count"]) == (True, 45, 0)


def test_listed_matches_are_cut_to_the_call_s_budget(agent, large):
    limits = {"to_offset": 3, "max_value_bytes": 10**7, "timeout_seconds": 120}
    result = agent.call("search_messages", topic=large, **limits)

    assert [message["truncated"] for message in result["matches"]] == [False, True, True]
    assert content_bytes(result["matches"]) < MAX_CONTENT_BYTES + 1000
    assert any("16 MiB" in warning for warning in result["warnings"])


def test_confirmed_copies_share_the_call_s_budget(agent, topics):
    source, destination = fill(topics, "\x01" * 900_000, 8), topics.create()
    copy = {"source_topic": source, "source_partition": 0, "destination_topic": destination}
    items = [copy | {"source_offset": n, "max_value_bytes": 10**7} for n in range(8)]
    answer = agent.call("copy_message", items=items, confirm=True)

    assert answer["applied"] == 8
    echoed = [entry["result"]["message"] for entry in answer["results"]]
    assert content_bytes(echoed) < MAX_CONTENT_BYTES


def test_a_scan_process_has_the_stated_memory_and_no_more(agent, topics):
    topic = fill(topics, "small", 1)

    def hold(megabytes):
        script = f"return new Uint8Array({megabytes} * 2 ** 20).fill(1).length > 0"
        return agent.call("search_messages", topic=topic, script=script, timeout_seconds=120)

    with pytest.raises(CallFailed, match=r"more than 1024 MB|RangeError"):
        hold(1024)
    assert hold(700)["match_count"] == 1

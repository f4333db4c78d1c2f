"""Each fault ends in a true answer or a clear error, and other callers are served meanwhile."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support.agent import Agent, CallFailed
from tests.support.processes import all_gone, scan_processes
from tests.support.rows import add_cluster, unique
from tests.support.server import environment
from tests.support.topics import Topics
from tests.support.waiting import wait_until

ENDLESS = "while (true) {}"
SLOW = "let x = 0; for (let i = 0; i < 8000; i++) x += Math.sqrt(i + offset); return x > 0"
COUNT_ALL = {"count_only": True, "max_messages_scanned": 10**9, "timeout_seconds": 120}


@pytest.fixture
def in_background():
    with ThreadPoolExecutor() as threads:
        yield lambda agent, **arguments: threads.submit(agent.call, "search_messages", **arguments)


def busy_processes(server):
    """Those that have used a further half second of CPU, which only an endless script does."""
    began = {process: process.cpu_times().user for process in scan_processes(server.process.pid)}

    def busy():
        with suppress(psutil.NoSuchProcess):
            found = scan_processes(server.process.pid)
            return [p for p in found if p.cpu_times().user > began.get(p, 1) + 0.5]

    return busy


def test_an_endless_script_times_out_with_the_matches_so_far(agent, numbers):
    script = f"if (offset === 2) {ENDLESS}; return true"
    arguments = {"topic": numbers, "partitions": [0], "direction": "oldest_first"}
    agent.call("search_messages", **arguments)

    result = agent.call("search_messages", **arguments, script=script, timeout_seconds=3)

    assert (result["stopped_reason"], result["complete"]) == ("timeout", False)
    assert [match["offset"] for match in result["matches"]] == [0, 1]
    assert result["scanned_ranges"] == [{"partition": 0, "start": 0, "end": 2}]
    assert result["script_errors"] == 1


def test_an_endless_script_holds_up_nobody_and_ends_with_its_call(connect, server, numbers):
    hog, other, busy = connect(), connect(), busy_processes(server)
    arguments = {"topic": numbers, "script": ENDLESS, "timeout_seconds": 600}
    call = hog.portal.start_task_soon(partial(hog.client.call_tool, "search_messages", arguments))
    spinning = wait_until(busy)

    assert other.call("search_messages", topic=numbers, **COUNT_ALL)["match_count"] == 60_000
    assert [process.nice() > os.nice(0) for process in spinning] == [True]
    call.cancel()
    wait_until(lambda: all_gone(spinning))


@pytest.mark.parametrize(
    "bomb",
    [
        "new Array(1e9).fill(1)",
        "'x'.repeat(5e8).split('')",
        "const all = []; while (true) all.push(new Uint8Array(1e8))",
    ],
)
def test_a_memory_bomb_ends_in_a_clear_error(connect, numbers, in_background, bomb):
    one_record = {"topic": numbers, "partitions": [0], "to_offset": 1, "timeout_seconds": 120}
    other = connect()

    call = in_background(connect(), script=f"{bomb}; return true", **one_record)

    assert other.call("search_messages", **one_record)["match_count"] == 1
    with pytest.raises(CallFailed, match=r"more than 1024 MB of memory|threw on every.*RangeError"):
        call.result()
    assert other.call("search_messages", **one_record)["match_count"] == 1


def test_a_killed_scan_process_costs_no_record_and_repeats_none(agent, server, numbers):
    killed = []

    def kill_once(done, _total):
        if done and not killed:
            killed.extend(scan_processes(server.process.pid))
            for process in killed:
                process.kill()

    limits = {"max_messages_scanned": 10**6, "timeout_seconds": 120, "parallelism": 2}
    result = agent.call(
        "search_messages", kill_once, topic=numbers, script=SLOW, output_file=unique("x"), **limits
    )

    assert killed
    lines = Path(result["output_file"]).read_text().splitlines()
    assert (result["complete"], len(lines), len(set(lines))) == (True, 60_000, 60_000)


@pytest.mark.parametrize("fault", ["freeze_broker", "kill_broker"])
def test_a_broker_lost_during_a_scan_gives_a_timeout_whose_cursor_loses_nothing(
    connect, three_brokers, fault
):
    topics = Topics(three_brokers.brokers)
    topic = topics.create(3)
    topics.produce(topic, ({"value": "x", "partition": n % 3} for n in range(90_000)))
    agent, struck = connect(add_cluster(three_brokers.brokers)), []
    leader = topics.admin.list_topics(topic).topics[topic].partitions[2].leader
    arguments = COUNT_ALL | {"topic": topic, "parallelism": 1}
    # Starting a scan process would use up the time.
    agent.call("search_messages", **arguments, to_offset=1)
    # It lingers over partition 0, which is read first, so that the fault comes before partition 2.
    arguments["script"] = f"if (partition === 0) {{ {SLOW} }} return true"

    def strike(*_):
        struck.append(struck or getattr(three_brokers, fault)(leader))

    first = agent.call("search_messages", strike, **arguments | {"timeout_seconds": 6})
    three_brokers.restore()

    def the_rest():
        with suppress(CallFailed):
            return agent.call("search_messages", **arguments, cursor=first["cursor"])

    rest = wait_until(the_rest)
    assert (first["stopped_reason"], first["complete"], rest["complete"]) == (
        "timeout",
        False,
        True,
    )
    assert first["match_count"] + rest["match_count"] == 90_000
    # Which cause it gives depends on whether the controller has fenced the broker yet.
    causes = ("cannot serve partition 2", f"Partition 2 of topic '{topic}' is offline")
    assert fault == "freeze_broker" or any(cause in first["warnings"][-1] for cause in causes)


def test_a_search_needs_read_on_its_topic_and_nothing_else(secured, tmp_path):
    setup = Topics(secured.brokers)
    open_topic, closed_topic, user = setup.create(), setup.create(), secured.new_user()
    for topic in (open_topic, closed_topic):
        setup.produce(topic, ["x"])
    secured.allow(user, "READ", "TOPIC", open_topic)
    secured.allow(user, "DESCRIBE", "TOPIC", closed_topic)
    config = tmp_path / "kafka-mcp.json"
    config.write_text(json.dumps({"clusters": {"main": secured.cluster_config(user)}}))

    with Agent.over_stdio(environment(tmp_path, CONFIG_FILE=config)) as agent:
        result = agent.call(
            "search_messages", topic=open_topic, to_timestamp="2200-01-01T00:00:00Z"
        )
        with pytest.raises(CallFailed, match=f"lacks READ on topic '{closed_topic}'"):
            agent.call("search_messages", topic=closed_topic)

    assert (result["match_count"], result["complete"], "warnings" in result) == (1, True, False)

"""A job beside the same scan in the foreground, and a full export beside `kcat -J | jq -c`."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, Measured, Table, ratio
from benchmarks.scans.cases import FAILED_ORDER
from benchmarks.scans.data import ORDERS_JSON, fill

RECORDS = 10_000_000
UNLIMITED = {"max_messages_scanned": 10**12, "timeout_seconds": 600}


def run(bench: Bench) -> None:
    table = Table(
        "Jobs and exports", "Case", "Records", "Time", "CPU", "Memory", "Rate ÷ baseline's"
    )

    def compare(count: int, runs: dict[str, Measured]) -> None:
        baseline = next(iter(runs.values()))
        for case, run in runs.items():
            rate = ratio(baseline.seconds, run.seconds)
            table.row(case, f"{count:,}", run.time, run.cpu, run.memory, rate)

    for count in (bench.scaled(RECORDS // 10), bench.scaled(RECORDS)):
        with bench.topic(24, **{"retention.ms": "-1"}) as topic:
            fill(bench, topic, ORDERS_JSON, count)
            if bench.wants("count"):
                compare(count, _counts(bench, topic, count))
            if bench.wants("export") and count < bench.scaled(RECORDS):
                compare(count, _exports(bench, topic, count))


def _counts(bench: Bench, topic: str, count: int) -> dict[str, Measured]:
    arguments = {"topic": topic, "script": FAILED_ORDER, "count_only": True}
    call = bench.time_call("search_messages", **arguments, **UNLIMITED)
    job = bench.time(partial(_job, bench, **arguments))
    assert job.result["match_count"] == call.result["match_count"] > 0
    assert job.result["scanned_messages"] == call.result["scanned_messages"] == count
    return {"count, in the foreground (baseline)": call, "count, as a job": job}


def _exports(bench: Bench, topic: str, count: int) -> dict[str, Measured]:
    file = bench.data_dir / "kcat.jsonl"
    kcat = shlex.join(["kcat", "-C", "-J", "-e", "-q", "-b", bench.kafka.brokers, "-t", topic])
    # By default librdkafka pauses for a second whenever its queue is full.
    eager = "-X fetch.wait.max.ms=10 -X queued.min.messages=1000000"
    pipeline = f"{kcat} {eager} | jq -c . > {shlex.quote(str(file))}"
    runs = {"export, kcat -J | jq -c (baseline)": bench.time_command(["sh", "-c", pipeline], 1)}
    assert _count_and_delete(file) == count

    arguments = {"topic": topic, "output_file": "all.jsonl"}
    runs["export, in the foreground"] = bench.time_call("search_messages", **arguments, **UNLIMITED)
    runs["export, as a job"] = bench.time(partial(_job, bench, **arguments))
    assert {_count_and_delete(file) for file in bench.data_dir.glob("exports/all*")} == {count}
    return runs


def _job(bench: Bench, **arguments: Any) -> Any:
    status = bench.agent.call("search_messages", **arguments, background=True)["job"]
    while status["state"] in ("queued", "running"):
        status = bench.agent.call("get_job", id=status["id"], wait_seconds=100)
    return status["result"]


def _count_and_delete(file: Path) -> int:
    with file.open("rb") as lines:
        count = sum(1 for _ in lines)
    file.unlink()
    return count

"""The other ways to search a topic. Each gives a `Measured` whose result is the match count."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.harness import Bench, Measured
from benchmarks.scans.data import SCHEMAS, Dataset

CORES = os.cpu_count() or 1


def check_installed() -> None:
    if missing := [name for name in ("go", "kcat", "jq") if not shutil.which(name)]:
        sys.exit(f"The scan benchmark needs {', '.join(missing)} on the PATH.")


@cache
def _baseline(folder: Path) -> Path:
    source = Path(__file__).with_name("baseline")
    subprocess.run(["go", "build", "-o", folder / "baseline", "."], cwd=source, check=True)
    return folder / "baseline"


def go(
    bench: Bench, topic: str, dataset: Dataset, script: str, loops: int = 1, newest: int = 0
) -> Measured:
    """By the program's own clock, which starts once it is connected."""
    schema = SCHEMAS / dataset.schema
    if dataset.format == "protobuf":
        schema = bench.data_dir / "descriptors"
        schema.write_bytes(dataset.descriptor_set().SerializeToString())
    flags = {
        "brokers": bench.kafka.brokers,
        "topic": topic,
        "format": dataset.format,
        "schema": schema,
        "script": script,
        "loops": loops,
        "newest": newest,
    }
    command = [str(_baseline(bench.data_dir)), *(f"-{k}={v}" for k, v in flags.items())]
    run = bench.time_command(command, repeat=0 if newest else 1)
    report = json.loads(run.result)
    return replace(run, result=report["matched"], seconds=report["seconds"])


def kcat_and_jq(bench: Bench, topic: str, test: str) -> Measured:
    # By default librdkafka pauses for a second whenever its queue is full.
    consume = ["kcat", "-C", "-e", "-q", "-X", "fetch.wait.max.ms=10"]
    consume += ["-X", "queued.min.messages=1000000", "-b", bench.kafka.brokers, "-t", topic]
    count = ["jq", "-n", f"reduce (inputs | select({test})) as $_ (0; . + 1)"]
    run = bench.time_command(["sh", "-c", f"{shlex.join(consume)} | {shlex.join(count)}"], repeat=1)
    return replace(run, result=int(run.result))

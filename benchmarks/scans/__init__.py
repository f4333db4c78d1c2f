"""Full scans through MCP, beside Go and `kcat | jq` on the same broker."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from statistics import mean
from typing import Any

from benchmarks.harness import Bench, Measured, Table, ratio
from benchmarks.scans import cases, data, peers
from benchmarks.scans.cases import MAIN, Search, Topic

MASK = {"topic": "*", "fields": "customer.email"}


def run(bench: Bench) -> None:
    peers.check_installed()
    with ExitStack() as topics:
        named = {"growth": _growth, "newest": _newest, "masked": _masked}
        extras = [extra for name, extra in named.items() if bench.wants(name)]
        needs_main = extras or wanted_searches(bench, MAIN)
        main = topics.enter_context(_filled(bench, MAIN)) if needs_main else ""
        for extra in extras:
            extra(bench, main)
        _full_scans(bench, main)


def wanted_searches(bench: Bench, topic: Topic) -> list[Search]:
    return [search for search in topic.searches if bench.wants(f"{topic.name}: {search.name}")]


@contextmanager
def filled_topic(bench: Bench, topic: Topic) -> Iterator[str]:
    with bench.topic(topic.partitions, prefix=topic.dataset.format) as name:
        records = bench.scaled(topic.records)
        data.fill(bench, name, topic.dataset, records, topic.compression, topic.batch)
        yield name


@contextmanager
def _filled(bench: Bench, topic: Topic) -> Iterator[str]:
    with filled_topic(bench, topic) as name:
        if topic.dataset.format == "msgpack":
            bench.cluster.topic_formats.create(topic=name, format="msgpack")
        # A server that has been in use has its scan processes running and the schema cached.
        count_matches(bench.agent, name, topic.searches[0].script)
        yield name


def count_matches(agent: Any, topic: str, script: str, **window: int) -> dict[str, Any]:
    found: dict[str, Any] = agent.call(
        "search_messages",
        topic=topic,
        script=script,
        count_only=True,
        max_messages_scanned=100_000_000,
        timeout_seconds=120,
        **window,
    )
    assert found["complete"] and not found.keys() & {"script_errors", "undecodable_messages"}, found
    return found


def _ours(bench: Bench, topic: str, script: str, agent: Any = None, **window: int) -> Measured:
    return bench.time(lambda: count_matches(agent or bench.agent, topic, script, **window))


def _rate(records: int, run: Measured) -> str:
    return f"{round(records / run.seconds, -2):,.0f}"


def _full_scans(bench: Bench, main: str) -> None:
    table = Table(
        "Full scans",
        *("Topic: what the script reads", "Records", "Value", "Ours, records/s"),
        *("Goal", "÷ Go, one loop", "÷ Go, loop per core", "÷ kcat and jq"),
    )
    costs = []
    for topic in cases.TOPICS:
        if searches := wanted_searches(bench, topic):
            with nullcontext(main) if topic is MAIN else _filled(bench, topic) as name:
                costs += [_compare(bench, table, name, topic, search) for search in searches]
    table = Table(
        "Wall time, CPU time and peak memory",
        *("Topic: what the script reads", "Matches"),
        *("Ours", "Go, one loop", "Go, loop per core", "kcat and jq"),
    )
    for row in costs:
        table.row(*row)


def _compare(bench: Bench, table: Table, name: str, topic: Topic, search: Search) -> list[str]:
    records = bench.scaled(topic.records)
    ours = bench.time(lambda: count_matches(bench.agent, name, search.script), repeat=1)
    others = [
        peers.go(bench, name, topic.dataset, search.script),
        peers.go(bench, name, topic.dataset, search.script, loops=peers.CORES),
        peers.kcat_and_jq(bench, name, search.jq) if search.jq else None,
    ]
    matches = ours.result["match_count"]
    assert ours.result["scanned_messages"] == records, ours.result
    assert all(other.result == matches for other in others if other), (matches, others)

    label = f"{topic.name}: {search.name}"
    size = mean(len(value) for value, _, _ in data.distinct_records(bench, topic.dataset))
    ratios = [ratio(other.seconds, ours.seconds) if other else "" for other in others]
    missed = others[0] and others[0].seconds / ours.seconds < search.goal
    goal = f"{search.goal}, missed" if missed else search.goal
    table.row(label, f"{records:,}", f"{size:,.0f} B", _rate(records, ours), goal, *ratios)
    costs = [f"{run.time}, {run.cpu}, {run.memory}" if run else "" for run in (ours, *others)]
    return [label, f"{matches:,}", *costs]


def _growth(bench: Bench, topic: str) -> None:
    table = Table("Ten times the records", "Records", "Wall time", "CPU time", "Peak memory")
    tenth = max(1, bench.scaled(MAIN.records) // MAIN.partitions // 10)
    few, many = runs = [
        _ours(bench, topic, cases.FAILED_ORDER, to_offset=end) for end in (tenth, tenth * 10)
    ]
    for run in runs:
        table.row(f"{run.result['scanned_messages']:,}", run.time, run.cpu, run.memory)
    cpu = ratio(many.cpu_seconds, max(few.cpu_seconds, 0.01))
    table.row(
        "Ratio", ratio(many.seconds, few.seconds), cpu, ratio(many.peak_bytes, few.peak_bytes)
    )


def _newest(bench: Bench, topic: str) -> None:
    table = Table("Newest first, to 10 matches", "Matches", "Ours", "Go, one loop", "÷ Go")
    for name, script in (
        ("1 record in 160", cases.FAILED_ORDER),
        ("1 record in 8,000", f"{cases.FAILED_ORDER} && value.warehouse === 'warehouse-7'"),
    ):
        ours = bench.time_call(
            "search_messages", topic=topic, script=script, max_messages_scanned=1_000_000
        )
        theirs = peers.go(bench, topic, MAIN.dataset, script, newest=10)
        assert ours.result["match_count"] == min(10, theirs.result), (ours, theirs)
        table.row(name, ours.time, theirs.time, ratio(theirs.seconds, ours.seconds))


def _masked(bench: Bench, topic: str) -> None:
    table = Table("With customer.email masked", "The script reads", "Records/s", "÷ unmasked")
    masked = bench.connect(masking=[MASK])
    quarter = max(1, bench.scaled(MAIN.records) // MAIN.partitions // 4)
    for name, script in (("two other fields", cases.FAILED_ORDER), ("the whole", cases.AS_TEXT)):
        plain, hidden = (
            _ours(bench, topic, script, by, to_offset=quarter) for by in (None, masked)
        )
        assert plain.result["match_count"] == hidden.result["match_count"]
        rate = _rate(hidden.result["scanned_messages"], hidden)
        table.row(name, rate, ratio(plain.seconds, hidden.seconds))

"""The hot loop: reads one portion of a round and judges it. This runs in a scan process."""

import time
from collections.abc import Callable

from clusters.kafka.scanning import RangeReader
from tools.scans.engine.findings import Findings
from tools.scans.engine.judging import Judge
from tools.scans.engine.offsets import Offsets, Span
from tools.scans.engine.planner import Slice
from tools.scans.engine.query import Block, Query, Report

BATCH = 2500
FETCH_WAIT = 0.05
# A portion that turns out slow hands back the rest, so that others get their turn.
TURN_SECONDS = 2.0
SILENCE_SECONDS = 15.0
# Lets an ordinary script finish its batch, so that only a slow one counts as interrupted.
SCRIPT_GRACE_SECONDS = 0.3

_judges: list[Judge] = []


def read_portion(
    query: Query, slices: list[Slice], deadline: float, send: Callable[[Block], None]
) -> Report:
    judge, began, cpu_began = _judge_for(query), time.monotonic(), time.process_time()
    ranges = {span.partition: range(span.start, span.end) for span, _ in slices}
    allowed = {span.partition: most for span, most in slices if most is not None}
    found = {partition: Findings() for partition in ranges}
    crowded, stopped_at = set(), None
    until = min(deadline, began + SILENCE_SECONDS)

    with RangeReader(query.connection, query.topic, ranges, committed=query.committed) as reader:
        while not reader.done and stopped_at is None and time.monotonic() < until:
            if not (batch := reader.read(BATCH, FETCH_WAIT)):
                continue
            until = min(until, began + TURN_SECONDS)
            partition = batch[0].partition() or 0
            if (
                partition in allowed
                and found[partition].scanned_count + len(batch) > allowed[partition]
            ):
                reader.abandon(partition)
                crowded.add(partition)
                continue
            latest, stopped_at = judge.judge(batch, deadline + SCRIPT_GRACE_SECONDS, send)
            found[partition].add(latest, query.goal)
            if stopped_at is not None:
                reader.positions[partition] = stopped_at
                _judges.pop().close()

    total = Findings(crowded=crowded)
    for partition in found.keys() - crowded:
        total.add(found[partition], query.goal)
    covered = Offsets.of(
        Span(p, ranges[p].start, reader.positions[p]) for p in found.keys() - crowded
    )
    gone = Offsets.of(
        Span(p, r.start, r.stop) for p, spans in reader.removed.items() for r in spans
    )
    total.read, total.removed = covered - gone, covered & gone
    # Waiting counts for less than working, or a busy machine would get many wasteful small portions.
    seconds = max(time.process_time() - cpu_began, (time.monotonic() - began) / 3)
    return Report(total, seconds, interrupted=stopped_at is not None)


def _judge_for(query: Query) -> Judge:
    if _judges and _judges[0].query.call != query.call:
        _judges.pop().close()
    if not _judges:
        _judges.append(Judge(query))
    return _judges[0]

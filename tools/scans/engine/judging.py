"""Turns a batch of raw records into findings. This runs in a scan process."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from clusters.codecs.decoder import decoder_for
from clusters.kafka.reading import transaction_states
from clusters.kafka.records import record_of
from tools.messages.rendering import cut, rendered_fields
from tools.scans.engine import export_lines
from tools.scans.engine.findings import Findings, Match, Stamp
from tools.scans.engine.offsets import Offsets, Span
from tools.scans.engine.query import Block, Query
from tools.scans.predicates import Predicate, Verdict

MAX_LABEL_BYTES = 200

# The Kafka client's own record type. Wrapping each one would cost more than judging it.
Message = Any
# Records that follow each other in one partition.
Run = list[Message]


class Judge:
    """Work is per batch and per match. Only a time window adds a step for every record."""

    def __init__(self, query: Query) -> None:
        self.query = query
        # Whether a deadline has found the script at work on a record.
        self.interrupted = False
        self._decoder = decoder_for(query.decoding, query.masking, query.topic)
        self._predicate = Predicate(query.scripts, self._decoder)

    def close(self) -> None:
        self._predicate.close()

    def judge(
        self, runs: list[Run], deadline: float, send: Callable[[Block], None]
    ) -> Iterator[tuple[int, Findings, int | None]]:
        """Each run's partition, its findings, and the offset at which the deadline cut it short."""
        runs = sorted(runs, key=lambda run: run[0].partition())
        timely = list(map(self._timely, runs))
        # Entering V8 costs as much as judging hundreds of records, so all runs go in together.
        whole = self._evaluate(list(chain.from_iterable(timely)), deadline)
        self.interrupted, start = whole.interrupted, 0
        for run, judged in zip(runs, timely, strict=True):
            verdict = _part(whole, start, len(judged))
            start += len(judged)
            unjudged = judged[verdict.evaluated : verdict.evaluated + 1]
            read = run[: run.index(unjudged[0])] if unjudged else run
            found = self._sum_up(read, judged, verdict, send) if read else Findings()
            yield run[0].partition(), found, unjudged[0].offset() if unjudged else None

    def _evaluate(self, messages: list[Message], deadline: float) -> Verdict:
        if self.query.export and not self.query.scripts.script.strip():
            # Everything matches, and the export will learn what cannot be decoded.
            return Verdict(evaluated=len(messages), matches=list(range(len(messages))))
        return self._predicate.evaluate(messages, deadline)

    def _timely(self, run: Run) -> Run:
        times = self.query.times
        return run if times is None else [m for m in run if m.timestamp()[1] in times]

    def _sum_up(
        self,
        batch: Run,
        timely: Run,
        verdict: Verdict,
        send: Callable[[Block], None],
    ) -> Findings:
        goal, partition = self.query.goal, batch[0].partition()
        found = Findings(
            scanned={partition: len(batch)},
            reached={partition: _stamp(batch[0 if goal.newest_first else -1])},
            judged=verdict.evaluated,
            undecodable=len(verdict.undecodable) + len(verdict.unavailable),
            script_errors=len(verdict.errors),
        )
        if verdict.errors and verdict.first_error:
            found.first_error = (partition, timely[verdict.errors[0]].offset(), verdict.first_error)

        matches = [timely[index] for index in verdict.matches] if goal.keep else []
        block = self._export(matches, found) if matches and self.query.export else None
        if verdict.unavailable or (matches and self.query.export and not block):
            found.unsure = _around(batch)
            # A cursor reads this batch again, and cannot leave out what was counted or exported.
            if not goal.stop_when_full:
                return found
        if block:
            send(block)
        if verdict.matches:
            found.matched = {partition: len(verdict.matches)}
            for label, count in Counter(verdict.labels).items():
                short = cut(label, MAX_LABEL_BYTES)
                found.labels[short] = found.labels.get(short, 0) + count
        if matches:
            self._keep_best(matches, found)
        return found

    def _keep_best(self, matches: list[Message], found: Findings) -> None:
        goal = self.query.goal
        sign = -1 if goal.newest_first else 1
        # Within a partition this is `goal.rank`: ties keep the order in which they are given.
        ranked = matches[::sign]
        best = heapq.nsmallest(goal.keep, ranked, key=lambda m: sign * m.timestamp()[1])
        found.kept = [Match(_stamp(message), self._render(message)) for message in best]
        if len(matches) > len(best):
            chosen = set(map(id, best))
            found.passed_over = _around([m for m in matches if id(m) not in chosen])

    def _render(self, message: Message) -> dict[str, Any]:
        decoded = self._decoder.decode(record_of(message))
        return rendered_fields(decoded, self.query.max_value_bytes)

    def _export(self, matches: list[Message], found: Findings) -> Block | None:
        """None if a match, which the script had no need to decode, lacks the registry."""
        query = self.query
        assert query.export
        records = list(map(record_of, matches[:: -1 if query.goal.newest_first else 1]))
        states = (
            {} if query.committed else transaction_states(query.connection, query.topic, records)
        )
        lines, undecodable = [], 0
        for record in records:
            decoded = self._decoder.decode(record)
            if decoded.key.error or decoded.value.error:
                undecodable += 1
                found.undecodable = max(found.undecodable, undecodable)
                if decoded.key.registry_unreachable or decoded.value.registry_unreachable:
                    return None
            lines.append(line := rendered_fields(decoded, None, states.get(record[:2])))
            if not self._decoder.masked:
                export_lines.add_stored_bytes(line, record)
        data = export_lines.encode(query.export, lines)
        return Block(matches[0].partition(), matches[0].offset(), data)


def _part(whole: Verdict, start: int, size: int) -> Verdict:
    """The verdict on `size` of the records, from index `start`."""
    if start == 0 and size >= whole.evaluated:
        return whole

    def within(indexes: list[int]) -> slice:
        return slice(bisect_left(indexes, start), bisect_left(indexes, start + size))

    def shifted(indexes: list[int]) -> list[int]:
        return [index - start for index in indexes[within(indexes)]]

    errors = shifted(whole.errors)
    return Verdict(
        evaluated=max(0, min(size, whole.evaluated - start)),
        matches=shifted(whole.matches),
        labels=whole.labels[within(whole.matches)],
        errors=errors,
        first_error=whole.first_error if errors and whole.errors[0] >= start else "",
        undecodable=shifted(whole.undecodable),
        unavailable=shifted(whole.unavailable),
    )


def _stamp(message: Message) -> Stamp:
    return Stamp(message.timestamp()[1], message.partition(), message.offset())


def _around(messages: list[Message]) -> Offsets:
    first, last = messages[0], messages[-1]
    return Offsets((Span(first.partition(), first.offset(), last.offset() + 1),))

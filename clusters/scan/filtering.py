"""Turns a batch of raw records into findings. This runs in a scan process."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from clusters.codecs.decoder import decoder_for
from clusters.codecs.projection.batch import Batch
from clusters.codecs.rendering import cut_bytes, rendered_fields
from clusters.kafka.records import ParsedRecord, Record, RecordRun
from clusters.scan import export_lines
from clusters.scan.findings import Findings, Match, Stamp, Unjudged
from clusters.scan.offsets import Offsets, Span
from clusters.scan.query import Block, Query
from clusters.scripting import Evaluation, Predicate
from clusters.scripting.causes import NO_REGISTRY, NO_TIME, REAL_TIMES, Cause, decoding_cause

MAX_LABEL_BYTES = 200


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
        self, runs: list[RecordRun], deadline: float, send: Callable[[Block], None]
    ) -> Iterator[tuple[int, Findings, int | None]]:
        """Each run's partition, its findings, and the offset at which the deadline cut it short."""
        runs = sorted(runs, key=lambda run: run.partition)
        timely = list(map(self._timely, runs))
        # Entering V8 costs as much as judging hundreds of records, so all runs go in together.
        whole = self._evaluate(Batch.of(timely), deadline)
        self.interrupted, start = whole.interrupted, 0
        for run, judged in zip(runs, timely, strict=True):
            verdict = _part(whole, start, len(judged.records))
            start += len(judged.records)
            unjudged = judged.records[verdict.evaluated : verdict.evaluated + 1]
            read = run.records[: run.records.index(unjudged[0])] if unjudged else run.records
            found = self._sum_up(read, judged, verdict, send) if read else Findings()
            yield run.partition, found, unjudged[0].offset if unjudged else None

    def _evaluate(self, batch: Batch, deadline: float) -> Evaluation:
        if self.query.export and not self.query.scripts.script.strip():
            # Everything matches, and the export will learn what cannot be decoded.
            return Evaluation(evaluated=len(batch), matches=list(range(len(batch))))
        return self._predicate.evaluate(batch, deadline)

    def _timely(self, run: RecordRun) -> RecordRun:
        if (times := self.query.times) is None:
            return run
        return run._replace(records=[each for each in run.records if each.timestamp in times])

    def _sum_up(
        self,
        read: list[ParsedRecord],
        timely: RecordRun,
        verdict: Evaluation,
        send: Callable[[Block], None],
    ) -> Findings:
        goal, partition, judged = self.query.goal, timely.partition, timely.records
        found = Findings(
            scanned={partition: len(read)},
            reached={partition: _stamp(partition, read[0 if goal.newest_first else -1])},
            judged=verdict.evaluated,
            script_errors=len(verdict.errors),
            kinds=verdict.kinds,
            nearest=verdict.nearest,
        )
        if verdict.errors and verdict.first_error:
            found.first_error = (partition, judged[verdict.errors[0]].offset, verdict.first_error)

        causes = self._causes(read, judged, verdict)
        kept = [judged[index] for index in verdict.matches] if goal.keep else []
        matches = timely._replace(records=kept)
        block = self._export(matches, causes) if kept and self.query.export else None
        _count_causes(found, partition, causes)
        if NO_REGISTRY.name in found.causes:
            found.unsure = _around(partition, read)
            # A cursor reads this batch again, and cannot leave out what was counted or exported.
            if not goal.stop_when_full:
                return found
        if block:
            send(block)
        if verdict.matches:
            self._count_matches(timely, verdict, found)
        if kept:
            self._keep_first(matches, found)
        return found

    def _causes(
        self, read: list[ParsedRecord], judged: list[ParsedRecord], verdict: Evaluation
    ) -> dict[int, Cause]:
        """By offset, why records were not really judged."""
        undecodable = (judged[index].offset for index in verdict.undecodable)
        causes = dict(zip(undecodable, verdict.causes, strict=True))
        causes |= {judged[index].offset: NO_REGISTRY for index in verdict.unavailable}
        if len(judged) < len(read):
            untimed = (each.offset for each in read if each.timestamp not in REAL_TIMES)
            causes = dict.fromkeys(untimed, NO_TIME) | causes
        return causes

    def _count_matches(self, run: RecordRun, verdict: Evaluation, found: Findings) -> None:
        if run.transaction:
            found.in_transactions = {run.transaction: len(verdict.matches)}
        if run.transaction == "aborted" and self.query.skips_aborted:
            return
        found.matched = {run.partition: len(verdict.matches)}
        for label, count in Counter(verdict.labels).items():
            short = cut_bytes(label, MAX_LABEL_BYTES)
            found.labels[short] = found.labels.get(short, 0) + count

    def _keep_first(self, matches: RecordRun, found: Findings) -> None:
        (partition, records, *_), keep = matches, self.query.goal.keep
        if self.query.goal.newest_first:
            first, rest = records[-keep:], records[:-keep]
        else:
            first, rest = records[:keep], records[keep:]
        found.kept = [
            Match(_stamp(partition, each), self._render(matches.record(each))) for each in first
        ]
        if rest:
            found.passed_over = _around(partition, rest)

    def _render(self, record: Record) -> dict[str, Any]:
        return rendered_fields(self._decoder.decode(record), self.query.max_value_bytes)

    def _export(self, matches: RecordRun, causes: dict[int, Cause]) -> Block | None:
        """None if a match, which the script had no need to decode, lacks the registry."""
        query = self.query
        assert query.export
        lines = []
        for record in map(matches.record, matches.records[:: -1 if query.goal.newest_first else 1]):
            decoded = self._decoder.decode(record)
            for variable, part in (("key", decoded.key), ("value", decoded.value)):
                if cause := decoding_cause(variable, part):
                    causes[record.offset] = cause
                    if cause == NO_REGISTRY:
                        return None
            lines.append(line := rendered_fields(decoded, None))
            if not self._decoder.masks(record):
                export_lines.add_stored_bytes(line, record)
        data = export_lines.encode(query.export, lines)
        return Block(matches.partition, matches.records[0].offset, data)


def _part(whole: Evaluation, start: int, size: int) -> Evaluation:
    """The verdict on `size` of the records, from index `start`."""
    if start == 0 and size >= whole.evaluated:
        return whole

    def within(indexes: list[int]) -> slice:
        return slice(bisect_left(indexes, start), bisect_left(indexes, start + size))

    def shifted(indexes: list[int]) -> list[int]:
        return [index - start for index in indexes[within(indexes)]]

    errors = shifted(whole.errors)
    return Evaluation(
        evaluated=max(0, min(size, whole.evaluated - start)),
        matches=shifted(whole.matches),
        labels=whole.labels[within(whole.matches)],
        errors=errors,
        first_error=whole.first_error if errors and whole.errors[0] >= start else "",
        undecodable=shifted(whole.undecodable),
        causes=whole.causes[within(whole.undecodable)],
        unavailable=shifted(whole.unavailable),
        kinds=whole.kinds,
        nearest=whole.nearest,
    )


def _count_causes(found: Findings, partition: int, causes: dict[int, Cause]) -> None:
    found.undecodable = len(causes)
    firsts = {cause: offset for offset, cause in sorted(causes.items(), reverse=True)}
    for cause, count in Counter(causes.values()).items():
        found.add_cause(cause.name, Unjudged(partition, firsts[cause], cause.explanation, count))


def _stamp(partition: int, record: ParsedRecord) -> Stamp:
    return Stamp(record.timestamp, partition, record.offset)


def _around(partition: int, records: list[ParsedRecord]) -> Offsets:
    return Offsets((Span(partition, records[0].offset, records[-1].offset + 1),))

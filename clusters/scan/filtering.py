"""Filters batches of raw records by a search's scripts. This runs in a scan process."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from clusters.codecs.batch import Batch
from clusters.codecs.decoder import decoder_for
from clusters.codecs.rendering import cut_bytes, rendered_fields
from clusters.kafka.records import ParsedRecord, Record, RecordRun
from clusters.scan import export_lines
from clusters.scan.offsets import Offsets, Span
from clusters.scan.query import ExportBlock, ScanQuery, ScanSource
from clusters.scan.result import CauseCount, Match, RecordPosition, ScanResult
from clusters.scripting import Evaluation
from clusters.scripting.causes import (
    NO_REGISTRY,
    NO_TIME,
    REAL_TIMES,
    DecodeProblem,
    decoding_cause,
)
from clusters.scripting.predicate import Predicate

MAX_LABEL_BYTES = 200


class RecordFilter:
    """Work is per batch and per match. Only a time window adds a step for every record."""

    def __init__(self, source: ScanSource, query: ScanQuery) -> None:
        self.query = query
        # Whether the deadline stopped the script in the middle of a record.
        self.interrupted = False
        self._decoder = decoder_for(source.decoding, source.masking, query.topic)
        self._predicate = Predicate(query.scripts, self._decoder)

    def close(self) -> None:
        self._predicate.close()

    def evaluate(
        self, runs: list[RecordRun], deadline: float, send: Callable[[ExportBlock], None]
    ) -> Iterator[tuple[int, ScanResult, int | None]]:
        """Each run's partition, its result, and the offset at which the deadline stopped it."""
        runs = sorted(runs, key=lambda run: run.partition)
        in_window = list(map(self._in_window, runs))
        # Entering V8 costs as much as evaluating hundreds of records, so all runs go in at once.
        whole = self._run_scripts(Batch.of(in_window), deadline)
        self.interrupted, start = whole.interrupted, 0
        for run, evaluated in zip(runs, in_window, strict=True):
            evaluation = _part(whole, start, len(evaluated.records))
            start += len(evaluated.records)
            skipped = evaluated.records[evaluation.evaluated : evaluation.evaluated + 1]
            read = run.records[: run.records.index(skipped[0])] if skipped else run.records
            found = self._summarize(read, evaluated, evaluation, send) if read else ScanResult()
            yield run.partition, found, skipped[0].offset if skipped else None

    def _run_scripts(self, batch: Batch, deadline: float) -> Evaluation:
        if self.query.export and not self.query.scripts.script.strip():
            # Everything matches, and the export reports what cannot be decoded.
            return Evaluation(evaluated=len(batch), matches=list(range(len(batch))))
        return self._predicate.evaluate(batch, deadline)

    def _in_window(self, run: RecordRun) -> RecordRun:
        if (times := self.query.times) is None:
            return run
        return run._replace(records=[each for each in run.records if each.timestamp in times])

    def _summarize(
        self,
        read: list[ParsedRecord],
        in_window: RecordRun,
        evaluation: Evaluation,
        send: Callable[[ExportBlock], None],
    ) -> ScanResult:
        selection, partition, evaluated = (
            self.query.selection,
            in_window.partition,
            in_window.records,
        )
        found = ScanResult(
            scanned={partition: len(read)},
            last_read={partition: _position(partition, read[0 if selection.newest_first else -1])},
            evaluated=evaluation.evaluated,
            script_errors=len(evaluation.errors),
            kinds=evaluation.kinds,
            nearest=evaluation.nearest,
        )
        if evaluation.errors and evaluation.first_error:
            found.first_error = (
                partition,
                evaluated[evaluation.errors[0]].offset,
                evaluation.first_error,
            )

        causes = self._causes(read, evaluated, evaluation)
        kept = [evaluated[index] for index in evaluation.matches] if selection.keep else []
        matches = in_window._replace(records=kept)
        block = self._export(matches, causes) if kept and self.query.export else None
        _count_causes(found, partition, causes)
        if NO_REGISTRY.name in found.causes:
            found.needs_retry = _around(partition, read)
            # A cursor reads this batch again, and cannot leave out what was counted or exported.
            if not selection.stop_when_full:
                return found
        if block:
            send(block)
        if evaluation.matches:
            self._count_matches(in_window, evaluation, found)
        if kept:
            self._keep_first(matches, found)
        return found

    def _causes(
        self, read: list[ParsedRecord], evaluated: list[ParsedRecord], evaluation: Evaluation
    ) -> dict[int, DecodeProblem]:
        """By offset, why the script could not evaluate records."""
        undecodable = (evaluated[index].offset for index in evaluation.undecodable)
        causes = dict(zip(undecodable, evaluation.causes, strict=True))
        causes |= {evaluated[index].offset: NO_REGISTRY for index in evaluation.unavailable}
        if len(evaluated) < len(read):
            untimed = (each.offset for each in read if each.timestamp not in REAL_TIMES)
            causes = dict.fromkeys(untimed, NO_TIME) | causes
        return causes

    def _count_matches(self, run: RecordRun, evaluation: Evaluation, found: ScanResult) -> None:
        if run.transaction:
            found.in_transactions = {run.transaction: len(evaluation.matches)}
        if run.transaction == "aborted" and self.query.skips_aborted:
            return
        found.matched = {run.partition: len(evaluation.matches)}
        for label, count in Counter(evaluation.labels).items():
            short = cut_bytes(label, MAX_LABEL_BYTES)
            found.labels[short] = found.labels.get(short, 0) + count

    def _keep_first(self, matches: RecordRun, found: ScanResult) -> None:
        (partition, records, *_), keep = matches, self.query.selection.keep
        if self.query.selection.newest_first:
            first, rest = records[-keep:], records[:-keep]
        else:
            first, rest = records[:keep], records[keep:]
        found.kept = [
            Match(_position(partition, each), self._render(matches.record(each))) for each in first
        ]
        if rest:
            found.dropped = _around(partition, rest)

    def _render(self, record: Record) -> dict[str, Any]:
        return rendered_fields(self._decoder.decode(record), self.query.max_value_bytes)

    def _export(self, matches: RecordRun, causes: dict[int, DecodeProblem]) -> ExportBlock | None:
        """None if a match, which the script had no need to decode, lacks the registry."""
        query = self.query
        assert query.export
        lines = []
        for record in map(
            matches.record, matches.records[:: -1 if query.selection.newest_first else 1]
        ):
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
        return ExportBlock(matches.partition, matches.records[0].offset, data)


def _part(whole: Evaluation, start: int, size: int) -> Evaluation:
    """The evaluation of `size` of the records, from index `start`."""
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


def _count_causes(found: ScanResult, partition: int, causes: dict[int, DecodeProblem]) -> None:
    found.undecodable = len(causes)
    firsts = {cause: offset for offset, cause in sorted(causes.items(), reverse=True)}
    for cause, count in Counter(causes.values()).items():
        found.add_cause(cause.name, CauseCount(partition, firsts[cause], cause.explanation, count))


def _position(partition: int, record: ParsedRecord) -> RecordPosition:
    return RecordPosition(record.timestamp, partition, record.offset)


def _around(partition: int, records: list[ParsedRecord]) -> Offsets:
    return Offsets((Span(partition, records[0].offset, records[-1].offset + 1),))

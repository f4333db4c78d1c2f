"""Runs a search. A job ends with the same `run` as a call, from what its ranges have found."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from clusters.errors import RequestError
from clusters.scan.export_buffer import ExportBuffer
from clusters.scan.export_lines import header
from clusters.scan.offsets import Offsets, Span
from clusters.scan.plan import ScanPlan
from clusters.scan.planner import ScanOutcome
from clusters.scan.process_group import stop_if
from clusters.scan.query import ScanQuery
from clusters.scan.result import ScanResult
from clusters.scan.scanner import NO_PROGRESS_SECONDS, ScanOptions
from clusters.scan.slice_queue import split_window
from clusters.scan.window import ScanWindow
from tools.job_kind import JobKind, JobSpec, StepResult
from tools.scans.arguments import SearchArguments
from tools.scans.results import SearchResult, describe
from tools.scans.search import MessageSearch

# After this many ranges have met an unresponsive broker or registry, the job ends with what it has.
MAX_STALLED_RANGES = 3


@dataclass
class SearchTotals:
    found: ScanResult = field(default_factory=ScanResult)
    stalled_ranges: int = 0


class SearchJob(JobKind[SearchArguments, ScanPlan, SearchTotals]):
    tool = "search_messages"
    arguments_type, plan_type, merged_type = SearchArguments, ScanPlan, SearchTotals

    @property
    def search(self) -> MessageSearch:
        return MessageSearch(self.arguments, self.plan)

    def spec(self) -> JobSpec:
        arguments, total = self.arguments, self.search.total_offsets
        return JobSpec(
            arguments.topic, total, arguments.output_file, arguments.limit("timeout_seconds")
        )

    def split(self) -> Iterator[list[Span]]:
        # Which records fall within a scan limit depends on the gaps between them, so `finish`
        # reads such a window alone.
        if self.plan.window.everything.size <= self.search.max_scanned:
            yield from split_window(self.plan.window, backwards=self.search.selection.newest_first)

    def run_range(self, spans: list[Span]) -> StepResult:
        self._check_topic()
        search, window = self.search, ScanWindow(Offsets.of(spans))
        query = replace(search.query, selection=replace(search.selection, stop_when_full=False))
        with self.export.buffer() if self.export else nullcontext() as buffer:
            outcome = self._scan(query, window, buffer)
            # `finish` reads whatever is missing, so a range that lacked the registry is dropped.
            found = ScanResult() if outcome.result.needs_retry else outcome.result
            if self.export and buffer and found.match_count:
                self.export.save_part(buffer.chunks(newest_first=search.selection.newest_first))
        self.context.report_progress(found.covered.size)
        totals = SearchTotals(found, stalled_ranges=int(bool(outcome.left)))
        return StepResult(totals, found.scanned_count, found.match_count)

    def merge(self, merged: SearchTotals, value: SearchTotals) -> bool:
        selection, found = self.search.selection, merged.found
        found.add(value.found, selection)
        found.trim(selection, self.plan.window.main - found.covered)
        merged.stalled_ranges += value.stalled_ranges
        full = selection.stop_when_full and found.match_count >= selection.keep
        return full or merged.stalled_ranges >= MAX_STALLED_RANGES

    def finish(self, merged: SearchTotals) -> StepResult:
        self._check_topic()
        result = self.run(merged.found)
        return StepResult(result, result.scanned_messages or 0, result.match_count or 0)

    def run(self, earlier: ScanResult | None = None) -> SearchResult:
        query, scans = self.search.query, self.context.here.cluster.scans
        with self.export.buffer() if self.export else nullcontext() as buffer:
            outcome = self._scan(query, self.plan.window, buffer, earlier)
            result = describe(self.search, outcome, masked=scans.is_masked(query.topic))
            if self.export and buffer and query.export:
                chunks = buffer.chunks(newest_first=query.selection.newest_first)
                result.written_messages = result.match_count or 0
                result.output_file, result.download_url, result.expires_at = self.export.publish(
                    query.topic, header(query.export), chunks, result.written_messages
                )
        return result

    def _scan(
        self,
        query: ScanQuery,
        window: ScanWindow,
        buffer: ExportBuffer | None,
        earlier: ScanResult | None = None,
    ) -> ScanOutcome:
        context, total = self.context, self.search.total_offsets

        def on_progress(covered: int) -> None:
            stop_if(context.cancelled)
            context.report_progress(min(covered, total), total)

        limits = self.search.max_scanned, self.arguments.parallelism
        options = ScanOptions(context.caller.user, self.deadline, on_progress, *limits)
        outcome = context.here.cluster.scans.run(query, window, options, buffer, earlier)
        if self.arguments.background and outcome.interrupted and time.monotonic() < self.deadline:
            raise RequestError(f"The script ran for {NO_PROGRESS_SECONDS} seconds on one record.")
        return outcome

    def _check_topic(self) -> None:
        if self.context.here.cluster.topics.describe(self.arguments.topic).id != self.plan.topic_id:
            raise RequestError("The topic was deleted and made anew while the job ran.")

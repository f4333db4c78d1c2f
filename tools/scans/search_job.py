"""A search as a job. Its last step is a foreground search that starts from the merged ranges."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from clusters.errors import RequestError
from clusters.scan.offsets import Offsets, Span
from clusters.scan.plan import ScanPlan
from clusters.scan.result import ScanResult
from clusters.scan.slice_queue import split_window
from clusters.scan.window import Window
from tools.job_kind import JobKind, StepResult
from tools.scans.arguments import SearchArguments
from tools.scans.running import export_buffer_of, run_search, scan_window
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

    @property
    def topic(self) -> str:
        return self.arguments.topic

    @property
    def total_offsets(self) -> int:
        return self.search.total_offsets

    @property
    def output_file(self) -> str | None:
        return self.arguments.output_file

    @property
    def timeout_seconds(self) -> float | None:
        return self.arguments.limit("timeout_seconds")

    def split(self) -> Iterator[list[Span]]:
        # Which records fall within a scan limit depends on the gaps between them, so `finish`
        # reads such a window alone.
        if self.plan.window.everything.size <= self.search.max_scanned:
            yield from split_window(self.plan.window, backwards=self.search.selection.newest_first)

    def run_range(self, spans: list[Span]) -> StepResult:
        self._check_topic()
        search, window = self.search, Window(Offsets.of(spans))
        query = replace(search.query, selection=replace(search.selection, stop_when_full=False))
        with export_buffer_of(self.export) as buffer:
            outcome = scan_window(self.context, search, query, window, self.deadline, buffer)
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
        result = run_search(self.context, self.search, self.deadline, self.export, merged.found)
        return StepResult(result, result.scanned_messages or 0, result.match_count or 0)

    def _check_topic(self) -> None:
        if self.context.here.cluster.topics.describe(self.topic).id != self.plan.topic_id:
            raise RequestError("The topic was deleted and made anew while the job ran.")

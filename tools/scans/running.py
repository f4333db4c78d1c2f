"""Runs a search, in a call or in a job."""

import time
from contextlib import AbstractContextManager, nullcontext

from clusters.errors import RequestError
from clusters.scan.export_buffer import ExportBuffer
from clusters.scan.export_lines import header
from clusters.scan.planner import ScanOutcome
from clusters.scan.process_group import stop_if
from clusters.scan.query import ScanQuery
from clusters.scan.result import ScanResult
from clusters.scan.scanner import NO_PROGRESS_SECONDS, ScanOptions
from clusters.scan.window import Window
from tools.context import ToolContext
from tools.jobs import ExportWriter
from tools.scans.results import SearchResult, describe
from tools.scans.search import MessageSearch


def run_search(
    context: ToolContext,
    search: MessageSearch,
    deadline: float,
    export: ExportWriter | None,
    earlier: ScanResult | None = None,
) -> SearchResult:
    query = search.query
    with export_buffer_of(export) as buffer:
        outcome = scan_window(context, search, query, search.plan.window, deadline, buffer, earlier)
        result = describe(search, outcome, masked=context.here.cluster.scans.is_masked(query.topic))
        if export and buffer and query.export:
            chunks = buffer.chunks(newest_first=query.selection.newest_first)
            result.written_messages = result.match_count or 0
            result.output_file, result.download_url, result.expires_at = export.publish(
                query.topic, header(query.export), chunks, result.written_messages
            )
    return result


def scan_window(
    context: ToolContext,
    search: MessageSearch,
    query: ScanQuery,
    window: Window,
    deadline: float,
    buffer: ExportBuffer | None,
    earlier: ScanResult | None = None,
) -> ScanOutcome:
    arguments, total = search.arguments, search.total_offsets

    def on_progress(covered: int) -> None:
        stop_if(context.cancelled)
        context.report_progress(min(covered, total), total)

    options = ScanOptions(
        context.caller.user, deadline, on_progress, search.max_scanned, arguments.parallelism
    )
    outcome = context.here.cluster.scans.run(query, window, options, buffer, earlier)
    if arguments.background and outcome.interrupted and time.monotonic() < deadline:
        raise RequestError(f"The script ran for {NO_PROGRESS_SECONDS:.0f} seconds on one record.")
    return outcome


def export_buffer_of(export: ExportWriter | None) -> AbstractContextManager[ExportBuffer | None]:
    return export.buffer() if export else nullcontext()

"""One search, as a call and a job share it: its window, fixed at the start, and its query."""

import sys
import time
from dataclasses import dataclass, replace
from typing import Self

from clusters.scan.cursor import SearchHistory, history_in, read_cursor, write_cursor
from clusters.scan.plan import Bounds, ScanPlan
from clusters.scan.query import ExportFormat, ScanQuery
from clusters.scan.result import MatchSelection, ScanResult
from clusters.scan.window import ScanWindow
from clusters.scoped.scans import ScopedScans
from clusters.scripting import Scripts
from clusters.scripting.causes import NO_REGISTRY
from clusters.scripting.kinds import Kinds, merge_kinds
from tools.scans.arguments import SearchArguments

# How many matches a job shows when its caller set no max_matches.
JOB_MATCHES = 50


@dataclass(frozen=True)
class MessageSearch:
    arguments: SearchArguments
    plan: ScanPlan

    @classmethod
    def begin(cls, scans: ScopedScans, arguments: SearchArguments) -> Self:
        history = history_in(arguments.cursor) if arguments.cursor else SearchHistory()
        started = history.started or time.time_ns() // 10**6

        def resume(topic_id: str) -> ScanWindow:
            return read_cursor(arguments.cursor, _identity(arguments, topic_id, started))

        bounds = Bounds(
            arguments.topic,
            arguments.partitions,
            arguments.from_offset,
            arguments.to_offset,
            *arguments.times(started),
            committed=arguments.isolation == "read_committed",
        )
        plan = scans.plan(bounds, resume if arguments.cursor else None)
        return cls(arguments, replace(plan, history=replace(history, started=started)))

    @property
    def selection(self) -> MatchSelection:
        arguments = self.arguments
        newest_first = arguments.direction == "newest_first"
        if arguments.counts_only:
            return MatchSelection(newest_first)
        if arguments.output_file:
            return MatchSelection(newest_first, keep=arguments.max_matches)
        limit = arguments.limit("max_matches")
        return MatchSelection(newest_first, keep=limit or JOB_MATCHES, stop_when_full=bool(limit))

    @property
    def max_scanned(self) -> int:
        return self.arguments.limit("max_messages_scanned") or sys.maxsize

    @property
    def total_offsets(self) -> int:
        return min(self.plan.window.everything.size, self.max_scanned)

    @property
    def scripts(self) -> Scripts:
        return Scripts(self.arguments.script, self.arguments.group_by, self.plan.history.started)

    @property
    def query(self) -> ScanQuery:
        arguments = self.arguments
        return ScanQuery(
            topic=arguments.topic,
            scripts=self.scripts,
            selection=self.selection,
            committed=arguments.isolation == "read_committed",
            skips_aborted=arguments.counts_only and not arguments.isolation,
            times=arguments.milliseconds(self.plan.history.started),
            max_value_bytes=arguments.max_value_bytes,
            export=ExportFormat.of(arguments.output_file) if arguments.output_file else None,
        )

    def kinds(self, found: ScanResult) -> Kinds:
        """The value types found on this page and the earlier ones."""
        kinds = dict(self.plan.history.kinds)
        merge_kinds(kinds, found.kinds)
        return kinds

    def cursor(self, left: ScanWindow, found: ScanResult) -> str:
        earlier = self.plan.history
        # Records that lacked the registry are read again.
        permanent = found.causes.keys() - {NO_REGISTRY.name}
        has_gaps = bool(
            permanent or found.removed or (found.script_errors and not found.needs_retry)
        )
        # Unless it needs the clock, a search gives the same cursor each time.
        needs_clock = self.scripts.may_read_clock or self.arguments.has_relative_time
        started = earlier.started if needs_clock else 0
        history = SearchHistory(started, self.kinds(found), earlier.has_gaps or has_gaps)
        identity = _identity(self.arguments, self.plan.topic_id, earlier.started)
        return write_cursor(left, identity, history)


def _identity(arguments: SearchArguments, topic_id: str, started: int) -> object:
    return [
        *(topic_id, arguments.topic, arguments.script.strip(), sorted(set(arguments.partitions))),
        *(arguments.from_offset, arguments.to_offset, *arguments.times(started)),
        *(arguments.direction, arguments.isolation or "read_uncommitted"),
    ]

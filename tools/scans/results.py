"""A search's outcome as its caller sees it."""

import heapq
from collections import Counter
from datetime import datetime
from pathlib import PurePath
from typing import Any

from clusters.call_budget import CallBudget, fit_messages
from clusters.codecs.rendering import RenderedMessage, cut_bytes
from clusters.errors import QuotingError
from clusters.results import Output
from clusters.scan.offsets import Offsets
from clusters.scan.planner import ScanOutcome, Stop
from clusters.scan.result import ScanResult
from clusters.scripting.advice import Advice
from clusters.scripting.scripts import VARIABLES
from tools.jobs import JobRef
from tools.scans.search import MessageSearch
from tools.scans.search_warnings import search_warnings

MAX_GROUPS = 100
# Of a list by partition.
MAX_LISTED = 100
MAX_ERROR_BYTES = 500

CONTINUE = "Send the same call with cursor to go on"


class OffsetSpan(Output):
    partition: int
    start: int
    end: int


class PartitionMatches(Output):
    partition: int
    matches: int


class Group(Output):
    label: str
    count: int


class UndecodableCause(Output):
    cause: str
    count: int
    first_partition: int
    first_offset: int
    explanation: str


class MissingField(Output):
    field: str
    nearest: str = ""


class SearchResult(Output):
    topic: str
    # A call that starts a job has only this to add. Any other has the fields that default to None.
    job: JobRef | None = None
    matches: list[RenderedMessage] | None = None
    match_count: int | None = None
    # Left out of the counts and groups.
    aborted_matches: int = 0
    matches_by_partition: list[PartitionMatches] = []
    groups: list[Group] | None = None
    other_groups: int = 0
    other_groups_count: int = 0
    scanned_messages: int | None = None
    scanned_ranges: list[OffsetSpan] | None = None
    removed_ranges: list[OffsetSpan] = []
    stopped_reason: Stop | None = None
    complete: bool
    window_complete: bool = False
    cursor: str = ""
    script_errors: int = 0
    first_script_error: str = ""
    undecodable_messages: int = 0
    undecodable_causes: list[UndecodableCause] = []
    missing_fields: list[MissingField] = []
    output_file: str = ""
    written_messages: int | None = None
    download_url: str = ""
    expires_at: datetime | None = None
    warnings: list[str] = []
    note: str = ""

    def audit_facts(self) -> dict[str, Any]:
        if self.job:
            return {"job": self.job.id}
        counts = {"scanned_messages", "match_count", "script_errors", "undecodable_messages"}
        facts = self.model_dump(include={*counts, "complete"}, exclude_defaults=True)
        return facts | ({"export": PurePath(self.output_file).name} if self.output_file else {})


def describe(search: MessageSearch, outcome: ScanOutcome, *, masked: bool) -> SearchResult:
    query, found, left = search.query, outcome.result, outcome.left
    advice = Advice(query.scripts, VARIABLES, search.kinds(found), found.nearest)
    mistakes = advice.warnings("scanned record", masked=masked)
    _refuse_if_script_always_threw(search, found, mistakes)
    matches, cuts = fit_messages(CallBudget(), (RenderedMessage(**m.message) for m in found.kept))
    matched = found.matched
    if query.selection.stop_when_full:
        matched = Counter(match.position.partition for match in found.kept)
    result = SearchResult(
        topic=query.topic,
        matches=matches,
        match_count=sum(matched.values()),
        aborted_matches=found.in_transactions.get("aborted", 0) if query.skips_aborted else 0,
        matches_by_partition=[
            PartitionMatches(partition=partition, matches=count)
            for partition, count in sorted(matched.items())
        ],
        scanned_messages=found.scanned_count,
        scanned_ranges=_spans(found.read),
        removed_ranges=_spans(found.removed),
        stopped_reason=outcome.stop,
        complete=outcome.stop == Stop.RANGE_EXHAUSTED,
        window_complete=bool(left.late and not left.main and not found.removed),
        cursor=search.cursor(left, found) if left else "",
        script_errors=found.script_errors,
        first_script_error=_first_error(found),
        undecodable_messages=found.undecodable,
        undecodable_causes=[
            UndecodableCause(
                cause=name,
                count=first.records,
                first_partition=first.partition,
                first_offset=first.offset,
                explanation=cut_bytes(first.explanation, MAX_ERROR_BYTES),
            )
            for name, first in sorted(found.causes.items())
        ],
        missing_fields=[
            MissingField(field=path, nearest=real) for path, real in advice.missing_fields()
        ],
        warnings=[*search.plan.warnings, *search_warnings(search, outcome), *mistakes, *cuts],
        note=_note(search, outcome),
    )
    if search.arguments.group_by.strip():
        _add_groups(result, found.labels)
    _shorten_lists(result)
    return result


def _refuse_if_script_always_threw(
    search: MessageSearch, found: ScanResult, mistakes: list[str]
) -> None:
    # An error would lose a cursor's place, and the registry's absence explains the throwing.
    excused = search.arguments.cursor or found.needs_retry
    if found.first_error and found.script_errors >= found.evaluated and not excused:
        cause = f"The script threw on every record ({found.evaluated} tried)"
        unread = [first.explanation for first in found.causes.values()]
        raise QuotingError(
            cause, "\n".join([f"first at {_first_error(found)}", *unread, *mistakes])
        )


def _first_error(found: ScanResult) -> str:
    if found.first_error is None:
        return ""
    partition, offset, text = found.first_error
    return f"partition {partition}, offset {offset}: {cut_bytes(text, MAX_ERROR_BYTES)}"


def _add_groups(result: SearchResult, labels: dict[str, int]) -> None:
    largest = heapq.nsmallest(MAX_GROUPS, labels.items(), key=lambda group: (-group[1], group[0]))
    result.groups = [Group(label=label, count=count) for label, count in largest]
    result.other_groups = len(labels) - len(largest)
    result.other_groups_count = sum(labels.values()) - sum(count for _, count in largest)
    if result.other_groups:
        result.warnings.append(
            f"Only the {MAX_GROUPS} largest of {len(labels)} groups are shown. "
            "Narrow the search with script to see others."
        )


def _shorten_lists(result: SearchResult) -> None:
    """A topic can have thousands of partitions."""
    if len(result.matches_by_partition) > MAX_LISTED:
        result.matches_by_partition.sort(key=lambda entry: -entry.matches)
    for name in ("matches_by_partition", "scanned_ranges", "removed_ranges"):
        entries = getattr(result, name)
        if len(entries) > MAX_LISTED:
            result.warnings.append(
                f"{name} lists only {MAX_LISTED} of {len(entries)}; the counts cover all. "
                "Name fewer partitions to see others."
            )
            del entries[MAX_LISTED:]


def _note(search: MessageSearch, outcome: ScanOutcome) -> str:
    found, left = outcome.result, outcome.left
    if outcome.stop == Stop.REGISTRY_UNAVAILABLE:
        return f"{CONTINUE} once the registry is back."
    if left and not left.main:
        return f"Only records stamped out of order could still be missing. {CONTINUE}."
    if outcome.stop == Stop.MAX_MATCHES:
        return f"There may be more matches. {CONTINUE}, or use count_only to count them."
    if left:
        job = "" if search.arguments.background else ", or with background=true to run it as a job"
        return f"{left.everything.size} offsets are unread, and may hold matches. {CONTINUE}{job}."
    if found.kept and len(found.kept) < found.match_count and not search.arguments.output_file:
        return (
            f"matches holds the first {len(found.kept)} of {found.match_count}. "
            "Set max_matches or output_file for more."
        )
    return ""


def _spans(offsets: Offsets) -> list[OffsetSpan]:
    return [OffsetSpan(**span._asdict()) for span in offsets]

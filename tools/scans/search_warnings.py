"""Warnings about what a search's result does not prove."""

from collections.abc import Iterator

from clusters.scan.planner import ScanOutcome, Stop
from clusters.scan.result import ScanResult
from clusters.scripting.causes import NO_REGISTRY
from clusters.scripting.kinds import ValueKind
from clusters.wording import counted, listed
from tools.scans.search import MessageSearch


def search_warnings(search: MessageSearch, outcome: ScanOutcome) -> Iterator[str]:
    yield from _not_evaluated(search, outcome.result)
    yield from _unread(outcome)
    if not search.selection.stop_when_full and not search.arguments.isolation:
        yield from _transactions(search, outcome.result)


def _not_evaluated(search: MessageSearch, found: ScanResult) -> Iterator[str]:
    if found.script_errors:
        yield (
            f"The script threw on, or ran out of time on, {found.script_errors} records. "
            "They are not among the matches."
        )
        if found.kinds.get("value", 0) & ValueKind.NULL:
            yield "Some values are null, as a tombstone's is, and value.x throws: write value?.x."
    if found.needs_retry:
        yield "The Schema Registry could not be reached, so some records were not searched."
    permanent = [first for name, first in found.causes.items() if name != NO_REGISTRY.name]
    if permanent:
        yield (
            f"{counted(sum(first.records for first in permanent), 'record')} could not be decoded "
            "into what the search reads, so the result proves nothing about them: see "
            "undecodable_causes."
        )
    if search.plan.history.has_gaps:
        yield (
            "Earlier pages of this search reported records that were not evaluated. "
            "The search proves nothing about them."
        )
    if found.scanned_count and not found.evaluated and not found.script_errors:
        yield "No scanned record is stamped within the time window."


def _transactions(search: MessageSearch, found: ScanResult) -> Iterator[str]:
    if aborted := found.in_transactions.get("aborted"):
        if search.arguments.counts_only:
            yield (
                f"The counts leave out {counted(aborted, 'aborted record')} that matched. "
                "isolation=read_uncommitted includes them."
            )
        else:
            yield (
                f"match_count includes {counted(aborted, 'aborted record')}. "
                "isolation=read_committed leaves them out."
            )
    if undecided := found.in_transactions.get("open"):
        yield (
            f"match_count includes {counted(undecided, 'record')} in or behind an open "
            "transaction, which may yet be aborted. isolation=read_committed leaves them out."
        )


def _unread(outcome: ScanOutcome) -> Iterator[str]:
    found = outcome.result
    if found.removed:
        yield (
            f"Retention or a deletion removed {found.removed.size} offsets before they were read: "
            "see removed_ranges."
        )
    if outcome.may_miss_matches:
        yield (
            "The search stopped before every partition was read as far as these matches, so "
            "some that belong before them may be missing."
        )
    if outcome.stop == Stop.TIMEOUT and outcome.timed_out:
        named = listed(outcome.timed_out.by_partition())
        yield f"Time ran out while these partitions were being read: {named}."
    if outcome.delay:
        yield outcome.delay

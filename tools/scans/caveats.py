"""Warnings of all that a search's result does not prove."""

from collections.abc import Iterator

from clusters.scan.findings import Findings
from clusters.scan.planner import Outcome, Stop
from clusters.scripting.causes import NO_REGISTRY
from clusters.scripting.kinds import Kind
from clusters.wording import counted, listed
from tools.scans.search import Search


def caveats(search: Search, outcome: Outcome) -> Iterator[str]:
    yield from _unjudged(search, outcome.findings)
    yield from _unread(outcome)
    if not search.goal.stop_when_full and not search.arguments.isolation:
        yield from _transactions(search, outcome.findings)


def _unjudged(search: Search, found: Findings) -> Iterator[str]:
    if found.script_errors:
        yield (
            f"The script threw on, or ran out of time on, {found.script_errors} records. "
            "They are not among the matches."
        )
        if found.kinds.get("value", 0) & Kind.NULL:
            yield "Some values are null, as a tombstone's is, and value.x throws: write value?.x."
    if found.unsure:
        yield "The Schema Registry could not be reached, so some records were not searched."
    lasting = [first for name, first in found.causes.items() if name != NO_REGISTRY.name]
    if lasting:
        yield (
            f"{counted(sum(first.records for first in lasting), 'record')} could not be decoded "
            "into what the search reads, so the result proves nothing about them: see "
            "undecodable_causes."
        )
    if search.plan.history.has_gaps:
        yield (
            "Earlier pages of this search reported records that were not judged. "
            "The search proves nothing about them."
        )
    if found.scanned_count and not found.judged and not found.script_errors:
        yield "No scanned record is stamped within the time window."


def _transactions(search: Search, found: Findings) -> Iterator[str]:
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


def _unread(outcome: Outcome) -> Iterator[str]:
    found = outcome.findings
    if found.removed:
        yield (
            f"Retention or a deletion removed {found.removed.size} offsets before they were read: "
            "see removed_ranges."
        )
    if outcome.contested:
        yield (
            "The search stopped before every partition was read as far as these matches, so "
            "some that belong before them may be missing."
        )
    if outcome.stop == Stop.TIMEOUT and outcome.overdue:
        named = listed(outcome.overdue.by_partition())
        yield f"Time ran out while these partitions were being read: {named}."
    if outcome.delay:
        yield outcome.delay

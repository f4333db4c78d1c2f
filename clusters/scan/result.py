"""The result of scanning some offsets. Results merge in any order to the same total."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

from clusters.errors import RequestError
from clusters.scan.offsets import Offsets, Span
from clusters.scripting.kinds import Kinds, merge_kinds
from clusters.scripting.nearest import Nearest, merge_nearest

MAX_LABELS = 100_000
MAX_KEPT_CHARACTERS = 64 * 2**20


class RecordPosition(NamedTuple):
    """A record's timestamp, partition and offset."""

    timestamp: int
    partition: int
    offset: int

    @property
    def span(self) -> Span:
        return Span(self.partition, self.offset, self.offset + 1)


class Match(NamedTuple):
    position: RecordPosition
    message: dict[str, Any]

    @property
    def characters(self) -> int:
        """Only the value is ever cut, so the key and headers can be most of it."""
        key, value = self.message.get("key", ""), self.message.get("value", "")
        return len(key) + len(value) + sum(map(len, self.message.get("headers", {}).values()))


@dataclass(frozen=True)
class MatchSelection:
    """Which matches a search returns.

    They are in order of offset within a partition, and of timestamp between partitions: a match
    ranks no better than any that comes before it in its partition.
    """

    newest_first: bool = True
    # How many to return, the first in the order of `in_order`.
    keep: int = 0
    # Whether to stop at that many, rather than count them all.
    stop_when_full: bool = False

    def rank(self, position: RecordPosition) -> tuple[int, int, int]:
        timestamp, partition, offset = position
        return (-timestamp, partition, -offset) if self.newest_first else position

    def from_first(self, offsets: Offsets) -> Offsets:
        """In each partition, all from the first of these offsets on, in scan order."""
        edges = offsets.hull()
        if self.newest_first:
            return Offsets(tuple(span._replace(start=0) for span in edges))
        return Offsets(tuple(span._replace(end=2**63) for span in edges))

    def leading(self, matches: Iterable[Match]) -> Iterator[list[Match]]:
        """Of each partition, as many of its first matches as could be returned."""
        by_address = sorted(
            matches, key=lambda match: match.position[1:], reverse=self.newest_first
        )
        for _, own in groupby(by_address, lambda match: match.position.partition):
            yield list(islice(own, self.keep))

    def in_order(self, matches: Iterable[Match]) -> list[Match]:
        ranked = []
        for own in self.leading(matches):
            worst = self.rank(own[0].position)
            for match in own:
                worst = max(worst, self.rank(match.position))
                ranked.append((worst, match))
        # The sort is stable, and only matches of one partition can tie.
        return [match for _, match in sorted(ranked, key=lambda pair: pair[0])]


class CauseCount(NamedTuple):
    """The records that share a cause, and the first of them."""

    partition: int
    offset: int
    explanation: str
    records: int = 1


@dataclass
class ScanResult:
    read: Offsets = field(default_factory=Offsets)
    # Removed by retention before they could be read.
    removed: Offsets = field(default_factory=Offsets)
    # Read while the registry was unreachable, so worth reading again.
    needs_retry: Offsets = field(default_factory=Offsets)
    # Covers every match that was seen and not kept, with one span a partition.
    dropped: Offsets = field(default_factory=Offsets)
    # The first of each partition, until `trim` has chosen between the partitions.
    kept: list[Match] = field(default_factory=list)

    # By partition: how many records, how many matches, and the farthest record read.
    scanned: dict[int, int] = field(default_factory=dict)
    matched: dict[int, int] = field(default_factory=dict)
    last_read: dict[int, RecordPosition] = field(default_factory=dict)
    # Partitions whose slice held more records than it was allowed, and so was left unread.
    over_limit: set[int] = field(default_factory=set)

    labels: dict[str, int] = field(default_factory=dict)
    # How many matches were aborted, and how many open, whether or not they count as matches.
    in_transactions: dict[str, int] = field(default_factory=dict)
    # How many records the script ran on; those outside the time window never reach it.
    evaluated: int = 0
    undecodable: int = 0
    # Those again, by the name of their cause.
    causes: dict[str, CauseCount] = field(default_factory=dict)
    script_errors: int = 0
    first_error: tuple[int, int, str] | None = None
    # What the records held at the paths that the scripts read.
    kinds: Kinds = field(default_factory=dict)
    nearest: Nearest = field(default_factory=dict)

    @property
    def covered(self) -> Offsets:
        return self.read | self.removed

    @property
    def scanned_count(self) -> int:
        return sum(self.scanned.values())

    @property
    def match_count(self) -> int:
        return sum(self.matched.values())

    def add(self, other: "ScanResult", selection: MatchSelection) -> None:
        self.read |= other.read
        self.removed |= other.removed
        self.needs_retry |= other.needs_retry
        self.over_limit |= other.over_limit
        self.evaluated += other.evaluated
        self.undecodable += other.undecodable
        self.script_errors += other.script_errors
        self.first_error = min(filter(None, [self.first_error, other.first_error]), default=None)
        for name, count in other.causes.items():
            self.add_cause(name, count)
        merge_kinds(self.kinds, other.kinds)
        merge_nearest(self.nearest, other.nearest)
        _add_counts(self.in_transactions, other.in_transactions)
        _add_counts(self.scanned, other.scanned)
        _add_counts(self.matched, other.matched)
        _add_counts(self.labels, other.labels)
        if len(self.labels) > MAX_LABELS:
            raise RequestError(
                f"group_by gave more than {MAX_LABELS:,} different labels. "
                "Group by something coarser, or narrow the search."
            )
        farthest = min if selection.newest_first else max
        for partition, position in other.last_read.items():
            known = self.last_read.get(partition, position)
            self.last_read[partition] = farthest(position, known, key=lambda at: at.offset)
        if other.kept or other.dropped:
            self._keep_leading(other, selection)

    def add_cause(self, name: str, more: CauseCount) -> None:
        if known := self.causes.get(name):
            more = min(known, more)._replace(records=known.records + more.records)
        self.causes[name] = more

    def trim(self, selection: MatchSelection, unread: Offsets) -> None:
        """Put the matches in order, and drop those that enough others are certain to outrank.

        A match's rank is not final while offsets before it in its partition are `unread`.
        """
        matches = selection.in_order(self.kept)
        final = _outside(matches, selection.from_first(unread))[: selection.keep]
        _check_size(final)
        if final and len(final) == selection.keep:
            end = matches.index(final[-1]) + 1
            self._drop(matches[end:])
            del matches[end:]
        self.kept = matches

    def _keep_leading(self, other: "ScanResult", selection: MatchSelection) -> None:
        self.dropped = (self.dropped | other.dropped).hull()
        matches = self.kept + other.kept
        # None may be returned while one that comes before it in its partition is not.
        leading = list(selection.leading(_outside(matches, selection.from_first(self.dropped))))
        for own in leading:
            _check_size(own)
        self.kept = list(chain.from_iterable(leading))
        chosen = set(map(id, self.kept))
        self._drop(match for match in matches if id(match) not in chosen)

    def _drop(self, matches: Iterable[Match]) -> None:
        spans = Offsets.of(match.position.span for match in matches)
        self.dropped = (self.dropped | spans).hull()


def _outside(matches: Iterable[Match], offsets: Offsets) -> list[Match]:
    """`offsets` has one span a partition."""
    ranges = {partition: range(start, end) for partition, start, end in offsets}
    return [
        each
        for each in matches
        if each.position.offset not in ranges.get(each.position.partition, ())
    ]


def _check_size(matches: list[Match]) -> None:
    if sum(match.characters for match in matches) > MAX_KEPT_CHARACTERS:
        raise RequestError(
            f"The matches come to more than {MAX_KEPT_CHARACTERS >> 20} MB. "
            "Lower max_matches or max_value_bytes, or export them with output_file."
        )


def _add_counts(counts: dict[Any, int], more: dict[Any, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count

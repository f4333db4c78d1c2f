"""What reading some offsets has shown. Findings add up in any order, with the same result."""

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


class Stamp(NamedTuple):
    """Where and when a record is."""

    timestamp: int
    partition: int
    offset: int

    @property
    def span(self) -> Span:
        return Span(self.partition, self.offset, self.offset + 1)


class Match(NamedTuple):
    stamp: Stamp
    message: dict[str, Any]

    @property
    def characters(self) -> int:
        """Only the value is ever cut, so the key and headers can be most of it."""
        key, value = self.message.get("key", ""), self.message.get("value", "")
        return len(key) + len(value) + sum(map(len, self.message.get("headers", {}).values()))


@dataclass(frozen=True)
class Goal:
    """Which matches a search is after.

    They are in order of offset within a partition, and of timestamp between partitions: a match
    ranks no better than any that comes before it in its partition.
    """

    newest_first: bool = True
    # How many to return, the first in the order of `in_order`.
    keep: int = 0
    # Whether to stop at that many, rather than count them all.
    stop_when_full: bool = False

    def rank(self, stamp: Stamp) -> tuple[int, int, int]:
        timestamp, partition, offset = stamp
        return (-timestamp, partition, -offset) if self.newest_first else stamp

    def onwards(self, offsets: Offsets) -> Offsets:
        """In each partition, all from the first of these offsets on, in the direction of travel."""
        edges = offsets.hull()
        if self.newest_first:
            return Offsets(tuple(span._replace(start=0) for span in edges))
        return Offsets(tuple(span._replace(end=2**63) for span in edges))

    def leading(self, matches: Iterable[Match]) -> Iterator[list[Match]]:
        """Of each partition, as many of its first matches as could be returned."""
        by_address = sorted(matches, key=lambda match: match.stamp[1:], reverse=self.newest_first)
        for _, own in groupby(by_address, lambda match: match.stamp.partition):
            yield list(islice(own, self.keep))

    def in_order(self, matches: Iterable[Match]) -> list[Match]:
        ranked = []
        for own in self.leading(matches):
            worst = self.rank(own[0].stamp)
            for match in own:
                worst = max(worst, self.rank(match.stamp))
                ranked.append((worst, match))
        # The sort is stable, and only matches of one partition can tie.
        return [match for _, match in sorted(ranked, key=lambda pair: pair[0])]


class Unjudged(NamedTuple):
    """The records that share a cause, and the first of them."""

    partition: int
    offset: int
    explanation: str
    records: int = 1


@dataclass
class Findings:
    read: Offsets = field(default_factory=Offsets)
    # Taken by retention before they could be read.
    removed: Offsets = field(default_factory=Offsets)
    # Read while the registry was out of reach, so worth reading again.
    unsure: Offsets = field(default_factory=Offsets)
    # Covers every match that was seen and not kept, with one span a partition.
    passed_over: Offsets = field(default_factory=Offsets)
    # The first of each partition, until `trim` has chosen between the partitions.
    kept: list[Match] = field(default_factory=list)

    # By partition: how many records, how many matches, and the farthest record reached.
    scanned: dict[int, int] = field(default_factory=dict)
    matched: dict[int, int] = field(default_factory=dict)
    reached: dict[int, Stamp] = field(default_factory=dict)
    # Partitions whose slice held more records than it was allowed, and so was left unread.
    crowded: set[int] = field(default_factory=set)

    labels: dict[str, int] = field(default_factory=dict)
    # How many matches were aborted, and how many open, whether or not they count as matches.
    in_transactions: dict[str, int] = field(default_factory=dict)
    # How many records the script ran on; those outside the time window never reach it.
    judged: int = 0
    undecodable: int = 0
    # Those again, by the name of their cause.
    causes: dict[str, Unjudged] = field(default_factory=dict)
    script_errors: int = 0
    first_error: tuple[int, int, str] | None = None
    # What the records held at the paths that the scripts read.
    kinds: Kinds = field(default_factory=dict)
    nearest: Nearest = field(default_factory=dict)

    @property
    def settled(self) -> Offsets:
        return self.read | self.removed

    @property
    def scanned_count(self) -> int:
        return sum(self.scanned.values())

    @property
    def match_count(self) -> int:
        return sum(self.matched.values())

    def add(self, other: "Findings", goal: Goal) -> None:
        self.read |= other.read
        self.removed |= other.removed
        self.unsure |= other.unsure
        self.crowded |= other.crowded
        self.judged += other.judged
        self.undecodable += other.undecodable
        self.script_errors += other.script_errors
        self.first_error = min(filter(None, [self.first_error, other.first_error]), default=None)
        for name, unjudged in other.causes.items():
            self.add_cause(name, unjudged)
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
        farthest = min if goal.newest_first else max
        for partition, stamp in other.reached.items():
            known = self.reached.get(partition, stamp)
            self.reached[partition] = farthest(stamp, known, key=lambda at: at.offset)
        if other.kept or other.passed_over:
            self._keep_leading(other, goal)

    def add_cause(self, name: str, more: Unjudged) -> None:
        if known := self.causes.get(name):
            more = min(known, more)._replace(records=known.records + more.records)
        self.causes[name] = more

    def trim(self, goal: Goal, unread: Offsets) -> None:
        """Put the matches in order, and drop those that enough others are sure to outrank.

        A match is not sure of its rank while offsets before it in its partition are `unread`.
        """
        matches = goal.in_order(self.kept)
        sure = _outside(matches, goal.onwards(unread))[: goal.keep]
        _check_size(sure)
        if sure and len(sure) == goal.keep:
            end = matches.index(sure[-1]) + 1
            self._pass_over(matches[end:])
            del matches[end:]
        self.kept = matches

    def _keep_leading(self, other: "Findings", goal: Goal) -> None:
        self.passed_over = (self.passed_over | other.passed_over).hull()
        matches = self.kept + other.kept
        # None may be returned while one that comes before it in its partition is not.
        leading = list(goal.leading(_outside(matches, goal.onwards(self.passed_over))))
        for own in leading:
            _check_size(own)
        self.kept = list(chain.from_iterable(leading))
        chosen = set(map(id, self.kept))
        self._pass_over(match for match in matches if id(match) not in chosen)

    def _pass_over(self, matches: Iterable[Match]) -> None:
        dropped = Offsets.of(match.stamp.span for match in matches)
        self.passed_over = (self.passed_over | dropped).hull()


def _outside(matches: Iterable[Match], offsets: Offsets) -> list[Match]:
    """`offsets` has one span a partition."""
    ranges = {partition: range(start, end) for partition, start, end in offsets}
    return [
        each for each in matches if each.stamp.offset not in ranges.get(each.stamp.partition, ())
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

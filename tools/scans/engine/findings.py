"""What reading some offsets has shown. Findings add up in any order, with the same result."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tools.errors import ToolError
from tools.scans.engine.offsets import Offsets, Span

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
    """Which matches a search is after."""

    newest_first: bool = True
    # How many to return, the first in the order of `rank`.
    keep: int = 0
    # Whether to stop at that many, rather than count them all.
    stop_when_full: bool = False

    def rank(self, stamp: Stamp) -> tuple[int, int, int]:
        timestamp, partition, offset = stamp
        return (-timestamp, partition, -offset) if self.newest_first else stamp


@dataclass
class Findings:
    read: Offsets = field(default_factory=Offsets)
    # Taken by retention before they could be read.
    removed: Offsets = field(default_factory=Offsets)
    # Read while the registry was out of reach, so worth reading again.
    unsure: Offsets = field(default_factory=Offsets)
    # Covers every match that was seen and not kept, with one span a partition.
    passed_over: Offsets = field(default_factory=Offsets)
    kept: list[Match] = field(default_factory=list)

    # By partition: how many records, how many matches, and the farthest record reached.
    scanned: dict[int, int] = field(default_factory=dict)
    matched: dict[int, int] = field(default_factory=dict)
    reached: dict[int, Stamp] = field(default_factory=dict)
    # Partitions whose slice held more records than it was allowed, and so was left unread.
    crowded: set[int] = field(default_factory=set)

    labels: dict[str, int] = field(default_factory=dict)
    # How many records the script ran on; those outside the time window never reach it.
    judged: int = 0
    undecodable: int = 0
    script_errors: int = 0
    first_error: tuple[int, int, str] | None = None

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
        _add_counts(self.scanned, other.scanned)
        _add_counts(self.matched, other.matched)
        _add_counts(self.labels, other.labels)
        if len(self.labels) > MAX_LABELS:
            raise ToolError(
                f"group_by gave more than {MAX_LABELS:,} different labels. "
                "Group by something coarser, or narrow the search."
            )
        farthest = min if goal.newest_first else max
        for partition, stamp in other.reached.items():
            known = self.reached.get(partition, stamp)
            self.reached[partition] = farthest(stamp, known, key=lambda at: at.offset)
        if other.kept or other.passed_over:
            self._keep_best(other, goal)

    def _keep_best(self, other: "Findings", goal: Goal) -> None:
        matches = sorted(self.kept + other.kept, key=lambda match: goal.rank(match.stamp))
        self.kept = matches[: goal.keep]
        dropped = Offsets.of(match.stamp.span for match in matches[goal.keep :])
        self.passed_over = (self.passed_over | other.passed_over | dropped).hull()
        if sum(match.characters for match in self.kept) > MAX_KEPT_CHARACTERS:
            raise ToolError(
                f"The matches come to more than {MAX_KEPT_CHARACTERS >> 20} MB. "
                "Lower max_matches or max_value_bytes, or export them with output_file."
            )


def _add_counts(counts: dict[Any, int], more: dict[Any, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count

"""What goes into an evaluation and what comes out, as plain values that cross processes."""

import re
from dataclasses import dataclass, field

from clusters.scripting.causes import DecodeProblem
from clusters.scripting.kinds import Kinds, merge_kinds
from clusters.scripting.nearest import Nearest, merge_nearest

VARIABLES = ("value", "key", "headers", "partition", "offset", "timestamp")
_CLOCK = re.compile(r"Date|Intl|globalThis|constructor")


@dataclass(frozen=True)
class Scripts:
    """Bodies of strict-mode JavaScript functions. A blank script keeps everything."""

    script: str = ""
    group_by: str = ""
    # What their clock reads, in milliseconds since the epoch.
    now: int = 0

    @property
    def may_read_clock(self) -> bool:
        return bool(_CLOCK.search(self.script + self.group_by))


@dataclass
class Evaluation:
    """The scripts' results for a batch. Each list of numbers holds ascending indexes into it."""

    # Less than the size of the batch only when the deadline came first.
    evaluated: int = 0
    # Whether the deadline stopped a script in the middle of the next record.
    interrupted: bool = False
    matches: list[int] = field(default_factory=list)
    # With group_by, one for each match.
    labels: list[str] = field(default_factory=list)
    errors: list[int] = field(default_factory=list)
    # It may quote a record, so it is not for the audit log.
    first_error: str = ""
    # Those that the script could not evaluate, and one cause for each.
    undecodable: list[int] = field(default_factory=list)
    causes: list[DecodeProblem] = field(default_factory=list)
    # Left undecoded because the registry could not be reached.
    unavailable: list[int] = field(default_factory=list)
    kinds: Kinds = field(default_factory=dict)
    nearest: Nearest = field(default_factory=dict)
    # From the runner: a record's index, the number of a checked path, and the kind found there.
    unsupported: list[tuple[int, int, int]] = field(default_factory=list)

    def extend(self, later: "Evaluation") -> None:
        """Appends the evaluation of the records that follow."""
        for indexes, more in (
            (self.matches, later.matches),
            (self.errors, later.errors),
            (self.undecodable, later.undecodable),
            (self.unavailable, later.unavailable),
        ):
            indexes.extend(self.evaluated + index for index in more if index < later.evaluated)
        self.labels.extend(later.labels)
        self.causes.extend(later.causes[: len(self.undecodable) - len(self.causes)])
        merge_kinds(self.kinds, later.kinds)
        merge_nearest(self.nearest, later.nearest)
        self.first_error = self.first_error or later.first_error
        self.interrupted = later.interrupted
        self.evaluated += later.evaluated

"""The one definition of lag: a group's commit against a partition's offsets. It does no I/O."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from msgspec import Struct, structs

from clusters.kafka.topics import TopicPartition
from clusters.wording import counted, listed

NO_PARTITIONS = (
    "The group has no commit and no member names a topic, so its lag is unknown. "
    "consumer_lag with its topic gives the backlog."
)
HIDDEN_TOPICS = (
    "This group also reads topics outside this endpoint's scope. Only its part in scope is "
    "shown and counted."
)


class Owner(Struct, frozen=True, array_like=True):
    member_id: str
    client_id: str
    host: str


class LagPosition(Struct, kw_only=True, omit_defaults=True):
    """None is unknown, and never counts as zero."""

    topic: str
    partition: int
    # The next offset that the group will read.
    committed: int | None = None
    start: int | None = None
    # The high watermark. It must be read after the commit, or a moving group would seem past it.
    end: int | None = None
    owner: Owner | None = None
    # Why the start and end are unknown.
    error: str = ""
    # The topic or partition is gone, and the commit is left over.
    orphaned: bool = False
    # A share group acknowledges out of order, so the broker counts its lag.
    counted_lag: int | None = None

    @property
    def address(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)

    @property
    def label(self) -> str:
        return f"partition {self.partition} of {self.topic}"

    @property
    def address_fields(self) -> dict[str, Any]:
        return {"topic": self.topic, "partition": self.partition}

    @property
    def offset_fields(self) -> dict[str, Any]:
        committed, end = or_minus_one(self.committed), or_minus_one(self.end)
        return {"committed_offset": committed, "end_offset": end, "lag": self.lag}

    @property
    def owner_fields(self) -> dict[str, Any]:
        return structs.asdict(self.owner) if self.owner else {}

    @property
    def lag(self) -> int | None:
        """In offsets, so transaction markers and compacted records count too."""
        if self.counted_lag is not None:
            return self.counted_lag
        if self.committed is None or self.end is None:
            return None
        return max(0, self.end - self.committed)

    @property
    def unread(self) -> range:
        """The offsets that are still in the log. Without a commit, that is all of them."""
        if self.start is None or self.end is None:
            return range(0)
        return range(max(self.start, self.committed or 0), self.end)

    @property
    def backlog(self) -> int | None:
        """What a consumer without a commit reads if its `auto.offset.reset` is `earliest`."""
        return len(self.unread) if self.committed is None and self.end is not None else None

    @property
    def lost(self) -> int:
        """Offsets that were deleted before the group read them."""
        if self.committed is None or self.start is None:
            return 0
        return max(0, self.start - self.committed)

    @property
    def past_end(self) -> int:
        if self.committed is None or self.end is None:
            return 0
        return max(0, self.committed - self.end)

    @property
    def retention_percent(self) -> float | None:
        """How much of what the partition holds is unread."""
        if self.lost:
            return 100.0
        if self.lag is None or self.start is None or self.end is None or self.end == self.start:
            return None
        return 100 * self.lag / (self.end - self.start)


P = TypeVar("P", bound=LagPosition)


def known_lags(positions: Iterable[LagPosition]) -> list[int]:
    return [lag for position in positions if (lag := position.lag) is not None]


def total_lag(positions: Sequence[LagPosition]) -> int | None:
    """The sum of the known lags; None if there are partitions and none has one."""
    lags = known_lags(positions)
    return sum(lags) if lags or not positions else None


def total_backlog(positions: Iterable[LagPosition]) -> int:
    """What the partitions without a commit hold, which no lag counts."""
    return sum(position.backlog or 0 for position in positions)


def worst(positions: Sequence[P], most: int) -> list[P]:
    """At most so many, in their given order: those with an error first, then the most behind."""
    ranked = sorted(positions, key=lambda at: (not at.error, -(at.lag or at.backlog or 0)))
    kept = {position.address for position in ranked[:most]}
    return [position for position in positions if position.address in kept]


def lag_caveats(positions: Sequence[LagPosition]) -> list[str]:
    """What a total over these partitions leaves out, in words."""
    unreadable = [position.error for position in positions if position.error]
    uncommitted = [backlog for position in positions if (backlog := position.backlog)]
    reasons = []
    if unreadable:
        reasons.append(
            f"The lag leaves out {counted(len(unreadable), 'partition')}. {unreadable[0]}"
        )
    if uncommitted:
        reasons.append(
            f"The lag leaves out {counted(len(uncommitted), 'partition')} with no commit, holding "
            f"{sum(uncommitted)} offsets: auto.offset.reset decides whether those are read."
        )
    return reasons


def hidden_topics_warnings(groups: Sequence[str]) -> list[str]:
    """`HIDDEN_TOPICS`, for an answer about many groups."""
    warning = (
        "These groups also read topics outside this endpoint's scope, and only their part in "
        f"scope is shown: {listed(groups)}."
    )
    return [warning] if groups else []


def or_minus_one(offset: int | None) -> int:
    """For the result fields in which -1 means unknown."""
    return -1 if offset is None else offset

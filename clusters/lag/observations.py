"""A group's latest reading, with the history that its figures need. Times are epoch seconds.

They are stored by field name, so a renamed field keeps its stored `name`.
"""

from typing import Literal, NamedTuple

from msgspec import Struct, field

from clusters.lag import stats
from clusters.lag.catch_up import CommitPattern
from clusters.lag.positions import LagPosition, total_backlog, total_lag
from clusters.lag.stats import LagChange, Outlier, Trend

REBALANCING = ("preparing_rebalance", "completing_rebalance", "assigning", "reconciling")
# How long a rewind or a rebalance is reported.
RECENT_SECONDS = 30 * 60

TimeMethod = Literal["next_record", "end_offset_samples", "record_timestamps"]


class StateTransition(NamedTuple):
    at: float
    before: str
    after: str


class Rewind(NamedTuple):
    at: float
    before: int
    after: int


class WriteTime(NamedTuple):
    """When the next unread record was written, and how that is known."""

    at: float
    method: TimeMethod


class NextRecord(NamedTuple):
    """What a `read_committed` fetch from the commit gave."""

    searched_to: int
    offset: int | None = None
    error: str = ""


class Retention(NamedTuple):
    read_at: float
    # None where there is no limit, as on a topic that is only compacted.
    ms: int | None = None
    bytes: int | None = None
    compacted: bool = False
    error: str = ""


class ObservedPartition(LagPosition, kw_only=True, omit_defaults=True):
    # Read only where something is unread.
    last_stable: int | None = None
    next_record: NextRecord | None = None
    written: WriteTime | None = None
    # Only markers lay between the commit and this offset, so their deletion loses nothing.
    markers_until: int | None = None
    missing_replicas: tuple[int, ...] = ()
    offline: bool = False
    # Since when it has had something to read and has not moved its commit.
    waiting_since: float | None = None
    moved_at: float | None = None
    rewind: Rewind | None = None
    # One for each of the topic's `times`, or none.
    commits: list[int] = []
    ends: list[int] = []
    # (end offset, time) of each cycle since the log passed the commit.
    end_samples: list[tuple[int, float]] = field(default_factory=list, name="marks")

    @property
    def nothing_readable(self) -> bool:
        found = self.next_record
        return found is not None and found.offset is None and not found.error

    @property
    def only_markers(self) -> bool:
        """What is left takes up offsets, but no consumer will ever be given it."""
        if self.markers_until is not None and self.markers_until == self.end:
            return True
        return self.nothing_readable and self.last_stable == self.end and not self.lost

    @property
    def lost(self) -> int:
        if self.markers_until is None or self.start is None:
            return super().lost
        return max(0, self.start - self.markers_until)

    @property
    def retention_percent(self) -> float | None:
        return 0.0 if self.only_markers else super().retention_percent

    @property
    def behind(self) -> bool:
        return bool(self.lag) and not self.only_markers

    @property
    def in_open_transaction(self) -> bool:
        """The last stable offset is behind the end, and the group has not read past it."""
        if self.last_stable is None or self.end is None:
            return False
        return self.unread.start <= self.last_stable < self.end

    @property
    def held_back(self) -> bool:
        """It has read all that an open transaction lets it."""
        reached = self.unread.start == self.last_stable or self.nothing_readable
        return self.in_open_transaction and reached

    def waited(self, now: float) -> float:
        return 0.0 if self.waiting_since is None else now - self.waiting_since

    def recent_rewind(self, now: float) -> Rewind | None:
        return self.rewind if self.rewind and now - self.rewind.at <= RECENT_SECONDS else None

    def time_lag(self, now: float) -> float | None:
        if self.lag is None:
            return None
        if not self.behind:
            return 0.0
        return max(0.0, now - self.written.at) if self.written else None


class ObservedTopic(Struct, kw_only=True, omit_defaults=True):
    name: str
    id: str
    # History from before this belongs to an earlier topic or group of the same name.
    since: float
    partitions: list[ObservedPartition]
    # The group is running, and no member subscribes to the topic or commits on it.
    leftover: bool = False
    retention: Retention | None = None
    # The window of recent cycles.
    times: list[float] = []
    lags: list[int] = []
    # How long each of the latest commits took to come.
    commit_gaps: list[float] = []

    @property
    def commit_gap(self) -> float:
        return max(self.commit_gaps, default=0.0)

    @property
    def lag(self) -> int | None:
        return total_lag(self.partitions)

    @property
    def change(self) -> LagChange:
        return stats.lag_change(self.times, self.lags)

    @property
    def velocity(self) -> float | None:
        return self.change.velocity

    @property
    def time_to_close(self) -> int | None:
        return stats.time_to_close(self.lag or 0, self.velocity)

    @property
    def retention_percent(self) -> float | None:
        percents = (partition.retention_percent for partition in self.partitions)
        return max((percent for percent in percents if percent is not None), default=None)

    @property
    def hot_by_lag(self) -> dict[int, Outlier]:
        lags = {p.partition: lag for p in self.partitions if (lag := p.lag) is not None}
        return stats.outliers(lags)

    @property
    def produce_rates(self) -> dict[int, float]:
        rates = {p.partition: stats.slope(self.times, p.ends) for p in self.partitions}
        return {number: rate for number, rate in rates.items() if rate is not None}

    def staleness(self, now: float) -> int | None:
        """Of the worst partition, which a sum over the topic would hide."""
        waits = [int(p.waited(now)) for p in self.partitions if p.behind and not self.leftover]
        return max(waits, default=None)

    def time_lag(self, now: float) -> tuple[float, ObservedPartition] | None:
        """That of the worst partition. It is zero only if no partition is behind."""
        candidates = [p for p in self.partitions if p.behind] or self.partitions
        known = [(seconds, p) for p in candidates if (seconds := p.time_lag(now)) is not None]
        return max(known, key=lambda pair: pair[0], default=None)


class ObservedGroup(Struct, kw_only=True, omit_defaults=True):
    name: str
    observed_at: float
    first_seen: float
    state: str
    state_since: float
    # The reading before `state_since` came shortly before it, and had another state.
    state_since_exact: bool = field(default=False, name="change_witnessed")
    protocol_type: str = ""
    # False for Connect workers and the like, which have no lag.
    consumes: bool = True
    shared: bool = False
    members: int | None = None
    member_digest: int = 0
    # Its members subscribe to them, and they do not exist.
    missing_topics: list[str] = []
    # Why the latest attempt failed. The rest is then from `observed_at`.
    error: str = ""
    topics: list[ObservedTopic] = []
    transitions: list[StateTransition] = []
    # Cycles in a row in which the state changed.
    change_streak: int = 0
    # When the set of members changed. A rebalance that fits between two cycles shows only here.
    member_changes: list[float] = field(default_factory=list, name="reshuffles")
    # When commits last advanced although the group had no members.
    memberless_commits: list[float] = field(default_factory=list, name="solo_commits")
    # Set by a scope that has left out some of its topics. Never stored.
    hidden_topics: bool = False

    @property
    def topic_names(self) -> list[str]:
        return [*(topic.name for topic in self.topics), *self.missing_topics]

    @property
    def partitions(self) -> list[ObservedPartition]:
        return [partition for topic in self.topics for partition in topic.partitions]

    @property
    def lag(self) -> int | None:
        unknown = not self.topics and (self.error or self.consumes)
        return None if unknown else total_lag(self.partitions)

    @property
    def backlog(self) -> int:
        return total_backlog(self.partitions)

    @property
    def change(self) -> LagChange:
        """Of the total, over the readings that all its topics share."""
        series = [dict(zip(t.times, t.lags, strict=True)) for t in self.topics if t.lags]
        times = sorted(set.intersection(*map(set, series))) if series else []
        change = stats.lag_change(times, [sum(lags[at] for lags in series) for at in times])
        return change._replace(trend="stable") if self.lag == 0 and not self.backlog else change

    @property
    def trend(self) -> Trend:
        return self.change.trend

    @property
    def fastest_growing(self) -> ObservedTopic | None:
        """The total can fall while one topic's lag grows."""
        growing = (topic for topic in self.topics if topic.lag and topic.change.trend == "growing")
        return max(growing, key=lambda topic: topic.velocity or 0, default=None)

    @property
    def staleness(self) -> int:
        waits = (topic.staleness(self.observed_at) for topic in self.topics)
        return max((seconds for seconds in waits if seconds is not None), default=-1)

    @property
    def stale(self) -> bool:
        return bool(self.error and self.topics)

    @property
    def errors(self) -> list[str]:
        errors = (self.error, *(p.error for p in self.partitions if not p.orphaned))
        return [error for error in errors if error]

    def commit_pattern(self, topic_name: str, now: float) -> CommitPattern | None:
        for topic in self.topics:
            if topic.name == topic_name and topic.velocity is not None:
                rates = (stats.slope(topic.times, p.commits) for p in topic.partitions)
                moved_at = max((p.moved_at or self.first_seen) for p in topic.partitions)
                return CommitPattern(
                    sum(rate or 0 for rate in rates), topic.commit_gap, now - moved_at
                )
        return None

"""Counts the stored messages that a change of configuration would let Kafka delete."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from math import ceil

from clusters.errors import ClusterError, unwrap_all
from clusters.kafka.offsets import EPOCH, OffsetRange
from clusters.kafka.topics import Topic
from clusters.wording import counted, listed
from clusters.write_rates import SOON, written_in
from tools.context import ToolContext
from tools.topics.batch_reads import ranges_of, write_rate_of
from tools.topics.readers import readers_of
from tools.topics.retention import (
    RETENTION_KEYS,
    ConfigEdits,
    compacts,
    edited,
    is_on,
    lowered_age_limit,
    lowered_size_limit,
)

BY_AGE = "messages older than retention.ms"
BY_SIZE = "messages beyond retention.bytes"
BY_COMPACTION = "messages open to compaction"
IN_REMOTE_STORAGE = "messages only in remote storage"
BY_UNKNOWN_LIMIT = "messages under an unknown retention"
BY_ELECTION = "messages on partitions without a leader"

_TIERED, _UNCLEAN = "remote.storage.enable", "unclean.leader.election.enable"
_LAG = "min.compaction.lag.ms"

# By partition, the first offset that stays.
StartOffsets = Mapping[int, int]


@dataclass(frozen=True)
class ConfigLoss:
    warning: str
    # Upper bounds. None if they could not be counted.
    now: int | None
    soon: int = 0
    # The groups that have not read what is deleted now, and what is deleted now or soon.
    groups: list[str] = field(default_factory=list)
    groups_soon: list[str] = field(default_factory=list)


def count_losses(
    context: ToolContext, topic: Topic, current: Mapping[str, str], edits: ConfigEdits
) -> dict[str, ConfigLoss]:
    """By cause, leaving out those that delete nothing now or soon."""
    losses = {}
    for cause, count in _LossCounter(context, topic, current, edits).causes():
        try:
            loss = count()
        except ClusterError as error:
            loss = ConfigLoss(
                f"An unknown number of {cause} may be deleted for good. {error}", None
            )
        if loss.now != 0 or loss.soon:
            losses[cause] = loss
    return losses


@dataclass
class _LossCounter:
    context: ToolContext
    topic: Topic
    current: Mapping[str, str]
    edits: ConfigEdits

    def causes(self) -> Iterator[tuple[str, Callable[[], ConfigLoss]]]:
        current, edits = self.current, self.edits
        after = edited(current, edits)
        if (age := lowered_age_limit(current, edits)) is not None:
            yield BY_AGE, partial(self._by_age, age)
        if (size := lowered_size_limit(current, edits)) is not None:
            yield BY_SIZE, partial(self._by_size, size)
        lag = int(after.get(_LAG) or 0)
        if compacts(after) and (not compacts(current) or lag < int(current.get(_LAG) or 0)):
            yield BY_COMPACTION, self._by_compaction
        if is_on(current, _TIERED) and not is_on(after, _TIERED):
            yield IN_REMOTE_STORAGE, self._in_remote_storage
        if any(edits.get(key, "") is None for key in RETENTION_KEYS):
            yield BY_UNKNOWN_LIMIT, self._by_unknown_limit
        if not is_on(current, _UNCLEAN) and is_on(after, _UNCLEAN):
            yield BY_ELECTION, self._by_election

    def _by_age(self, limit: int) -> ConfigLoss:
        """Kafka deletes whole segments from the start, so none after the first message to stay."""
        now = datetime.now(UTC)
        age = timedelta(milliseconds=min(limit, (now + SOON - EPOCH) // timedelta(milliseconds=1)))
        return self._of_oldest(
            f"older than retention.ms ({limit})",
            self._first_since(now - age),
            self._first_since(now + SOON - age),
            arriving=self._written_in(SOON - age),
        )

    def _by_size(self, limit: int) -> ConfigLoss:
        beyond = f"beyond retention.bytes ({limit})"
        if is_on(self.current, _TIERED):
            why = f"{beyond}, which counts remote storage, whose size is unknown"
            return self._of_oldest(why, self._ends, arriving=self._written_in(SOON))
        if not self._stored_count:
            return ConfigLoss("", 0)
        sizes = self.context.here.cluster.topics.partition_sizes(self.topic)
        starts = {
            number: held.start + ceil(held.count * max(0, 1 - limit / max(1, sizes[number])))
            for number, held in self._ranges.items()
        }
        room = sum(max(0, limit - size) for size in sizes.values())
        fit = room * self._stored_count // max(1, sum(sizes.values()))
        arriving = max(0, self._written_in(SOON) - fit)
        return self._of_oldest(f"{beyond}, by their average size", starts, arriving=arriving)

    def _by_compaction(self) -> ConfigLoss:
        return self._of_all(
            "Compaction will delete for good, of the {} stored, those that have no key and "
            "those whose key has a later message."
        )

    def _by_unknown_limit(self) -> ConfigLoss:
        return self._of_all("The broker's retention may delete any of the {} stored, for good.")

    def _in_remote_storage(self) -> ConfigLoss:
        starts = self.context.here.cluster.topics.local_start_offsets(self.topic)
        why = f"held only in remote storage, since {_TIERED} goes off"
        return self._of_oldest(why, starts, arriving=self._written_in(SOON))

    def _by_election(self) -> ConfigLoss:
        offline = [at.number for at in self.topic.partitions if at.leader is None]
        warning = (
            f"These partitions have no leader: {listed(offline)}. Kafka will elect any replica "
            "that is up, and the messages that it lacks are lost for good."
        )
        return ConfigLoss(warning, None if offline else 0)

    def _of_oldest(
        self,
        why: str,
        starts: StartOffsets,
        later: StartOffsets | None = None,
        *,
        arriving: int,
    ) -> ConfigLoss:
        now = self._count_before(starts)
        expiring = self._count_before(later or starts) - now
        if now:
            warning = f"Within minutes Kafka may delete up to {counted(now, 'message')} {why}."
            warning += f" Up to {expiring:,} more follow within an hour." if expiring else ""
        else:
            warning = f"No message is yet {why}."
            if expiring:
                warning += f" Within an hour Kafka may delete up to {counted(expiring, 'message')}."
        warning += self._growth_text(arriving) + " Nothing brings deleted messages back."
        if not now + expiring:
            return ConfigLoss(warning, 0, arriving)
        groups = self._groups_behind(starts)
        if groups:
            warning += f" These groups have not read them all: {listed(groups)}."
        warning += "".join(f" {gap}" for gap in readers_of(self.context, self.topic.name).gaps)
        groups_soon = self._groups_behind(later or starts)
        if more := [group for group in groups_soon if group not in groups]:
            warning += f" These groups have yet to read some of those: {listed(more)}."
        return ConfigLoss(warning, now, expiring + arriving, groups, groups_soon)

    def _of_all(self, warning: str) -> ConfigLoss:
        arriving = self._written_in(SOON)
        warning = warning.format(counted(self._stored_count, "message")) + self._growth_text(
            arriving
        )
        return ConfigLoss(warning, self._stored_count, arriving)

    @staticmethod
    def _growth_text(arriving: int) -> str:
        more = f" At the rate that it is written to, an hour adds about {arriving:,} to that."
        return more if arriving else ""

    @cached_property
    def _ranges(self) -> dict[int, OffsetRange]:
        return unwrap_all(ranges_of(self.context, self.topic))

    @property
    def _ends(self) -> StartOffsets:
        return {number: held.end for number, held in self._ranges.items()}

    @property
    def _stored_count(self) -> int:
        return self._count_before(self._ends)

    def _count_before(self, starts: StartOffsets) -> int:
        return sum(max(0, starts[number] - held.start) for number, held in self._ranges.items())

    def _first_since(self, moment: datetime) -> StartOffsets:
        ends = self._ends
        firsts = self.context.here.cluster.topics.first_offsets_at(self.topic.name, ends, moment)
        return {n: end if (at := firsts[n]) is None else min(at, end) for n, end in ends.items()}

    def _written_in(self, span: timedelta) -> int:
        busy = span > timedelta() and self._stored_count
        return written_in(span, write_rate_of(self.context, self.topic)) if busy else 0

    def _groups_behind(self, starts: StartOffsets) -> list[str]:
        return [
            group
            for group, commits in readers_of(self.context, self.topic.name).commits.items()
            if any(
                max(commits.get(n, 0), held.start) < starts[n] for n, held in self._ranges.items()
            )
        ]

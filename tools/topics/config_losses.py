"""Counts the stored messages that a change of configuration would let Kafka delete."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial
from math import ceil

from clusters.errors import ClusterError
from clusters.kafka.client.responses import unwrap_all
from clusters.kafka.log_dirs import partition_sizes
from clusters.kafka.offsets import EPOCH, OffsetRange, local_start_offsets, topic_offsets_at
from clusters.kafka.topics import Topic
from clusters.wording import counted, listed
from clusters.write_rates import SOON, written_in
from tools.context import ToolContext
from tools.topics.batch_reads import ranges_of, write_rate_of
from tools.topics.readers import readers_of
from tools.topics.retention import (
    RETENTION_KEYS,
    Requested,
    compacts,
    edited,
    is_on,
    tightened_age_limit,
    tightened_size_limit,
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
Cuts = Mapping[int, int]


@dataclass(frozen=True)
class Loss:
    warning: str
    # Upper bounds. None if they could not be counted.
    now: int | None
    soon: int = 0
    # Those that have not read what goes now, and what goes now or soon.
    groups: list[str] = field(default_factory=list)
    groups_soon: list[str] = field(default_factory=list)


def count_losses(
    context: ToolContext, topic: Topic, current: Mapping[str, str], edits: Requested
) -> dict[str, Loss]:
    """By cause, leaving out those that delete nothing now or soon."""
    losses = {}
    for cause, count in _Counter(context, topic, current, edits).causes():
        try:
            loss = count()
        except ClusterError as error:
            loss = Loss(f"An unknown number of {cause} may be deleted for good. {error}", None)
        if loss.now != 0 or loss.soon:
            losses[cause] = loss
    return losses


@dataclass
class _Counter:
    context: ToolContext
    topic: Topic
    current: Mapping[str, str]
    edits: Requested

    def causes(self) -> Iterator[tuple[str, Callable[[], Loss]]]:
        current, edits = self.current, self.edits
        after = edited(current, edits)
        if (age := tightened_age_limit(current, edits)) is not None:
            yield BY_AGE, partial(self._by_age, age)
        if (size := tightened_size_limit(current, edits)) is not None:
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

    def _by_age(self, limit: int) -> Loss:
        """Kafka deletes whole segments from the start, so none after the first message to stay."""
        now = datetime.now(UTC)
        age = timedelta(milliseconds=min(limit, (now + SOON - EPOCH) // timedelta(milliseconds=1)))
        return self._from_the_start(
            f"older than retention.ms ({limit})",
            self._first_since(now - age),
            self._first_since(now + SOON - age),
            arriving=self._written_in(SOON - age),
        )

    def _by_size(self, limit: int) -> Loss:
        beyond = f"beyond retention.bytes ({limit})"
        if is_on(self.current, _TIERED):
            why = f"{beyond}, which counts remote storage, whose size is unknown"
            return self._from_the_start(why, self._ends, arriving=self._written_in(SOON))
        if not self._held:
            return Loss("", 0)
        sizes = partition_sizes(self.context.here.connection, self.topic)
        cuts = {
            number: held.start + ceil(held.count * max(0, 1 - limit / max(1, sizes[number])))
            for number, held in self._ranges.items()
        }
        room = sum(max(0, limit - size) for size in sizes.values())
        fit = room * self._held // max(1, sum(sizes.values()))
        arriving = max(0, self._written_in(SOON) - fit)
        return self._from_the_start(f"{beyond}, by their average size", cuts, arriving=arriving)

    def _by_compaction(self) -> Loss:
        return self._of_all(
            "Compaction will delete for good, of the {} stored, those that have no key and "
            "those whose key has a later message."
        )

    def _by_unknown_limit(self) -> Loss:
        return self._of_all("The broker's retention may delete any of the {} stored, for good.")

    def _in_remote_storage(self) -> Loss:
        starts = unwrap_all(local_start_offsets(self.context.here.connection, self.topic.addresses))
        cuts = {address.partition: start for address, start in starts.items()}
        why = f"held only in remote storage, since {_TIERED} goes off"
        return self._from_the_start(why, cuts, arriving=self._written_in(SOON))

    def _by_election(self) -> Loss:
        offline = [at.number for at in self.topic.partitions if at.leader is None]
        warning = (
            f"These partitions have no leader: {listed(offline)}. Kafka will elect any replica "
            "that is up, and the messages that it lacks are lost for good."
        )
        return Loss(warning, None if offline else 0)

    def _from_the_start(
        self, why: str, cuts: Cuts, later: Cuts | None = None, *, arriving: int
    ) -> Loss:
        now = self._before(cuts)
        aging = self._before(later or cuts) - now
        if now:
            warning = f"Within minutes Kafka may delete up to {counted(now, 'message')} {why}."
            warning += f" Up to {aging:,} more follow within an hour." if aging else ""
        else:
            warning = f"No message is yet {why}."
            if aging:
                warning += f" Within an hour Kafka may delete up to {counted(aging, 'message')}."
        warning += self._traffic(arriving) + " Nothing brings deleted messages back."
        if not now + aging:
            return Loss(warning, 0, arriving)
        groups = self._behind(cuts)
        if groups:
            warning += f" These groups have not read them all: {listed(groups)}."
        warning += "".join(f" {gap}" for gap in readers_of(self.context, self.topic.name).warnings)
        groups_soon = self._behind(later or cuts)
        if more := [group for group in groups_soon if group not in groups]:
            warning += f" These groups have yet to read some of those: {listed(more)}."
        return Loss(warning, now, aging + arriving, groups, groups_soon)

    def _of_all(self, warning: str) -> Loss:
        arriving = self._written_in(SOON)
        warning = warning.format(counted(self._held, "message")) + self._traffic(arriving)
        return Loss(warning, self._held, arriving)

    @staticmethod
    def _traffic(arriving: int) -> str:
        more = f" At the rate that it is written to, an hour adds about {arriving:,} to that."
        return more if arriving else ""

    @cached_property
    def _ranges(self) -> dict[int, OffsetRange]:
        return unwrap_all(ranges_of(self.context, self.topic))

    @property
    def _ends(self) -> Cuts:
        return {number: held.end for number, held in self._ranges.items()}

    @property
    def _held(self) -> int:
        return self._before(self._ends)

    def _before(self, cuts: Cuts) -> int:
        return sum(max(0, cuts[number] - held.start) for number, held in self._ranges.items())

    def _first_since(self, moment: datetime) -> Cuts:
        connection, ends = self.context.here.connection, self._ends
        firsts = topic_offsets_at(connection, self.topic.name, ends, moment)
        return {n: end if (at := firsts[n]) is None else min(at, end) for n, end in ends.items()}

    def _written_in(self, span: timedelta) -> int:
        busy = span > timedelta() and self._held
        return written_in(span, write_rate_of(self.context, self.topic)) if busy else 0

    def _behind(self, cuts: Cuts) -> list[str]:
        return [
            group
            for group, commits in readers_of(self.context, self.topic.name).commits.items()
            if any(max(commits.get(n, 0), held.start) < cuts[n] for n, held in self._ranges.items())
        ]

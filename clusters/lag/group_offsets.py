"""Reads where groups stand, with a fixed number of requests however many there are."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound
from clusters.kafka.client.responses import unwrap
from clusters.kafka.commits import Commits, committed_offsets, share_progress
from clusters.kafka.groups import Group, Listing, describe_group, describe_groups
from clusters.kafka.offsets import OffsetRange, offset_ranges
from clusters.kafka.topics import Topic, TopicPartition, describe_topics
from clusters.lag.positions import LagPosition, Owner


@dataclass(frozen=True)
class GroupCommits:
    commits: Commits
    counted_lags: Mapping[TopicPartition, int | None]

    @property
    def topics(self) -> set[str]:
        return {address.topic for address in (*self.commits, *self.counted_lags)}


@dataclass(frozen=True)
class GroupOffsets:
    group: Group
    # Sorted: every partition of each topic that the group subscribes to or has commits on.
    positions: list[LagPosition]


@dataclass(frozen=True)
class Survey:
    offsets_by_group: dict[str, GroupOffsets | ClusterError]
    topics: dict[str, Topic | ClusterError]


Groups = Mapping[str, Group | ClusterError]


def with_members(connection: Connection, listing: Listing) -> dict[str, Group | ClusterError]:
    """The listed groups, described. Those that have gone meanwhile are left out."""
    undescribed = [name for name, group in listing.groups.items() if group.members is None]
    groups = {**listing.groups, **describe_groups(connection, undescribed)}
    return {name: group for name, group in groups.items() if not isinstance(group, NotFound)}


def read_commits(
    connection: Connection, groups: Iterable[Group]
) -> dict[str, GroupCommits | ClusterError]:
    shared = {group.name: group.type == "share" for group in groups}
    classic = committed_offsets(connection, (name for name in shared if not shared[name]))
    progress: dict[str, GroupCommits | ClusterError] = {
        name: found if isinstance(found, ClusterError) else GroupCommits(found, {})
        for name, found in classic.items()
    }
    for name, found in share_progress(connection, filter(shared.get, shared)).items():
        if isinstance(found, ClusterError):
            progress[name] = found
        else:
            starts = {address: at.start for address, at in found.items() if at.start >= 0}
            progress[name] = GroupCommits(
                starts, {address: at.lag for address, at in found.items()}
            )
    return progress


def read_offsets(
    connection: Connection,
    groups: Groups,
    only: Collection[str] | None = None,
    former: Mapping[str, set[str]] | None = None,
) -> Survey:
    """Commits first and log ends after them. `only` names the topics of interest.

    Kafka forgets what a group read if it stops before its first commit. `former` stands in then.
    """
    described = {name: group for name, group in groups.items() if isinstance(group, Group)}
    progress = read_commits(connection, described.values())

    def topics_of(group: Group, found: GroupCommits) -> set[str]:
        names = group.topics | found.topics or (former or {}).get(group.name, set())
        return {name for name in names if only is None or name in only}

    used = {
        name: topics_of(described[name], found)
        for name, found in progress.items()
        if isinstance(found, GroupCommits)
    }
    topics = describe_topics(connection, set().union(*used.values()))
    addresses = {
        name: topic.addresses if isinstance(topic, Topic) else [] for name, topic in topics.items()
    }
    ranges = offset_ranges(connection, (at for listed in addresses.values() for at in listed))

    def offsets(name: str) -> GroupOffsets | ClusterError:
        group = groups[name]
        if isinstance(group, ClusterError):
            return group
        found = progress[name]
        if isinstance(found, ClusterError):
            return found
        owners = group.owners
        named = {at for at in (*found.commits, *owners) if at.topic in used[name]}
        positions = []
        for address in sorted(named.union(*(addresses[topic] for topic in used[name]))):
            position = _position(address, ranges.get(address), topics[address.topic])
            position.committed = found.commits.get(address)
            position.counted_lag = found.counted_lags.get(address)
            if member := owners.get(address):
                position.owner = Owner(member.id, member.client_id, member.host)
            positions.append(position)
        return GroupOffsets(group, positions)

    return Survey({name: offsets(name) for name in groups}, topics)


def standing_of(connection: Connection, name: str) -> GroupOffsets:
    return unwrap(
        read_offsets(connection, {name: describe_group(connection, name)}).offsets_by_group[name]
    )


def uncommitted(connection: Connection, topic: Topic) -> list[LagPosition]:
    """Where a group stands on a topic that it has no commit on."""
    ranges = offset_ranges(connection, topic.addresses)
    return [_position(address, log, topic) for address, log in ranges.items()]


def _position(
    address: TopicPartition, log: OffsetRange | ClusterError | None, topic: Topic | ClusterError
) -> LagPosition:
    position = LagPosition(topic=address.topic, partition=address.partition)
    if isinstance(log, OffsetRange):
        position.start, position.end = log.start, log.end
        return position
    error = log or topic
    if isinstance(error, Topic):
        error = NotFound(f"Topic {address.topic!r} no longer has a partition {address.partition}.")
    position.error, position.orphaned = str(error), isinstance(error, NotFound)
    return position

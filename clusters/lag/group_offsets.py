"""Reads groups' commits and log offsets, with a fixed number of requests however many there are."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from clusters.connection import Connection
from clusters.errors import ClusterError, NotFound
from clusters.kafka.commits import Commits, committed_offsets, share_progress
from clusters.kafka.groups import Group, describe_groups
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


Groups = Mapping[str, Group | ClusterError]


def with_members(connection: Connection, listed: Iterable[Group]) -> Groups:
    """The listed groups, described. Those that have gone meanwhile are left out."""
    groups = {group.name: group for group in listed}
    described = describe_groups(connection, (g.name for g in groups.values() if g.members is None))
    return {name: g for name, g in (groups | described).items() if not isinstance(g, NotFound)}


def read_commits(
    connection: Connection, groups: Iterable[Group], wanted: Callable[[str], bool]
) -> dict[str, GroupCommits | ClusterError]:
    """On the `wanted` topics. A share group's start offsets stand for its commits."""
    shared = {group.name: group.type == "share" for group in groups}
    classic = committed_offsets(connection, (name for name in shared if not shared[name]))
    commits: dict[str, GroupCommits | ClusterError] = {
        name: found
        if isinstance(found, ClusterError)
        else GroupCommits({at: offset for at, offset in found.items() if wanted(at.topic)}, {})
        for name, found in classic.items()
    }
    for name, found in share_progress(connection, filter(shared.get, shared)).items():
        if isinstance(found, ClusterError):
            commits[name] = found
        else:
            rows = {at: row for at, row in found.items() if wanted(at.topic)}
            starts = {at: row.start for at, row in rows.items() if row.start >= 0}
            commits[name] = GroupCommits(starts, {at: row.lag for at, row in rows.items()})
    return commits


def read_offsets(
    connection: Connection,
    groups: Groups,
    wanted: Callable[[str], bool] = lambda _topic: True,
    former: Mapping[str, set[str]] | None = None,
) -> tuple[dict[str, GroupOffsets | ClusterError], dict[str, Topic | ClusterError]]:
    """Each group's offsets on the `wanted` topics, and those topics. Commits are read first.

    Kafka forgets the topics of a group that stops before its first commit. `former` names them.
    """
    described = {name: group for name, group in groups.items() if isinstance(group, Group)}
    commits = read_commits(connection, described.values(), wanted)

    def topics_of(group: Group, found: GroupCommits) -> set[str]:
        names = group.topics | found.topics or (former or {}).get(group.name, set())
        return set(filter(wanted, names))

    used = {
        name: topics_of(described[name], found)
        for name, found in commits.items()
        if isinstance(found, GroupCommits)
    }
    topics = describe_topics(connection, set().union(*used.values()))
    addresses = {
        name: topic.addresses if isinstance(topic, Topic) else [] for name, topic in topics.items()
    }
    ranges = offset_ranges(connection, (at for listed in addresses.values() for at in listed))

    def offsets_of(name: str) -> GroupOffsets | ClusterError:
        group = groups[name]
        if isinstance(group, ClusterError):
            return group
        found = commits[name]
        if isinstance(found, ClusterError):
            return found
        owners = group.owners
        named = {at for at in (*found.commits, *owners) if at.topic in used[name]}
        positions = []
        for address in sorted(named.union(*(addresses[topic] for topic in used[name]))):
            position = log_position(address, ranges.get(address), topics[address.topic])
            position.committed = found.commits.get(address)
            position.counted_lag = found.counted_lags.get(address)
            if member := owners.get(address):
                position.owner = Owner(member.id, member.client_id, member.host)
            positions.append(position)
        return GroupOffsets(group, positions)

    return {name: offsets_of(name) for name in groups}, topics


def log_position(
    address: TopicPartition, log: OffsetRange | ClusterError | None, topic: Topic | ClusterError
) -> LagPosition:
    """A partition's offsets, without any group's commit."""
    position = LagPosition(topic=address.topic, partition=address.partition)
    if isinstance(log, OffsetRange):
        position.start, position.end = log.start, log.end
        return position
    error = log or topic
    if isinstance(error, Topic):
        error = NotFound(f"Topic {address.topic!r} no longer has a partition {address.partition}.")
    position.error, position.orphaned = str(error), isinstance(error, NotFound)
    return position

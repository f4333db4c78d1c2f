"""Groups as Kafka has them now. Members and commits show only the topics in scope."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from clusters.errors import ClusterError, unwrap
from clusters.kafka import commits, groups
from clusters.kafka.client.responses import RequiredPermission
from clusters.kafka.commits import Commit, CommitsByGroup
from clusters.kafka.groups import Group, GroupListing
from clusters.kafka.members import Member
from clusters.kafka.permissions import group_operations, require_permission
from clusters.kafka.topics import TopicPartition
from clusters.lag import group_offsets
from clusters.lag.commit_activity import CommitActivity, Wait, watch_commits
from clusters.lag.group_offsets import GroupCommits, GroupOffsets, Groups
from clusters.scoped.base import ScopedApi

T = TypeVar("T")


class ScopedGroups(ScopedApi):
    def listing(self) -> GroupListing:
        found = groups.list_groups(self._connection)
        return GroupListing(self._scope.visible("group", found.groups), found.errors)

    def with_members(self, listed: Iterable[Group]) -> dict[str, Group | ClusterError]:
        return self._narrowed(group_offsets.with_members(self._connection, self._allowed(listed)))

    def describe(self, name: str, *, write: bool = False) -> Group:
        return unwrap(self.describe_many([self._scope.check("group", name, write=write)])[name])

    def describe_many(self, names: Iterable[str]) -> dict[str, Group | ClusterError]:
        checked = self._scope.check_all("group", names)
        return self._narrowed(groups.describe_groups(self._connection, checked))

    def running(self) -> list[Group | ClusterError]:
        """The consumer groups that have members, described."""
        listed = self.listing().groups.values()
        return list(self.with_members(g for g in listed if g.active and g.consumes).values())

    def committers(self) -> CommitsByGroup:
        """Every group's commits, for finding a topic's readers."""
        found = commits.commits_on(self._connection)
        visible = self._scope.visible("group", found.commits).items()
        return replace(found, commits={name: self._in_scope(offsets) for name, offsets in visible})

    def commits(self, name: str) -> dict[TopicPartition, Commit]:
        checked = self._scope.check("group", name)
        return self._in_scope(commits.group_commits(self._connection, checked))

    def commits_of(self, described: Iterable[Group]) -> dict[str, GroupCommits | ClusterError]:
        return group_offsets.read_commits(self._connection, self._allowed(described), self._shows)

    def offsets(
        self, described: Groups, topics: Collection[str] | None = None
    ) -> dict[str, GroupOffsets | ClusterError]:
        """Each group's commits beside its partitions' offsets, by default on all its topics."""
        return group_offsets.read_offsets(
            self._connection,
            self._scope.visible("group", described),
            lambda topic: (topics is None or topic in topics) and self._shows(topic),
        )[0]

    def watch_commits(self, group: Group, wait: Wait) -> CommitActivity:
        self._scope.check("group", group.name)
        return watch_commits(self._connection, group, wait)

    def require_permission(self, group: Group, operation: str) -> None:
        """Raises what a write would, for the writes that Kafka cannot validate."""
        need = RequiredPermission(operation, "group", self._writable(group.name))
        require_permission(self._connection, group_operations(self._connection, group), need)

    def commit(self, name: str, offsets: Mapping[TopicPartition, Commit]) -> None:
        self._scope.check_all("topic", {address.topic for address in offsets})
        commits.commit_offsets(self._connection, self._writable(name), offsets)

    def delete(self, name: str) -> None:
        groups.delete_group(self._connection, self._writable(name))

    def _writable(self, name: str) -> str:
        return self._scope.check("group", name, write=True)

    def _allowed(self, given: Iterable[Group]) -> list[Group]:
        return [group for group in given if self._scope.allows("group", group.name)]

    def _shows(self, topic: str) -> bool:
        return self._scope.allows("topic", topic)

    def _in_scope(self, by_partition: Mapping[TopicPartition, T]) -> dict[TopicPartition, T]:
        return {at: entry for at, entry in by_partition.items() if self._shows(at.topic)}

    def _narrowed(self, described: Groups) -> dict[str, Group | ClusterError]:
        def narrow(member: Member) -> Member:
            assigned = tuple(at for at in member.assigned if self._shows(at.topic))
            subscribed = tuple(filter(self._shows, member.subscribed))
            return replace(member, assigned=assigned, subscribed=subscribed)

        return {
            name: replace(group, members=tuple(map(narrow, group.members)))
            if isinstance(group, Group) and group.members
            else group
            for name, group in described.items()
        }

"""Groups as Kafka has them now. Members and commits show only the topics in scope."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeVar

from clusters.errors import ClusterError, NotFound, PolicyError, Unreachable, unwrap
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
from clusters.scoped.group_access import GroupApi
from clusters.scoped.hidden_names import error_without_hidden_names, without_hidden_names
from clusters.wording import quoted

T = TypeVar("T")

UNREAD_GROUPS = "A group whose topics could not be read is left out, as it may be out of scope."


@dataclass(frozen=True)
class HiddenReaders:
    # For each readable topic, how many hidden groups have commits or members on it.
    counts: Counter[str] = field(default_factory=Counter)
    # Some hidden groups could not be read.
    incomplete: bool = False


class ScopedGroups(GroupApi):
    """A `Group` that it gives out has been narrowed, and is trusted when it is passed back."""

    def listing(self) -> GroupListing:
        found = groups.list_groups(self._connection)
        if not self._scope.limited:
            return found
        listed = self._scope.visible("group", found.groups)
        errors = [error_without_hidden_names(self._scope, error) for error in found.errors]
        narrowed = self._narrowed(group_offsets.with_members(self._connection, listed.values()))
        shown = {name: group for name, group in narrowed.items() if isinstance(group, Group)}
        unread = narrowed.keys() - shown.keys()
        if not self._scope.follows_topics("group"):
            # `with_members` tries these again, and gives their errors.
            shown |= {name: listed[name] for name in unread}
        elif unread:
            errors.append(ClusterError(UNREAD_GROUPS))
        return GroupListing(dict(sorted(shown.items())), errors)

    def with_members(self, listed: Iterable[Group]) -> dict[str, Group | ClusterError]:
        given = {group.name: group for group in self._allowed(listed)}
        found = group_offsets.with_members(self._connection, given.values())
        fresh = self._narrowed({name: found[name] for name in found if given[name].members is None})
        return {
            name: fresh.get(name, group)
            for name, group in found.items()
            if name in fresh or given[name].members is not None
        }

    def describe(self, name: str, *, write: bool = False) -> Group:
        group = unwrap(self.describe_many([name])[name])
        self._scope.check("group", name, write=write)
        return group

    def describe_many(self, names: Iterable[str]) -> dict[str, Group | ClusterError]:
        found: dict[str, Group | ClusterError] = {}
        allowed = []
        for name in names:
            try:
                allowed.append(self._scope.check("group", name))
            except ClusterError as error:
                found[name] = error
        described = groups.describe_groups(self._connection, allowed)
        narrowed = self._narrowed(described)
        for name, outcome in described.items():
            found[name] = self._answer(name, outcome, narrowed.get(name))
        return dict(sorted(found.items()))

    def running(self) -> list[Group | ClusterError]:
        """The consumer groups that have members, described."""
        listing = self.listing()
        active = (g for g in listing.groups.values() if g.active and g.consumes)
        unread = [error for error in listing.errors if str(error) == UNREAD_GROUPS]
        return [*self.with_members(active).values(), *unread]

    def committers(self) -> CommitsByGroup:
        """Every group's commits, for finding a topic's readers."""
        found = commits.commits_on(self._connection)
        visible = self._scope.visible("group", found.commits).items()
        errors = (without_hidden_names(self._scope, error) for error in found.errors)
        return CommitsByGroup(
            {name: shown for name, offsets in visible if (shown := self._in_scope(offsets))},
            list(dict.fromkeys(errors)),
        )

    def hidden_readers(self) -> HiddenReaders:
        """For a write to a topic, which affects these too. Its counts are not for the caller."""
        if not self._scope.limited or self._scope.follows_topics("group"):
            return HiddenReaders()
        listing = groups.list_groups(self._connection)
        hidden = (g for g in listing.groups.values() if not self._scope.allows("group", g.name))
        described = group_offsets.with_members(self._connection, hidden)
        known = [group for group in described.values() if isinstance(group, Group)]
        committed = self._committed_topics(known)
        read = (t for group in known for t in group.topics | committed.get(group.name, set()))
        incomplete = bool(listing.errors) or len(committed) < len(described)
        return HiddenReaders(Counter(filter(self._shows, read)), incomplete)

    def commits(self, name: str) -> dict[TopicPartition, Commit]:
        checked = self._scope.check("group", name)
        return self._in_scope(commits.group_commits(self._connection, checked))

    def commits_of(self, described: Iterable[Group]) -> dict[str, GroupCommits | ClusterError]:
        return group_offsets.read_commits(self._connection, self._allowed(described), self._shows)

    def offsets(
        self, described: Groups, topics: Collection[str] | None = None
    ) -> dict[str, GroupOffsets | ClusterError]:
        """Each group's commits beside its partitions' offsets, by default on all its topics."""
        for group in described.values():
            if isinstance(group, Group) and not self._scope.allows("group", group.name):
                raise self._scope.out_of_scope("group", group.name)
        return group_offsets.read_offsets(
            self._connection,
            described,
            lambda topic: (topics is None or topic in topics) and self._shows(topic),
        )[0]

    def watch_commits(self, group: Group, wait: Wait) -> CommitActivity:
        self._scope.check("group", group.name)
        found = watch_commits(self._connection, group, wait)
        return CommitActivity(
            {address for address in found.partitions if self._shows(address.topic)},
            [without_hidden_names(self._scope, text, group.name) for text in found.warnings],
        )

    def require_permission(self, group: Group, operation: str) -> None:
        """Raises what a write would, for the writes that Kafka cannot validate."""
        need = RequiredPermission(operation, "group", self._writable(group.name))
        if operation == "DELETE":
            self._refuse_hidden_commits(group)
        require_permission(self._connection, group_operations(self._connection, group), need)

    def commit(self, name: str, offsets: Mapping[TopicPartition, Commit]) -> None:
        self._scope.check_all("topic", {address.topic for address in offsets})
        commits.commit_offsets(self._connection, self._writable(name), offsets)

    def delete(self, name: str) -> None:
        self._writable(name)
        if self._scope.limited:
            self._refuse_hidden_commits(self.describe(name))
        groups.delete_group(self._connection, name)

    def _refuse_hidden_commits(self, group: Group) -> None:
        if not self._scope.limited:
            return
        found = group_offsets.read_commits(self._connection, [group], lambda _topic: True)
        topics = unwrap(found[group.name]).topics
        self._find_state_topics(topics)
        if not all(map(self._shows, topics)):
            raise PolicyError(
                f"Group {quoted(group.name)} also has commits on topics outside this endpoint's "
                "scope, which deleting it would drop. commit_offset with position uncommitted "
                "removes those in scope."
            )

    def _writable(self, name: str) -> str:
        return self._scope.check("group", name, write=True)

    def _allowed(self, given: Iterable[Group]) -> list[Group]:
        return [group for group in given if self._scope.allows("group", group.name)]

    def _in_scope(self, by_partition: Mapping[TopicPartition, T]) -> dict[TopicPartition, T]:
        return {at: entry for at, entry in by_partition.items() if self._shows(at.topic)}

    def _answer(
        self, name: str, described: Group | ClusterError, narrowed: Group | ClusterError | None
    ) -> Group | ClusterError:
        """What a caller who names a group is told. No error shows that a hidden one exists."""
        if not self._scope.limited or isinstance(described, Unreachable):
            return described
        if narrowed is None:
            return self._scope.out_of_scope("group", name)
        unproven = isinstance(narrowed, ClusterError) and self._scope.follows_topics("group")
        if unproven or isinstance(narrowed, NotFound):
            return self._scope.not_found("group", name)
        return narrowed

    def _committed_topics(self, described: Iterable[Group]) -> dict[str, set[str]]:
        """Hidden ones too. A group whose commits could not be read is left out."""
        found = group_offsets.read_commits(self._connection, described, lambda _topic: True)
        return {name: one.topics for name, one in found.items() if isinstance(one, GroupCommits)}

    def _narrowed(self, described: Groups) -> dict[str, Group | ClusterError]:
        """Without the groups that follow topics and have no readable one."""
        if not self._scope.limited:
            return dict(described)
        known = [group for group in described.values() if isinstance(group, Group)]
        committed = self._committed_topics(known)
        self._find_state_topics(chain(*committed.values(), *(group.topics for group in known)))
        found: dict[str, Group | ClusterError] = {}
        for name, group in described.items():
            if isinstance(group, ClusterError):
                found[name] = group
                continue
            topics = group.topics | committed.get(name, set())
            if any(map(self._shows, topics)) or not self._scope.follows_topics("group"):
                found[name] = group if all(map(self._shows, topics)) else self._part_of(group)
            elif name not in committed:
                found[name] = ClusterError(UNREAD_GROUPS)
        return found

    def _part_of(self, group: Group) -> Group:
        def narrow(member: Member) -> Member:
            assigned = tuple(at for at in member.assigned if self._shows(at.topic))
            subscribed = tuple(filter(self._shows, member.subscribed))
            return replace(member, assigned=assigned, subscribed=subscribed)

        everyone = group.members or ()
        members = tuple(m for m in map(narrow, everyone) if m.assigned or m.subscribed)
        return replace(
            group, members=members, hidden_topics=True, hidden_members=len(members) < len(everyone)
        )

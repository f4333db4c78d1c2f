from clusters.errors import ClusterError, NotFound
from clusters.kafka.commits import Committers, commits_on
from clusters.kafka.groups import Group, describe_groups, list_groups
from clusters.scoped.base import ScopedApi


class ScopedGroups(ScopedApi):
    def committers(self) -> Committers:
        """Every group's commits, for finding a topic's readers."""
        found = commits_on(self._connection)
        return Committers(self._scope.visible("group", found.commits), found.errors)

    def running(self) -> list[Group | ClusterError]:
        """The consumer groups that have members, described."""
        listed = self._scope.visible("group", list_groups(self._connection).groups).values()
        names = (group.name for group in listed if group.active and group.consumes)
        described = describe_groups(self._connection, names).values()
        return [group for group in described if not isinstance(group, NotFound)]

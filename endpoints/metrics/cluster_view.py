from collections.abc import Sequence
from dataclasses import dataclass

from clusters.models import Cluster
from clusters.scoped.lag import ScopedLag
from tools.context import Access


@dataclass(frozen=True)
class ClusterView:
    """A cluster as one token sees it, through each of its endpoints there."""

    cluster: Cluster
    endpoints: Sequence[Access]

    @property
    def whole(self) -> bool:
        return any(not access.cluster.scope.limited for access in self.endpoints)

    @property
    def lags(self) -> list[ScopedLag]:
        """One for each scope that adds something."""
        by_scope = {access.cluster.scope.digest: access.cluster.lag for access in self.endpoints}
        return [by_scope[""]] if self.whole else list(by_scope.values())

    def shows_endpoint(self, name: str) -> bool:
        """Other endpoints' calls concern other teams' topics."""
        return self.whole or any(access.endpoint == name for access in self.endpoints)

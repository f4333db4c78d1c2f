from clusters.scoped.base import ScopedApi


class ScopedGroups(ScopedApi):
    pass

from clusters.scoped.base import ScopedApi


class ScopedLag(ScopedApi):
    pass

from clusters.scoped.base import ScopedApi


class ScopedScans(ScopedApi):
    pass

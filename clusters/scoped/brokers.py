from clusters.scoped.base import ScopedApi


class ScopedBrokers(ScopedApi):
    pass

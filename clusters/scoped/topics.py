from clusters.scoped.base import ScopedApi


class ScopedTopics(ScopedApi):
    pass

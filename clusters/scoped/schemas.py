from clusters.scoped.base import ScopedApi


class ScopedSchemas(ScopedApi):
    pass

from clusters.scoped.base import ScopedApi


class ScopedRecords(ScopedApi):
    pass

from dataclasses import replace

from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.scoped.brokers import ScopedBrokers
from clusters.scoped.groups import ScopedGroups
from clusters.scoped.lag import ScopedLag
from clusters.scoped.records import ScopedRecords
from clusters.scoped.scans import ScopedScans
from clusters.scoped.schemas import ScopedSchemas
from clusters.scoped.scope import Scope
from clusters.scoped.topics import ScopedTopics


class ScopedCluster:
    """Each of its parts passes every name through the one `scope`, and gives out no connection."""

    def __init__(
        self, pk: int, connection: Connection, decoding: Decoding, masking: Masking, scope: Scope
    ) -> None:
        self.id, self.name, self.scope = pk, connection.name, scope
        if scope.limited and decoding.registry:
            decoding = replace(decoding, registry=replace(decoding.registry, hides_names=True))
        shared = (pk, connection, decoding, masking, scope)
        self.brokers = ScopedBrokers(*shared)
        self.topics = ScopedTopics(*shared)
        self.records = ScopedRecords(*shared)
        self.scans = ScopedScans(*shared)
        self.schemas = ScopedSchemas(*shared)
        self.groups = ScopedGroups(*shared)
        self.lag = ScopedLag(*shared)

    def __str__(self) -> str:
        return self.name

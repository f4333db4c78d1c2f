from dataclasses import dataclass

from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.scoped.scope import Scope


@dataclass(frozen=True, eq=False)
class ScopedApi:
    """What each part of a `ScopedCluster` holds. Only `clusters.scoped` may read these."""

    _cluster_id: int
    _connection: Connection
    _decoding: Decoding
    _masking: Masking
    _scope: Scope

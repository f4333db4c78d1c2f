"""The playground's cluster layouts, and how large each may grow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

from tools.simulator.size import PRIMARY, TopicSize

REPLICATED = TopicSize(PRIMARY, partitions=3, replication_factor=3)
MIRRORED = TopicSize(PRIMARY, partitions=1, replication_factor=2)


@dataclass(frozen=True)
class Topology:
    name: str
    # Brokers in each zone by default. Empty for a layout that takes no shape.
    zones: tuple[int, ...]
    primary: TopicSize = REPLICATED
    max_brokers: int = 9
    max_partitions: int = 6
    # The highest replication factor, from the brokers in each zone.
    max_replicas: Callable[[Sequence[int]], int] = sum
    max_partitions_per_broker: int | None = None
    allows_diskless: bool = True
    # A diskless topic that the layout brings with it.
    diskless_topic: str = ""

    def partition_limit(self, brokers: int, replicas: int) -> int:
        """The most partitions that a topic with this replication factor may have."""
        per_broker = self.max_partitions_per_broker
        return max(
            count
            for count in range(1, self.max_partitions + 1)
            if per_broker is None
            or replicas * (count // brokers) + min(replicas, count % brokers) <= per_broker
        )


SINGLE_DC = Topology("single-dc", (3,), max_brokers=10, max_partitions=24)
TOPOLOGIES = {
    topology.name: topology
    for topology in (
        SINGLE_DC,
        Topology(
            "active-passive", (2, 2), MIRRORED, max_replicas=itemgetter(0), allows_diskless=False
        ),
        Topology("active-active", (2, 2), MIRRORED, max_replicas=min, allows_diskless=False),
        Topology("stretched-3", (1, 1, 1), max_partitions_per_broker=3),
        Topology("stretched-2-5", ()),
        Topology("diskless-3az", (6,), diskless_topic="clicks"),
    )
}

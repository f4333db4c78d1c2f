"""How the common clients turn a key into a partition."""

from collections.abc import Callable, Collection

from confluent_kafka import consistent, fnv1a, murmur2

# From a key and the number of partitions.
Partitioner = Callable[[bytes, int], int]

JAVA: Partitioner = murmur2
# The defaults of Java, of librdkafka (CRC32) and of Sarama. Of two that fit, the first is taken.
PARTITIONERS: tuple[Partitioner, ...] = (JAVA, consistent, fnv1a)
# Some keys may have been placed by hand, or before the topic got more partitions.
_LEAST_SHARE = 0.8
# A few keys in a few partitions can fit by chance.
_LEAST_ODDS = 50


def recognize_partitioner(placed: Collection[tuple[bytes, int]], count: int) -> Partitioner | None:
    """The one that put these keys in these partitions, if that is clear."""
    # Partitions that have just been added are still empty.
    in_use = max((partition for _, partition in placed), default=0) + 1
    return _fitting(placed, count) or _fitting(placed, in_use)


def _fitting(placed: Collection[tuple[bytes, int]], count: int) -> Partitioner | None:
    fits = {
        partitioner: sum(partitioner(key, count) == partition for key, partition in placed)
        for partitioner in PARTITIONERS
    }
    best = max(fits, key=fits.__getitem__)
    clear = fits[best] >= _LEAST_SHARE * len(placed) and count ** fits[best] >= _LEAST_ODDS
    return best if clear else None

"""Where the playground puts replicas and keys, so that a link can predict both."""

import string
from collections.abc import Iterable, Mapping
from itertools import count, product

KEY_ALPHABET = string.ascii_lowercase + string.digits
UINT32 = 0xFFFFFFFF


def default_replicas(brokers: Iterable[str], partition: int, replication_factor: int) -> list[str]:
    # Sorted as text, so broker-10 comes before broker-2.
    ring = sorted(brokers)
    size = len(ring)
    steps = [1 + (partition // size + turn) % (size - 1) for turn in range(replication_factor - 1)]
    return [ring[(partition + step) % size] for step in (0, *steps)]


def key_partition(key: str, partitions: int) -> int:
    """The playground's own hash of an ASCII key. It is not Kafka's murmur2."""
    a, b = 0xDEADBEEF, 0x41C6CE57
    for unit in key.encode("ascii"):
        a = (a ^ unit) * 2654435761 & UINT32
        b = (b ^ unit) * 1597334677 & UINT32
    a = _mixed(a, b)
    return (a ^ _mixed(b, a)) % partitions


def _mixed(first: int, second: int) -> int:
    return ((first ^ first >> 16) * 2246822507 ^ (second ^ second >> 13) * 3266489909) & UINT32


def find_keys(wanted: Mapping[int, int], partitions: int) -> list[str]:
    """The shortest keys that put the wanted number of records on each partition, in its order."""
    found: dict[int, list[str]] = {partition: [] for partition in sorted(wanted)}
    candidates = (
        "".join(letters) for length in count(1) for letters in product(KEY_ALPHABET, repeat=length)
    )
    missing = sum(wanted.values())
    while missing:
        key = next(candidates)
        partition = key_partition(key, partitions)
        if partition in found and len(found[partition]) < wanted[partition]:
            found[partition].append(key)
            missing -= 1
    return [key for keys in found.values() for key in keys]

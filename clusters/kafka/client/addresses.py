"""Where a cluster's brokers are, as of the latest metadata."""

import random
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clusters.connection import Connection
from clusters.kafka.client.pool import pool

_DEFAULT_PORT = 9092
_ADDRESS = re.compile(r"(?:\w+://)?\[?(.*?)\]?(?::(\d+))?", re.DOTALL)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = _ADDRESS.fullmatch(text)
        assert match
        return cls(match[1], int(match[2] or _DEFAULT_PORT))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass
class KnownBrokers:
    addresses: dict[int, Address] = field(default_factory=dict)
    # The broker that last answered a request which any broker can answer.
    preferred: Address | None = None
    # The oldest and newest version of each request, by API key, on the broker last connected to.
    api_versions: dict[int, tuple[int, int]] = field(default_factory=dict)

    def candidates(self) -> list[Address]:
        """The preferred broker, then the others in random order."""
        shuffled = random.sample(addresses := list(self.addresses.values()), len(addresses))
        return sorted(shuffled, key=lambda address: address != self.preferred)


def known_brokers(connection: Connection) -> KnownBrokers:
    return pool.shared(connection, "brokers", KnownBrokers)


def addresses_in(metadata: Any) -> dict[int, Address]:
    return {broker.node_id: Address(broker.host, broker.port) for broker in metadata.brokers}

"""How to reach a cluster: plain values that key client pools and cross to scan processes."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tls:
    """PEM text. The CA is trusted in addition to the system's roots."""

    ca: str = ""
    certificate: str = ""
    key: str = field(default="", repr=False)


@dataclass(frozen=True)
class Sasl:
    mechanism: str
    user: str = ""
    client_id: str = ""
    zid: str = ""


@dataclass(frozen=True)
class Connection:
    name: str
    brokers: tuple[str, ...]
    tls: Tls | None = None
    sasl: tuple[Sasl, ...] = ()

    @property
    def principal(self) -> str:
        return (self.sasl[0].user if self.sasl else "") or "anonymous"

"""What a cluster knows about its payloads, as plain values that cross to scan processes."""

from dataclasses import dataclass, field

from clusters.connection import Tls


@dataclass(frozen=True)
class RegistrySettings:
    urls: tuple[str, ...]
    user: str = ""
    password: str = field(default="", repr=False)
    bearer_token: str = field(default="", repr=False)
    tls: Tls | None = None


@dataclass(frozen=True)
class FormatRule:
    """The format of the keys or of the values of the topics that match a pattern."""

    topic: str
    part: str
    format: str
    # Avro: the schema's JSON. Protobuf: a serialized FileDescriptorSet.
    schema: bytes = field(default=b"", repr=False)
    message_type: str = ""


@dataclass(frozen=True)
class Decoding:
    registry: RegistrySettings | None = None
    formats: tuple[FormatRule, ...] = ()

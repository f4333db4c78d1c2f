"""Rules that hide parts of a record from an endpoint's callers."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class MaskRule:
    topic: str
    fields: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    key: bool = False
    action: str = "redact"


@dataclass(frozen=True)
class Masking:
    rules: tuple[MaskRule, ...] = ()
    hash_key: bytes = field(default=b"", repr=False)

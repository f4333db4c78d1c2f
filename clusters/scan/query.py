"""What a scan process needs to know of a search, and what it sends back."""

from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID, uuid4

from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.scan.result import MatchSelection, ScanResult
from clusters.scripting import Scripts


class ExportFormat(NamedTuple):
    csv: bool
    gzip: bool

    @classmethod
    def of(cls, file_name: str) -> "ExportFormat":
        name = file_name.strip().lower()
        return cls(csv=name.removesuffix(".gz").endswith(".csv"), gzip=name.endswith(".gz"))


class ScanSource(NamedTuple):
    connection: Connection
    decoding: Decoding
    masking: Masking


@dataclass(frozen=True, kw_only=True)
class ScanQuery:
    topic: str
    scripts: Scripts
    selection: MatchSelection
    committed: bool = False
    # Whether matches of aborted transactions are left out, and only counted apart.
    skips_aborted: bool = False
    # The timestamps, in milliseconds, that a match may have.
    times: range | None = None
    max_value_bytes: int = 512
    export: ExportFormat | None = None
    # Scripts keep their isolate from task to task of one call, and never share it with another.
    call: UUID = field(default_factory=uuid4)


class ExportBlock(NamedTuple):
    """Part of an export: matches that follow each other in one partition, from `offset` up."""

    partition: int
    offset: int
    data: bytes


class ChunkResult(NamedTuple):
    result: ScanResult
    seconds: float
    # The deadline stopped the script in the middle of a record.
    interrupted: bool
    # Why Kafka could not serve some partitions when the chunk ended.
    delays: dict[int, str]

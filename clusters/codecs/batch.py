"""Fetched records as columns, each built when it is first used."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Self

from clusters.kafka.records import Headers, ParsedRecord, RecordRun


class Batch:
    def __init__(self, records: Sequence[ParsedRecord], partitions: Sequence[int] = ()) -> None:
        self._records = records
        self.partitions = partitions

    @classmethod
    def of(cls, runs: Iterable[RecordRun]) -> Self:
        records: list[ParsedRecord] = []
        partitions: list[int] = []
        for run in runs:
            records += run.records
            partitions += [run.partition] * len(run.records)
        return cls(records, partitions)

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, part: slice) -> "Batch":
        return Batch(self._records[part], self.partitions[part])

    @cached_property
    def values(self) -> list[bytes | None]:
        return [record.value for record in self._records]

    @cached_property
    def keys(self) -> list[bytes | None]:
        return [record.key for record in self._records]

    @cached_property
    def headers(self) -> list[Headers]:
        return [record.headers for record in self._records]

    def has_header(self, name: str) -> bool:
        return name in map(itemgetter(0), chain.from_iterable(filter(None, self.headers)))

    @property
    def offsets(self) -> list[int]:
        return [record.offset for record in self._records]

    @cached_property
    def timestamps(self) -> list[int]:
        """Milliseconds since the epoch, or -1 for a record that carries no time."""
        return [record.timestamp for record in self._records]

"""Holds an export's blocks on disk in the order they arrive, and gives them back in order."""

import os
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from clusters.errors import RequestError
from clusters.scan.query import ExportBlock


class StoredBlock(NamedTuple):
    partition: int
    offset: int
    position: int
    length: int


class ExportTooLarge(RequestError):
    def __init__(self) -> None:
        super().__init__(
            "The export is larger than this server allows (KAFKA_MCP_EXPORT_MAX_MB). "
            "Narrow the search, or compress it by ending its name in .gz."
        )


class ExportBuffer:
    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        self._file, self._max_bytes = file, max_bytes
        self._accepted: list[StoredBlock] = []
        self.size = 0

    def write(self, block: ExportBlock) -> StoredBlock:
        """Store a block. It is not part of the export until it is accepted."""
        if self.size + len(block.data) > self._max_bytes:
            raise ExportTooLarge
        position = self._file.tell()
        self._file.write(block.data)
        return StoredBlock(block.partition, block.offset, position, len(block.data))

    def accept(self, blocks: Iterable[StoredBlock]) -> None:
        for block in blocks:
            self._accepted.append(block)
            self.size += block.length
        if self.size > self._max_bytes:
            raise ExportTooLarge

    def chunks(self, *, newest_first: bool) -> Iterator[bytes]:
        self._file.flush()
        sign = -1 if newest_first else 1
        for block in sorted(self._accepted, key=lambda at: (at.partition, sign * at.offset)):
            yield os.pread(self._file.fileno(), block.length, block.position)

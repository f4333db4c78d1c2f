"""Holds an export's blocks on disk in the order they arrive, and gives them back in order."""

import os
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from clusters.errors import RequestError
from clusters.scan.query import Block


class Placed(NamedTuple):
    partition: int
    offset: int
    position: int
    length: int


class TooLarge(RequestError):
    def __init__(self) -> None:
        super().__init__(
            "The export is larger than this server allows (KAFKA_MCP_EXPORT_MAX_MB). "
            "Narrow the search, or compress it by ending its name in .gz."
        )


class ExportBuffer:
    def __init__(self, scratch: IO[bytes], room: int, *, newest_first: bool) -> None:
        self._scratch, self._room, self._newest_first = scratch, room, newest_first
        self._accepted: list[Placed] = []
        self.size = 0

    def write(self, block: Block) -> Placed:
        """Store a block. It is no part of the export until it is accepted."""
        if self.size + len(block.data) > self._room:
            raise TooLarge
        position = self._scratch.tell()
        self._scratch.write(block.data)
        return Placed(block.partition, block.offset, position, len(block.data))

    def accept(self, blocks: Iterable[Placed]) -> None:
        for block in blocks:
            self._accepted.append(block)
            self.size += block.length
        if self.size > self._room:
            raise TooLarge

    def chunks(self) -> Iterator[bytes]:
        self._scratch.flush()
        sign = -1 if self._newest_first else 1
        for block in sorted(self._accepted, key=lambda at: (at.partition, sign * at.offset)):
            yield os.pread(self._scratch.fileno(), block.length, block.position)

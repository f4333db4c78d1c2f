"""Fetched records as columns. Each is built by one loop inside the interpreter, when first used."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter, length_hint
from typing import Any

from confluent_kafka import Message

from clusters.kafka.records import Headers, headers_of, mend_headers


class Batch:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = messages

    def __len__(self) -> int:
        return len(self.messages)

    def _column(self, read: Any) -> list[Any]:
        return list(map(read, self.messages))

    @cached_property
    def values(self) -> list[bytes | None]:
        return self._column(Message.value)

    @cached_property
    def keys(self) -> list[bytes | None]:
        return self._column(Message.key)

    @cached_property
    def headers(self) -> list[Headers]:
        return self._column(headers_of)

    def has_header(self, name: str) -> bool:
        """A sixth of a typical scan, so it is done in one pass and without `headers_of`."""
        unread = iter(self.messages)
        while True:
            headers: Any = filter(None, map(Message.headers, unread))
            try:
                return name in map(itemgetter(0), chain.from_iterable(headers))
            except SystemError:
                mend_headers(self.messages[-1 - length_hint(unread)])

    @property
    def partitions(self) -> list[int]:
        return self._column(Message.partition)

    @property
    def offsets(self) -> list[int]:
        return self._column(Message.offset)

    @property
    def timestamps(self) -> list[int]:
        """Milliseconds since the epoch, or -1 for a record that carries no time."""
        return list(map(itemgetter(1), map(Message.timestamp, self.messages)))

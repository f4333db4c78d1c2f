"""A record as Kafka stores it: bytes, with nothing decoded and nothing masked."""

from __future__ import annotations

import gc
from collections.abc import Sequence
from operator import call
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from confluent_kafka import Message

# In the producer's order. A name may repeat and a value may be null.
Headers = Sequence[tuple[str, bytes | None]]


class Record(NamedTuple):
    partition: int
    offset: int
    # Milliseconds since the epoch; None if the record carries no time.
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: Headers = ()

    @property
    def size(self) -> int:
        in_headers = sum(len(name) + len(value or b"") for name, value in self.headers)
        return len(self.key or b"") + len(self.value or b"") + in_headers


def record_of(message: Message) -> Record:
    fetched: Any = message
    milliseconds = fetched.timestamp()[1]
    return Record(
        fetched.partition(),
        fetched.offset(),
        None if milliseconds == -1 else milliseconds,
        fetched.key(),
        fetched.value(),
        headers_of(message),
    )


def headers_of(message: Message) -> Headers:
    try:
        # Once a plain call has been optimized, Python no longer checks it for this error.
        headers: Any = call(message.headers)
        return headers or ()
    except SystemError:
        return mend_headers(message)


def mend_headers(message: Message) -> Headers:
    """To be called at once when `message.headers()` has raised `SystemError`.

    For a name that is not UTF-8 the library caches a pair with a null pointer in it, which only
    the garbage collector can look at safely. Java, too, replaces such a name.
    """
    fetched: Any = message
    mended = [
        pair if len(gc.get_referents(pair)) == 2 else ("\ufffd", pair[1])
        for pair in fetched.headers()
    ]
    fetched.set_headers(mended)
    return mended

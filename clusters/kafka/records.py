"""A record as Kafka stores it: bytes, with nothing decoded and nothing masked."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

# In the producer's order. A name may repeat and a value may be null.
Headers = Sequence[tuple[str, bytes | None]]
# Why `read_committed` consumers do not see a record. All from the last stable offset on count as
# open: they are in an open transaction, or wait behind one.
TransactionStatus = Literal["aborted", "open"]

NO_TIMESTAMP = -1


class Record(NamedTuple):
    partition: int
    offset: int
    # Milliseconds since the epoch; None if the record carries no time.
    timestamp: int | None
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    transaction: TransactionStatus | None = None

    @property
    def size(self) -> int:
        in_headers = sum(len(name) + len(value or b"") for name, value in self.headers)
        return len(self.key or b"") + len(self.value or b"") + in_headers


class ParsedRecord(Protocol):
    """The batch parser's own object. Making a `Record` of each would cost more than a scan."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class RecordRun(NamedTuple):
    """Records that follow each other in one partition, with the same transaction state."""

    partition: int
    records: list[ParsedRecord]
    transaction: TransactionStatus | None = None
    # Of the batches that they were read from, once decompressed.
    batch_bytes: int = 0

    def record(self, stored: ParsedRecord) -> Record:
        return Record(
            self.partition,
            stored.offset,
            None if stored.timestamp == NO_TIMESTAMP else stored.timestamp,
            stored.key,
            stored.value,
            stored.headers,
            self.transaction,
        )

"""Chooses a keyed record's partition and key bytes from where its key is already stored."""

from dataclasses import dataclass

from clusters.codecs.decoded import Decoded
from clusters.codecs.framing import schema_header
from clusters.codecs.key_matching import LookupKey
from clusters.kafka.records import Record
from clusters.key_location import KeyLocation, SearchLimits, StoredKey
from clusters.producing.destination import Destination

# Compaction keeps a key for ever. Without it, only the order of recent records matters.
COMPACTED_LIMITS = SearchLimits(bytes=128 * 2**20, records=500_000, seconds=10)
RECENT_LIMITS = SearchLimits(bytes=16 * 2**20, records=50_000, seconds=3)


@dataclass(frozen=True, kw_only=True)
class GivenKey:
    data: bytes
    decoded: Decoded
    # What the caller typed, if anything.
    text: str = ""
    # The caller chose these very bytes, so stored ones may not take their place.
    exact: bool = False
    # Its schema id is about to be changed for the destination's.
    translated: bool = False
    # Of a masked topic, where saying that a key is stored could confirm a guess at a masked value.
    masked: bool = False

    @property
    def final_data(self) -> bytes | None:
        return None if self.translated else self.data

    @property
    def lookup(self) -> LookupKey:
        return LookupKey(self.final_data, self.decoded, self.text)


@dataclass(frozen=True)
class Placement:
    key: GivenKey
    location: KeyLocation
    # The stored key whose partition the record goes to.
    best_match: StoredKey | None
    # The caller's own choice of a partition.
    explicit: int | None
    # Another item of the call has this key, and may store a value before this one is written.
    shared: bool

    @property
    def superseded(self) -> StoredKey | None:
        """The stored key whose partition and bytes the record gets."""
        match = self.best_match
        return None if match and self.key.exact and match.data != self.key.data else match

    @property
    def substitute(self) -> StoredKey | None:
        """The stored key whose bytes take the place of the given ones."""
        superseded = self.superseded
        return superseded if superseded and superseded.data != self.key.final_data else None

    @property
    def replaces_no_value(self) -> bool:
        """For certain."""
        uncertain = self.location.incomplete or self.shared
        return not uncertain and (self.superseded is None or self.superseded.deleted)

    def partition(self, key: bytes | None) -> int | None:
        """None if it depends on bytes that are not known yet."""
        if self.explicit is not None:
            return self.explicit
        if self.best_match:
            return self.best_match.partition
        return None if key is None else self.location.partition_of_new(key)

    def with_stored_key(self, record: Record) -> Record:
        if (substitute := self.substitute) is None:
            return record
        # A key's schema may be named in a header, which belongs with the bytes.
        name = schema_header("key")
        headers = [header for header in record.headers if header[0] != name]
        headers += [header for header in substitute.headers if header[0] == name]
        return record._replace(key=substitute.data, headers=headers)


def choose_placement(
    destination: Destination,
    key: GivenKey,
    location: KeyLocation,
    explicit: int | None,
    approved: int | None,
    *,
    shared: bool,
) -> Placement:
    compacted = destination.compacted is not False

    def rank(stored: StoredKey) -> tuple[bool, ...]:
        # One that still has a value comes first, so that a second tombstone reaches the next.
        other_bytes = stored.data != key.final_data
        # A key that is spread over a busy topic has another newest partition at every search.
        unapproved = not compacted and stored.partition != approved
        return key.exact and other_bytes, compacted and stored.deleted, other_bytes, unapproved

    candidates = [stored for stored in location.stored if explicit in (None, stored.partition)]
    return Placement(key, location, min(candidates, key=rank, default=None), explicit, shared)

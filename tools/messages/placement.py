"""Sends a record to where its key is stored, and says no more of the effect than is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from clusters.codecs.decoded import Decoded
from clusters.codecs.decoder import decoder_for
from clusters.codecs.framing import schema_header
from clusters.codecs.key_matching import KeyMatcher, SoughtKey
from clusters.kafka.records import Headers, Record
from clusters.key_location import KeyLocation, KeySearch, SearchLimits, StoredKey
from clusters.wording import listed
from tools.batch import for_each
from tools.context import Access, ToolContext
from tools.declaration import In
from tools.messages.destination import Destination

# Compaction keeps a key for ever. Without it, only the order of recent records is at stake.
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
    def sought(self) -> SoughtKey:
        return SoughtKey(self.final_data, self.decoded, self.text)


@dataclass(frozen=True)
class Placement:
    key: GivenKey
    location: KeyLocation
    # The stored key whose partition the record goes to.
    nearest: StoredKey | None
    # The caller's own choice of a partition.
    explicit: int | None
    # Another item of the call has this key, and may store a value before this one is written.
    shared: bool

    @property
    def reached(self) -> StoredKey | None:
        """The stored key whose partition and bytes the record gets."""
        nearest = self.nearest
        return None if nearest and self.key.exact and nearest.data != self.key.data else nearest

    @property
    def adopted(self) -> StoredKey | None:
        """The stored key whose bytes take the place of the given ones."""
        reached = self.reached
        return reached if reached and reached.data != self.key.final_data else None

    @property
    def reaches_no_value(self) -> bool:
        """For certain."""
        unsure = self.location.incomplete or self.shared
        return not unsure and (self.reached is None or self.reached.deleted)

    def partition(self, key: bytes | None) -> int | None:
        """None if it depends on bytes that are not known yet."""
        if self.explicit is not None:
            return self.explicit
        if self.nearest:
            return self.nearest.partition
        return None if key is None else self.location.partition_of_new(key)

    def with_stored_key(self, record: Record) -> Record:
        if (adopted := self.adopted) is None:
            return record
        # A key's schema may be named in a header, which belongs with the bytes.
        name = schema_header("key")
        headers = [header for header in record.headers if header[0] != name]
        headers += [header for header in adopted.headers if header[0] == name]
        return record._replace(key=adopted.data, headers=headers)


def read_key(access: Access, topic: str, data: bytes, headers: Headers) -> Decoded:
    """Unmasked, so only for comparing."""
    return decoder_for(access.decoding, access.masking, topic).unmasked_keys.decode(data, headers)


def share_key_searches(
    key_of: Callable[[ToolContext, In], tuple[Destination, GivenKey | None]],
    context: ToolContext,
    items: Sequence[In],
) -> None:
    """Collects the keys of a batch, so that each topic is read once for all of them."""
    for outcome in for_each(partial(key_of, context), items) if len(items) > 1 else ():
        if isinstance(outcome, tuple) and (key := outcome[1]):
            _batch_keys(context, outcome[0], key).append(key)


def _batch_keys(context: ToolContext, destination: Destination, key: GivenKey) -> list[GivenKey]:
    # Masked keys go apart, since they would steer how far the search for the others gets.
    name = ("keys", destination.access.cluster.name, destination.topic.name, key.masked)
    return context.keep(name, list)


def _locate(context: ToolContext, destination: Destination, key: GivenKey) -> KeyLocation:
    access, topic = destination.access, destination.topic
    limits = RECENT_LIMITS if destination.compacted is False else COMPACTED_LIMITS
    batch = _batch_keys(context, destination, key)
    keys = batch if key in batch else [key]

    def new_search() -> KeySearch:
        decoder = decoder_for(access.decoding, access.masking, topic.name)
        matcher = KeyMatcher(decoder, [each.sought for each in keys])
        return KeySearch(access.connection, topic, matcher, limits)

    sought = tuple((it.data, it.text, it.translated, it.decoded.text()) for it in keys)
    where = (access.connection, topic.id, topic.name, len(topic.partitions), destination.masked)
    search = context.keep((KeySearch, where, sought, limits), new_search)
    return context.once(search, search.locate)[keys.index(key)]


def place(
    context: ToolContext,
    destination: Destination,
    key: GivenKey,
    explicit: int | None,
    approved: int | None = None,
) -> Placement:
    compacted = destination.compacted is not False
    location = _locate(context, destination, key)

    def rank(stored: StoredKey) -> tuple[bool, ...]:
        # One that still has a value comes first, so that a second tombstone reaches the next.
        other_bytes = stored.data != key.final_data
        # A key that is spread over a busy topic has another newest partition at every look.
        unapproved = not compacted and stored.partition != approved
        return key.exact and other_bytes, compacted and stored.deleted, other_bytes, unapproved

    reachable = [stored for stored in location.stored if explicit in (None, stored.partition)]
    shared = sum(it.data == key.data for it in _batch_keys(context, destination, key)) > 1
    return Placement(key, location, min(reachable, key=rank, default=None), explicit, shared)


def effects(destination: Destination, placement: Placement | None, *, tombstone: bool) -> list[str]:
    """What a record does to its key's earlier records. A masked one has no placement yet."""
    topic, said = f"Topic {destination.topic.name!r}", []
    if destination.compacted is None:
        said.append(
            f"{topic} may be compacted (this server may not read its config), and if so this "
            "record may remove its key's earlier value."
        )
    elif destination.compacted:
        said.append(f"{topic} is compacted. {_compaction(placement, tombstone)}")
    elif tombstone:
        said.append(f"{topic} is not compacted, so a tombstone deletes none of its records.")
    if placement is None:
        return said
    if placement.adopted and placement.adopted.data != placement.key.data:
        said.append(
            "The topic holds this key in other bytes (another schema, spacing or encoding), so "
            "the record takes those."
        )
    elsewhere = _disorder if destination.compacted is False else _left_behind
    return [*said, *elsewhere(placement)]


def _compaction(placement: Placement | None, tombstone: bool) -> str:
    if placement is None:
        return (
            "Because of a mask, whether the key is stored is not disclosed. If it is found, the "
            "record goes there and compaction removes the earlier value."
        )
    if placement.reaches_no_value:
        if tombstone:
            return "This tombstone deletes nothing: it reaches no stored value."
        return "This record becomes its key's value in its partition."
    if placement.reached and not placement.reached.deleted:
        return (
            f"Once compaction runs, this record {'deletes' if tombstone else 'replaces'} the "
            f"value that its key has in partition {placement.reached.partition}."
        )
    if not placement.location.incomplete:
        return "Its key has no value there now. Of this call's records with it, the last one stays."
    return (
        "Whether this record reaches an earlier value is unknown: none was found, and "
        f"{placement.location.incomplete}. Find the key with search_messages, and give its "
        "partition to produce_message."
    )


def _left_behind(placement: Placement) -> list[str]:
    location, reached = placement.location, placement.reached
    if others := [stored for stored in location.stored if stored != reached and not stored.deleted]:
        return [
            f"The key has a value that this record does not reach, in {_partitions(others)}: "
            "compaction needs the same bytes in the same partition. Each such value takes a "
            "tombstone of its own: give its partition, or send the same one with again."
        ]
    if reached and location.incomplete:
        return [f"The key may also have a value elsewhere: {location.incomplete}."]
    return []


def _disorder(placement: Placement) -> list[str]:
    partition = placement.partition(placement.key.final_data)
    if others := [stored for stored in placement.location.stored if stored.partition != partition]:
        return [f"The key has records in {_partitions(others)}, whose ordering with this is lost."]
    return []


def _partitions(stored: list[StoredKey]) -> str:
    numbers = sorted({each.partition for each in stored})
    return f"partition{'s' if len(numbers) > 1 else ''} {listed(numbers)}"

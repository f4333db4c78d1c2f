"""Looks up the keys of a batch together, and warns of a record's effect on its key."""

from collections.abc import Callable, Sequence
from functools import partial

from clusters.key_location import StoredKey
from clusters.producing.destination import Destination
from clusters.producing.placement import GivenKey, Placement, choose_placement
from clusters.scoped.cluster import ScopedCluster
from clusters.wording import listed
from tools.batch import for_each
from tools.context import ToolContext
from tools.declaration import In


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
    # Masked keys are searched separately, since they would affect how far the others' search gets.
    name = ("keys", destination.cluster, destination.topic.name, key.masked)
    return context.keep(name, list)


def place(
    context: ToolContext,
    cluster: ScopedCluster,
    destination: Destination,
    key: GivenKey,
    explicit: int | None,
    approved: int | None = None,
) -> Placement:
    batch = _batch_keys(context, destination, key)
    keys = batch if key in batch else [key]
    search = cluster.records.key_search(destination, keys, context.keep)
    location = context.once(search, search.locate)[keys.index(key)]
    shared = sum(it.data == key.data for it in batch) > 1
    return choose_placement(destination, key, location, explicit, approved, shared=shared)


def key_warnings(
    destination: Destination, placement: Placement | None, *, tombstone: bool
) -> list[str]:
    """What a record does to its key's earlier records. A masked one has no placement yet."""
    topic, warnings = f"Topic {destination.topic.name!r}", []
    if destination.compacted is None:
        warnings.append(
            f"{topic} may be compacted (this server may not read its config), and if so this "
            "record may remove its key's earlier value."
        )
    elif destination.compacted:
        warnings.append(f"{topic} is compacted. {_compaction_text(placement, tombstone)}")
    elif tombstone:
        warnings.append(f"{topic} is not compacted, so a tombstone deletes none of its records.")
    if placement is None:
        return warnings
    if placement.substitute and placement.substitute.data != placement.key.data:
        warnings.append(
            "The topic holds this key in other bytes (another schema, spacing or encoding), so "
            "the record takes those."
        )
    elsewhere = _ordering_warning if destination.compacted is False else _other_values_warning
    return [*warnings, *elsewhere(placement)]


def _compaction_text(placement: Placement | None, tombstone: bool) -> str:
    if placement is None:
        return (
            "Because of a mask, whether the key is stored is not disclosed. If it is found, the "
            "record goes there and compaction removes the earlier value."
        )
    if placement.replaces_no_value:
        if tombstone:
            return "This tombstone deletes nothing: it reaches no stored value."
        return "This record becomes its key's value in its partition."
    if placement.superseded and not placement.superseded.deleted:
        return (
            f"Once compaction runs, this record {'deletes' if tombstone else 'replaces'} the "
            f"value that its key has in partition {placement.superseded.partition}."
        )
    if not placement.location.incomplete:
        return "Its key has no value there now. Of this call's records with it, the last one stays."
    return (
        "Whether this record reaches an earlier value is unknown: none was found, and "
        f"{placement.location.incomplete}. Find the key with search_messages, and give its "
        "partition to produce_message."
    )


def _other_values_warning(placement: Placement) -> list[str]:
    location, superseded = placement.location, placement.superseded
    if others := [it for it in location.stored if it != superseded and not it.deleted]:
        return [
            f"The key has a value that this record does not reach, in {_partitions(others)}: "
            "compaction needs the same bytes in the same partition. Each such value takes a "
            "tombstone of its own: give its partition, or send the same one with again."
        ]
    if superseded and location.incomplete:
        return [f"The key may also have a value elsewhere: {location.incomplete}."]
    return []


def _ordering_warning(placement: Placement) -> list[str]:
    partition = placement.partition(placement.key.final_data)
    if others := [stored for stored in placement.location.stored if stored.partition != partition]:
        return [f"The key has records in {_partitions(others)}, whose ordering with this is lost."]
    return []


def _partitions(stored: list[StoredKey]) -> str:
    numbers = sorted({each.partition for each in stored})
    return f"partition{'s' if len(numbers) > 1 else ''} {listed(numbers)}"

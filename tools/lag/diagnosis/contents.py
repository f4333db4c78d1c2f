"""What sets one record apart from its neighbours. It sees only what masks have left."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from clusters.codecs.decoded import Decoded, DecodedRecord
from tools.messages.profile import json_fields

# So few records say too little about what is usual.
_ENOUGH = 3
_DIFFERENCES = 10
_LARGE_BYTES = 10_000


@dataclass(frozen=True)
class Inspection:
    # None if the record could not be judged, and `error` says why.
    fails_to_decode: bool | None = None
    error: str = ""
    # These quote the record's field names.
    differences: list[str] = field(default_factory=list)
    neighbours: int = 0


@dataclass(frozen=True)
class DominantKey:
    # None for records without a key.
    key: str | None
    share: float
    sampled: int


def inspect(
    record: DecodedRecord, before: Sequence[DecodedRecord], after: Sequence[DecodedRecord]
) -> Inspection:
    # The consumer has coped with those before. Those after may share the fault.
    peers = before if len(before) >= _ENOUGH else [*before, *after]
    for part in ("value", "key"):
        own: Decoded = getattr(record, part)
        others = [getattr(peer, part) for peer in peers]
        if own.error and (own.registry_unreachable or _mostly([o.error for o in others])):
            return Inspection(error=f"This server cannot decode the topic's records. {own.error}")
        # A text key may happen to look like JSON, so only a value is judged by its neighbours.
        if error := own.error or (part == "value" and _unstructured(own, others)):
            return Inspection(True, error, neighbours=len(peers))
    differences = _differences(record, peers)[:_DIFFERENCES] if peers else []
    return Inspection(False, "", differences, len(peers))


def _mostly(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) > len(flags)


def _unstructured(value: Decoded, others: Sequence[Decoded]) -> str:
    usual = {other.format for other in others if other.structured}
    if value.format in ("text", "binary") and _mostly([other.structured for other in others]):
        return f"The value is plain {value.format} among {' and '.join(sorted(usual))} values."
    return ""


def _differences(record: DecodedRecord, peers: Sequence[DecodedRecord]) -> list[str]:
    value, values = record.value, [peer.value for peer in peers]
    found = []
    if record.key.format == "null" and all(peer.key.format != "null" for peer in peers):
        found.append("it has no key")
    if record.value_bytes > max(_LARGE_BYTES, 10 * max(peer.value_bytes for peer in peers)):
        found.append(f"its value is far larger, at {record.value_bytes} bytes")
    if value.format not in {other.format for other in values}:
        kind = "it is a tombstone" if value.format == "null" else f"its format is {value.format}"
        return [kind, *found]
    for name in ("schema_id", "schema_guid", "message_type"):
        if getattr(value, name) not in {getattr(other, name) for other in values}:
            found.append(f"its {name} is {getattr(value, name) or 'absent'}")
    comparable = [peer for peer in peers if peer.value.format == value.format]
    return found + _field_differences(record, comparable)


def _field_differences(record: DecodedRecord, peers: Sequence[DecodedRecord]) -> list[str]:
    own = {leaf.path: leaf.types for leaf in json_fields([record])}
    shapes = [{leaf.path for leaf in json_fields([peer])} for peer in peers]
    usual = {leaf.path: leaf.types for leaf in json_fields(peers)}
    found = [
        f"{path} is {'/'.join(types)}, not {'/'.join(usual[path])}"
        for path, types in own.items()
        if path in usual and not set(types) <= set(usual[path])
    ]
    found += [f"{path} is missing" for path in sorted(set.intersection(*shapes) - own.keys())]
    # Where the neighbours differ among themselves, a new field is nothing unusual.
    if all(shape == shapes[0] for shape in shapes):
        found += [f"{path} is new" for path in own if path not in usual]
    return found

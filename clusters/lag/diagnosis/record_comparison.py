"""Compares a record with its neighbours, after masking, to find a poison message."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from clusters.codecs.decoded import Decoded, DecodedRecord
from clusters.codecs.leaves import leaves_of
from clusters.codecs.profile import json_fields

# Fewer records do not show what is usual.
_MIN_PEERS = 3
_LATER_PEERS = 10
_DIFFERENCES = 10
_LARGE_BYTES = 10_000
# The fields of a larger value are not compared: its document takes many times its size.
_COMPARED_BYTES = 2**18


@dataclass(frozen=True)
class Inspection:
    # None if the record could not be inspected, and `error` says why.
    fails_to_decode: bool | None = None
    error: str = ""
    # These quote the record's field names.
    differences: list[str] = field(default_factory=list)
    neighbours: int = 0
    # Of the record that was inspected, and how many others lie between the commit and it.
    offset: int | None = None
    preceded_by: int = 0
    examined: int = 0
    # The group has already passed a record that does not decode.
    passed_another: bool = False

    @property
    def suspicious(self) -> bool:
        return bool(self.fails_to_decode or self.differences)


@dataclass(frozen=True)
class DominantKey:
    # None for records without a key.
    key: str | None
    share: float
    sampled: int


def for_comparison(record: DecodedRecord) -> DecodedRecord:
    """Without what is too large to keep."""
    key, value = structs.replace(record.key, document=None, stored=None), record.value
    if record.value_bytes > _COMPARED_BYTES:
        value = structs.replace(value, document=None, stored=None)
    return structs.replace(record, key=key, value=value, headers=[])


def inspect(
    record: DecodedRecord, before: Sequence[DecodedRecord], after: Sequence[DecodedRecord]
) -> Inspection:
    return _Peers(before, after).inspect(record)


def find_poison_message(
    unread: Sequence[DecodedRecord], before: Sequence[DecodedRecord], *, shapes: bool
) -> Inspection:
    """The likeliest poison message, or else the next record.

    Consumers commit in batches, so the record that stops one is seldom the first after its commit.
    """
    first, onward = inspect(unread[0], before, unread[1:]), _Peers(before, unread)
    index, found = 0, first
    if first.fails_to_decode is False:
        later = dict(enumerate(unread[1:], 1))
        broken = (n for n, record in later.items() if onward.failure(record).fails_to_decode)
        index = next(broken, 0)
        if not index and shapes and not first.suspicious:
            index = _first_outlier([n for n in later if onward.differences(later[n])], len(unread))
        found = onward.inspect(unread[index]) if index else first
    return replace(
        found,
        offset=unread[index].offset,
        preceded_by=index,
        examined=len(unread),
        passed_another=any(onward.failure(record).fails_to_decode for record in before),
    )


def _first_outlier(differing: list[int], count: int) -> int:
    """Scattered differences are normal. A few, or all from some record on, are not."""
    significant = differing and (
        len(differing) <= _MIN_PEERS or len(differing) == count - differing[0]
    )
    return differing[0] if significant else 0


class _Peers:
    """What is usual on a partition."""

    def __init__(self, before: Sequence[DecodedRecord], after: Sequence[DecodedRecord]) -> None:
        # The consumer has processed those before. Those after may share the fault.
        self._records = before if len(before) >= _MIN_PEERS else [*before, *after[:_LATER_PEERS]]
        self._values = [record.value for record in self._records]

    def inspect(self, record: DecodedRecord) -> Inspection:
        found = self.failure(record)
        if found.fails_to_decode is not False:
            return found
        return replace(found, differences=self.differences(record)[:_DIFFERENCES])

    def failure(self, record: DecodedRecord) -> Inspection:
        for part in ("value", "key"):
            own: Decoded = getattr(record, part)
            others = (getattr(peer, part).error for peer in self._records)
            if own.error and (own.registry_unreachable or _mostly([*others])):
                reason = f"This server cannot decode the topic's records. {own.error}"
                return Inspection(error=reason)
            # A text key may happen to look like JSON, so only values are compared.
            if error := own.error or (part == "value" and self._unstructured(own)):
                return Inspection(True, error, neighbours=len(self._records))
        return Inspection(False, neighbours=len(self._records))

    def differences(self, record: DecodedRecord) -> list[str]:
        peers, value, found = self._records, record.value, []
        if not peers:
            return []
        if record.key.format == "null" and all(peer.key.format != "null" for peer in peers):
            found.append("it has no key")
        if record.value_bytes > max(_LARGE_BYTES, 10 * max(peer.value_bytes for peer in peers)):
            found.append(f"its value is far larger, at {record.value_bytes} bytes")
        if all(value.format != other.format for other in self._values):
            gone = value.format == "null"
            return ["it is a tombstone" if gone else f"its format is {value.format}", *found]
        for name in ("schema_id", "schema_guid", "message_type"):
            if all(getattr(value, name) != getattr(other, name) for other in self._values):
                found.append(f"its {name} is {getattr(value, name) or 'absent'}")
        if _is_comparable(record) and value.format in self._fields:
            found += self._fields[value.format].differences(record)
        return found

    def _unstructured(self, value: Decoded) -> str:
        if value.format not in ("text", "binary"):
            return ""
        if not _mostly([other.structured for other in self._values]):
            return ""
        usual = {other.format for other in self._values if other.structured}
        return f"The value is plain {value.format} among {' and '.join(sorted(usual))} values."

    @cached_property
    def _fields(self) -> dict[str, "_FieldTypes"]:
        kept = [peer for peer in self._records if _is_comparable(peer)]
        formats = {peer.value.format for peer in kept}
        return {name: _FieldTypes([p for p in kept if p.value.format == name]) for name in formats}


class _FieldTypes:
    """The field paths and types of some records of one format."""

    def __init__(self, records: Sequence[DecodedRecord]) -> None:
        shapes = [{leaf.path for leaf in json_fields([record])} for record in records]
        self._types = {leaf.path: leaf.types for leaf in json_fields(records)}
        self._in_all = set.intersection(*shapes)

    def differences(self, record: DecodedRecord) -> list[str]:
        own, usual = {leaf.path: leaf.types for leaf in json_fields([record])}, self._types
        found = [
            f"{path} is {'/'.join(types)}, not {'/'.join(usual[path])}"
            for path, types in own.items()
            if path in usual and not set(types) <= set(usual[path])
        ]
        found += [f"{path} is missing" for path in sorted(self._in_all - own.keys())]
        # Where the neighbours differ among themselves, a new field is nothing unusual.
        if len(self._in_all) == len(usual):
            found += [f"{path} is new" for path in own if path not in usual]
        return found


def _is_comparable(record: DecodedRecord) -> bool:
    """All its fields can be seen, so one that is not found is really missing."""
    return record.value_bytes <= _COMPARED_BYTES and leaves_of(record.value.document)[1]


def _mostly(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) > len(flags)

"""Masks many documents at once, a member at a time, skipping the members that need no masking.

Every value that a path may match, or that may embed a document, goes to `FieldMasker`.
"""

from itertools import chain, compress, count, islice, repeat
from operator import is_
from typing import Any

from clusters.codecs.masks.embedded import may_embed
from clusters.codecs.masks.fields import FieldMasker, are_plain_lists, are_plain_objects
from clusters.codecs.masks.parts import HiddenValues
from clusters.codecs.masks.paths import MatchState
from clusters.codecs.masks.repeats import Hide

MIN_ROWS = 4
LEVELS = 12
# Objects that share fewer of their names than one in this many are maps, and are taken singly.
MAX_SPARSENESS = 4

_ABSENT = ...


def masked_column(
    nodes: list[Any],
    records: list[HiddenValues],
    state: MatchState,
    hide: Hide,
    levels: int = LEVELS,
) -> list[Any]:
    """`nodes[i]` belongs to `records[i]`. The same list comes back if no node is replaced."""
    kinds = set(map(type, nodes))
    if not state.may_match and kinds.isdisjoint((dict, list)):
        texts = nodes if kinds == {str} else filter(str.__instancecheck__, nodes)
        if str not in kinds or not any(map(may_embed, set(texts))):
            return nodes
    if len(kinds) > 1:
        return _by_kind(nodes, kinds, records, state, hide, levels)
    if kinds <= {type(_ABSENT)}:
        return nodes
    if kinds <= {dict, list}:
        is_entered = levels and len(nodes) >= MIN_ROWS
        if is_entered and not (state.masked or state.masked_unless_list):
            enter = _objects if dict in kinds else _lists
            if enter(nodes, records, state, hide, levels - 1):
                return nodes
    elif not state.may_match:
        # Among many ids, a few look like base64 or hex.
        masker, shown = FieldMasker(records[0], hide), list(nodes)
        for at in compress(count(), map(may_embed, nodes)):
            masker.hidden = records[at]
            shown[at] = masker.masked(nodes[at], state)
        return nodes if shown == nodes else shown
    masker = FieldMasker(records[0], hide)
    return [masker.masked(node, state) for masker.hidden, node in zip(records, nodes, strict=True)]


def _by_kind(
    nodes: list[Any],
    kinds: set[type],
    records: list[HiddenValues],
    state: MatchState,
    hide: Hide,
    levels: int,
) -> list[Any]:
    shown = nodes
    for kind in kinds:
        chosen = list(map(is_, map(type, nodes), repeat(kind)))
        group = list(compress(nodes, chosen))
        masked = masked_column(group, list(compress(records, chosen)), state, hide, levels)
        if masked is not group:
            each = iter(masked)
            shown = [
                next(each) if taken else node for node, taken in zip(shown, chosen, strict=True)
            ]
    return shown


def _objects(
    nodes: list[dict[str, Any]],
    records: list[HiddenValues],
    state: MatchState,
    hide: Hide,
    levels: int,
) -> bool:
    names: set[str] = set().union(*nodes)
    is_sparse = len(names) * len(nodes) > MAX_SPARSENESS * sum(map(len, nodes))
    if is_sparse or not are_plain_objects(names):
        return False
    for name in names:
        members = list(map(dict.get, nodes, repeat(name), repeat(_ABSENT)))
        masked = masked_column(members, records, state.member(name), hide, levels)
        if masked is not members:
            for node, member in zip(nodes, masked, strict=True):
                if member is not _ABSENT:
                    node[name] = member
    return True


def _lists(
    nodes: list[list[Any]], records: list[HiddenValues], state: MatchState, hide: Hide, levels: int
) -> bool:
    items = list(chain.from_iterable(nodes))
    if not are_plain_lists(nodes, set(map(type, items))):
        return False
    containers = list(chain.from_iterable(map(repeat, records, map(len, nodes))))
    masked = masked_column(items, containers, state.item(), hide, levels)
    if masked is not items:
        rest = iter(masked)
        for node in nodes:
            node[:] = islice(rest, len(node))
    return True

"""Hides the credentials that other systems keep in Kafka, whatever an endpoint's rules are."""

import re
from contextlib import suppress
from itertools import compress
from operator import not_
from typing import Any

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.field_selection import Fields
from clusters.codecs.masks.credentials import QuotedCredentials, is_harmless, names_a_credential
from clusters.codecs.masks.embedded import scalar_text
from clusters.codecs.masks.parts import (
    HiddenValues,
    Parts,
    TextMasker,
    exact_document,
    with_document,
    withheld,
)
from clusters.codecs.masks.repeats import REDACTED, redact
from clusters.codecs.plain import guess
from clusters.kafka.state_topics import StateKind, state_by_name, state_by_record

_WITH_CREDENTIALS = {
    StateKind.CONNECT_CONFIGS,
    StateKind.CONNECT_STATUS,
    StateKind.CONNECT_OFFSETS,
    StateKind.SCHEMA_HISTORY,
    StateKind.KSQL_COMMANDS,
    StateKind.PLATFORM,
}
# Quick tests that match every record in which `state_by_record` would find one of those.
_KEY = rb'connector-|task-|session-key|status-[ct]|\["[^"]++",\{|\{"schema":null,"payload":\['
_MAY_BE_KEY = re.compile(_KEY).match
_MAY_HOLD_KEY = re.compile(rb"\n(?:%b)" % _KEY).search
_MAY_BE_HISTORY = re.compile(rb'\{\s*"source"\s*:\s*\{').match
# The members in which those records have credentials.
_MEMBERS = {"properties", "payload", "key", "trace", "ddl"}

_WHY = "the record holds credentials"


def is_state_topic(topic: str) -> bool:
    """Also where MirrorMaker has put a cluster's name before the topic's."""
    names = topic.split(".")
    return any(state_by_name(".".join(names[at:])) in _WITH_CREDENTIALS for at in range(len(names)))


def is_state_record(key: bytes | None, value: bytes | None) -> bool:
    if not value or not (_MAY_BE_KEY(key) if key else _MAY_BE_HISTORY(value)):
        return False
    return state_by_record(key, value) in _WITH_CREDENTIALS


def may_hold_credentials(part: str, fields: Fields) -> bool:
    """Most scripts read no such field, and then no record needs looking at."""
    return part == "key" or (
        part == "value" and (fields is None or not _MEMBERS.isdisjoint(fields))
    )


def holds_state_records(batch: Batch) -> bool:
    """Runs no Python loop over the records of an ordinary topic."""
    keys = batch.keys
    keyless = () if all(keys) else filter(None, compress(batch.values, map(not_, keys)))
    if _MAY_HOLD_KEY(b"\n".join((b"", *filter(None, keys)))) or any(map(_MAY_BE_HISTORY, keyless)):
        return any(map(is_state_record, keys, batch.values))
    return False


def without_credentials(
    key: Decoded, value: Decoded, headers: list[Header], *, hide_traces: bool
) -> Parts:
    """A part that has none comes back as it is."""
    hidden = HiddenValues()
    stored = _readable(key), _readable(value)
    named = [_without_named_in(part, hidden, hide_traces) for part in stored]
    # To hide a password such as "postgres" in the connector's class would give it away.
    hidden.values = {text: redact for text in hidden.values if not _is_word(text)}
    shown = TextMasker(hidden, QuotedCredentials()).masked(named[0], named[1], [])
    return _chosen(key, stored[0], shown[0]), _chosen(value, stored[1], shown[1]), headers


def _readable(part: Decoded) -> Decoded:
    """A topic's format may call JSON binary, and a binary format may hold text."""
    if part.format != "binary":
        return part
    with suppress(RecursionError):
        if (guessed := guess(part.document)).format != "binary":
            return guessed
    return Decoded("text", scalar_text(part.document))


def _chosen(part: Decoded, readable: Decoded, shown: Decoded) -> Decoded:
    if shown is readable:
        return part
    return shown if readable is part else withheld(part, _WHY)


def _without_named_in(part: Decoded, hidden: HiddenValues, hide_traces: bool) -> Decoded:
    if not part.structured:
        is_cut_short = part.format == "text" and part.document.lstrip().startswith('{"')
        return withheld(part, _WHY) if is_cut_short else part
    try:
        document = exact_document(part)
        changed = _without_named(document, hidden, hide_traces)
        return part if changed == document else with_document(part, changed)
    except RecursionError:
        return withheld(part, _WHY)


def _without_named(node: Any, hidden: HiddenValues, hide_traces: bool) -> Any:
    if not isinstance(node, dict | list):
        return node
    copy: Any = node.copy()
    for name, member in node.items() if isinstance(node, dict) else enumerate(node):
        if name == "trace" and member and hide_traces:
            copy[name] = REDACTED
        elif (
            type(name) is str and names_a_credential(name) and not is_harmless(scalar_text(member))
        ):
            copy[name] = hidden.hide(member, redact)
        else:
            copy[name] = _without_named(member, hidden, hide_traces)
    return copy


def _is_word(text: str) -> bool:
    return len(text) < 12 and text.isalpha()

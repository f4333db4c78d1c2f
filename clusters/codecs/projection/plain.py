"""Shortcuts for JSON, for text and for headers."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, filterfalse
from operator import itemgetter
from typing import Any

import msgspec

from clusters.codecs.plain import OPENS_JSON
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.rows import Shortcut, object_type
from clusters.kafka.records import Headers

# Everything that is JSON, and little else.
MAY_BE_JSON = re.compile(
    rb'(?:\xef\xbb\xbf)?+\s*+([\[{"].*[\]}"]|[\d.eE+-]++|true|false|null)\s*+', re.DOTALL
)


def json_shortcut(fields: Fields, start: int = 0) -> Shortcut[bytes]:
    """Checks all of the syntax, and copies the wanted members as they are spelt."""
    decode = msgspec.json.Decoder(_json_type(fields)).decode

    def shortcut(payloads: list[bytes]) -> list[Any]:
        bodies = [payload[start:] for payload in payloads] if start else payloads
        # msgspec does not check the UTF-8 of what it skips.
        beyond_ascii: Iterator[bytes] = filterfalse(bytes.isascii, bodies)
        b"".join(beyond_ascii).decode()
        return list(map(decode, bodies))

    return shortcut


def _json_type(fields: Fields, nested: bool = False) -> Any:
    if fields is None:
        return msgspec.Raw
    kind = object_type({name: _json_type(inner, nested=True) for name, inner in fields.items()})
    return kind | None if nested else kind


def any_text(payloads: list[bytes]) -> list[str]:
    return list(map(bytes.decode, payloads))


def text_but_not_json(payloads: list[bytes]) -> list[str]:
    if any(map(MAY_BE_JSON.fullmatch, payloads)):
        raise ValueError("may be JSON")
    return any_text(payloads)


def text_unlike_a_document(payloads: list[bytes]) -> list[str]:
    """A mask withholds even a document that was cut short."""
    if any(map(OPENS_JSON.match, payloads)):
        raise ValueError("may be a document")
    return any_text(payloads)


def json_or_text_shortcut(fields: Fields) -> Shortcut[bytes]:
    as_json = json_shortcut(fields)
    return lambda payloads: (
        as_json(payloads) if MAY_BE_JSON.fullmatch(payloads[0]) else text_but_not_json(payloads)
    )


def headers_shortcut(fields: Fields, is_text: Callable[[str], bool]) -> Shortcut[Headers]:
    def shortcut(batch: list[Headers]) -> list[dict[str, str | None]]:
        wanted = set(map(itemgetter(0), chain.from_iterable(batch))) if fields is None else fields
        if not all(map(is_text, wanted)):
            raise ValueError("a header is masked, or may be a number")
        rows = []
        for headers in batch:
            row = {}
            for name, value in headers:
                if name in wanted:
                    row[name] = None if value is None else value.decode()
            rows.append(row)
        return rows

    return shortcut

"""Batch decoders for JSON, text, binary and headers."""

import re
from collections.abc import Iterator
from itertools import chain, compress, filterfalse
from operator import itemgetter
from typing import Any

import msgspec

from clusters.codecs.documents import OPENS_JSON, check_depths, quote_non_finite
from clusters.codecs.field_selection import Fields
from clusters.codecs.headers import NUMERIC_HEADERS
from clusters.codecs.projection.base import BatchDecoder, Projection, first_of, selection_type
from clusters.codecs.projection.columns import Binaries, Column
from clusters.kafka.records import Headers

# Everything that is JSON, and little else.
MAY_BE_JSON = re.compile(
    rb'(?:\xef\xbb\xbf)?+\s*+([\[{"].*[\]}"]|[\d.eE+-]++|true|false|null)\s*+', re.DOTALL
)
_MAY_OPEN_JSON = bytes(byte in b'\xef \t\r\n[{"-0123456789tfn' for byte in range(256))
# Everything that is UTF-8, and little else. Failing to decode takes several times as long.
_MAY_BE_TEXT = re.compile(rb"(?:[\0-\x7f]++|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2,3})*+")


def guessing_decoder(projection: Projection) -> BatchDecoder[bytes]:
    """For payloads with neither a topic format nor a schema id."""
    if projection.is_key:
        return first_of(any_text, binary_but_not_text)
    strict, with_nan = _strict_json(projection.fields), _json_with_nan(projection.fields)
    return first_of(strict, text_but_not_json, with_nan, binary_but_not_text)


def json_decoder(projection: Projection) -> BatchDecoder[bytes] | None:
    """A script gets a key that has no schema as text, even if it is JSON."""
    return None if projection.is_key else json_schema_decoder(projection)


def json_schema_decoder(projection: Projection) -> BatchDecoder[bytes]:
    _, start, fields, is_key = projection
    strict = _strict_json(fields, start)
    return strict if is_key else first_of(strict, _json_with_nan(fields, start))


def text_decoder(projection: Projection) -> BatchDecoder[bytes]:
    return any_text if projection.is_key else text_but_not_json


def binary_decoder(_: Projection) -> BatchDecoder[bytes]:
    return Binaries.of


def _bodies(payloads: list[bytes], start: int) -> list[bytes]:
    return [payload[start:] for payload in payloads] if start else payloads


def _strict_json(fields: Fields, start: int = 0) -> BatchDecoder[bytes]:
    """Checks all of the syntax, and copies the wanted members byte for byte."""
    decode = msgspec.json.Decoder(selection_type(fields, msgspec.Raw)).decode

    def decode_batch(payloads: list[bytes]) -> list[Any]:
        bodies = _bodies(payloads, start)
        rows = list(map(decode, bodies))
        # msgspec does not check the UTF-8 of what it skips.
        beyond_ascii: Iterator[bytes] = filterfalse(bytes.isascii, bodies)
        b"".join(beyond_ascii).decode()
        check_depths(bodies)
        return rows

    return decode_batch


def _json_with_nan(fields: Fields, start: int = 0) -> BatchDecoder[bytes]:
    as_json = _strict_json(fields)

    def decode_batch(payloads: list[bytes]) -> Column:
        if not OPENS_JSON.match(payloads[0], start):
            raise ValueError("is no document")
        return as_json(list(map(quote_non_finite, _bodies(payloads, start))))

    return decode_batch


def any_text(payloads: list[bytes]) -> list[str]:
    return list(map(bytes.decode, payloads))


def text_but_not_json(payloads: list[bytes]) -> list[str]:
    texts = any_text(payloads)
    opens = bytes(map(itemgetter(0), payloads)).translate(_MAY_OPEN_JSON)
    candidates = list(compress(payloads, opens))
    if any(map(MAY_BE_JSON.fullmatch, candidates)):
        raise ValueError("may be JSON")
    # Even a document that was cut short can be too deep to decode.
    check_depths(candidates)
    return texts


def binary_but_not_text(payloads: list[bytes]) -> Binaries:
    if any(map(_MAY_BE_TEXT.fullmatch, payloads)):
        raise ValueError("may be text")
    return Binaries.of(payloads)


def headers_decoder(fields: Fields) -> BatchDecoder[Headers]:
    def decode_batch(batch: list[Headers]) -> list[dict[str, str | None]]:
        wanted = set(map(itemgetter(0), chain.from_iterable(batch))) if fields is None else fields
        if not NUMERIC_HEADERS.keys().isdisjoint(wanted):
            raise ValueError("a header may be a number")
        rows = []
        for headers in batch:
            row = {}
            for name, value in headers:
                if name in wanted:
                    row[name] = None if value is None else value.decode()
            rows.append(row)
        return rows

    return decode_batch

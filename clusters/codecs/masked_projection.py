"""Projection for a masked topic, where one part of a record affects what another shows."""

from contextlib import suppress
from itertools import compress, count, repeat, starmap
from operator import is_not
from typing import Any, cast

from msgspec import Raw

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.field_selection import Fields, select
from clusters.codecs.headers import decode_header
from clusters.codecs.masks.masker import Masker
from clusters.codecs.masks.parts import PROVENANCE_PREFIX, HiddenValues
from clusters.codecs.projection.base import Projected

_FALLBACK = ...


def masked_part(decoder: TopicDecoder, part: str, fields: Fields, batch: Batch) -> Projected:
    """Looks for repeats only in `fields` of the one part."""
    rows: dict[int, bytes] = {}
    if masker := decoder.masker_for(batch):
        with suppress(RecursionError):
            rows = _rows(decoder, masker, part, fields, batch)
    projected = Projected(len(batch))
    if rows:
        projected.pieces.append((list(rows), Raw(b"[%b]" % b",".join(rows.values()))))
    if len(rows) < len(batch):
        present = getattr(batch, part if part == "headers" else f"{part}s")
        projected.left += [
            at for at, each in enumerate(present) if each is not None and at not in rows
        ]
    return projected


def _rows(
    decoder: TopicDecoder, masker: Masker, part: str, fields: Fields, batch: Batch
) -> dict[int, bytes]:
    """By index, the JSON that a script may see of each record whose value has fields."""
    key_decoder, value_decoder = decoder.unmasked_keys, decoder.unmasked_values
    documents = value_decoder.documents(
        cast(list[bytes], list(filter(None, batch.values))),
        list(compress(batch.headers, batch.values)),
        batch.has_header(value_decoder.header_name),
    )
    taken = list(map(isinstance, documents, repeat((dict, list))))
    indexes = list(compress(compress(count(), batch.values), taken))
    keys, headers = [batch.keys[at] for at in indexes], [batch.headers[at] for at in indexes]
    records = [HiddenValues() for _ in indexes]
    documents = masker.masked_documents(list(compress(documents, taken)), records)

    has_format = key_decoder.rule or batch.has_header(key_decoder.header_name)
    masked = {
        at: masker.masked_key_and_headers(
            key_decoder.decode(keys[at], headers[at]),
            list(starmap(decode_header, headers[at])),
            records[at],
        )
        for at in (
            range(len(keys)) if has_format else masker.may_mask_key_or_headers(keys, headers)
        )
    }
    if part == "value":
        pieces = list(map(select, documents, repeat(fields)))
    elif part == "key":
        pieces = [
            _key(masked[at][0]) if at in masked else None if key is None else key.decode()
            for at, key in enumerate(keys)
        ]
    else:
        pieces = [
            _headers(
                masked[at][1] if at in masked else list(starmap(decode_header, own)),
                fields,
            )
            for at, own in enumerate(headers)
        ]
    taken = list(map(is_not, pieces, repeat(_FALLBACK)))
    rows = masker.shown_json(list(compress(pieces, taken)), list(compress(records, taken)))
    return {at: row for at, row in zip(compress(indexes, taken), rows, strict=True) if row}


def _key(key: Decoded) -> Any:
    """A script gets a JSON key as text."""
    return _FALLBACK if key.format in ("json", "binary") or key.stored else key.document


def _headers(headers: list[Header], fields: Fields) -> Any:
    shown = select({name: value for name, value, _ in headers}, fields)
    needs_fallback = any(
        type(each) is bytes or name.startswith(PROVENANCE_PREFIX) for name, each in shown.items()
    )
    return _FALLBACK if needs_fallback else shown

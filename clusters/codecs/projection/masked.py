"""The shortcut for a masked topic, where one part of a record bears on what another shows."""

from contextlib import suppress
from typing import Any

from msgspec import Raw

from clusters.codecs.decoded import Decoded, Header
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.mask_parts import OWN_HEADERS
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields, cut
from clusters.codecs.projection.shortcuts import Projected

_LEFT = ...


def masked_part(decoder: TopicDecoder, part: str, fields: Fields, batch: Batch) -> Projected:
    """Looks for repeats only in `fields` of the one part."""
    places, rows = [], []
    with suppress(RecursionError):
        for place, (key, document, headers, as_json) in decoder.masked_fields(batch, part):
            if part == "value":
                shown = cut(document, fields)
            else:
                shown = _key(key) if part == "key" else _headers(headers, fields)
            if shown is not _LEFT and (row := as_json(shown)):
                places.append(place)
                rows.append(row)
    projected = Projected(len(batch))
    if places:
        projected.pieces.append((places, Raw(b"[%b]" % b",".join(rows))))
    taken = set(places)
    present = getattr(batch, part if part == "headers" else f"{part}s")
    projected.left += [
        at for at, each in enumerate(present) if each is not None and at not in taken
    ]
    return projected


def _key(key: Decoded) -> Any:
    """A script gets a JSON key as text."""
    return _LEFT if key.format in ("json", "binary") or key.stored else key.document


def _headers(headers: list[Header], fields: Fields) -> Any:
    shown = cut({name: value for name, value, _ in headers}, fields)
    is_odd = any(
        type(each) is bytes or name.startswith(OWN_HEADERS) for name, each in shown.items()
    )
    return _LEFT if is_odd else shown

"""Sorts a batch's keys or values by how they are framed, and gives each kind to its shortcut."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import compress, count, repeat
from operator import itemgetter, not_
from typing import cast

from clusters.codecs.decoded import Codec, Undecodable
from clusters.codecs.decoder import Frame, TopicDecoder
from clusters.codecs.formats import FORMATS, load
from clusters.codecs.projection.base import (
    Projected,
    Projection,
    Shortcut,
    Unsuited,
    record_by_record,
)
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.masked import masked_part
from clusters.codecs.projection.plain import guessing_decoder, headers_shortcut
from clusters.errors import ClusterError

# A codec, or None for a guess, and where the body starts.
Kind = tuple[Codec | None, int]


def projector(decoder: TopicDecoder, part: str, fields: Fields) -> Callable[[Batch], Projected]:
    """Reads `fields` of each key, value or set of headers, as a script would see them."""
    unmasked = (
        partial(_headers, fields) if part == "headers" else _Payloads(decoder, part, fields).project
    )

    def project(batch: Batch) -> Projected:
        if decoder.may_hide(part, fields, batch):
            return masked_part(decoder, part, fields, batch)
        return unmasked(batch)

    return project


def _headers(fields: Fields, batch: Batch) -> Projected:
    projected = Projected(len(batch))
    projected.attempt(headers_shortcut(fields), batch.headers, range(len(batch)))
    return projected


def _batch_decoder(
    fields: Fields, is_key: bool, codec: Codec | None, start: int
) -> Shortcut[bytes] | None:
    projection = Projection(codec, start, fields, is_key)
    make = load(FORMATS[codec.format].projection) if codec else guessing_decoder
    try:
        return make(projection)
    except Unsuited:
        return record_by_record(projection)


class _Payloads:
    def __init__(self, decoder: TopicDecoder, part: str, fields: Fields) -> None:
        self._is_key = part == "key"
        self._frames = decoder.unmasked_keys if self._is_key else decoder.unmasked_values
        self._shortcut = cache(partial(_batch_decoder, fields, self._is_key))

    def project(self, batch: Batch) -> Projected:
        payloads = batch.keys if self._is_key else batch.values
        projected = Projected(len(batch))
        for kind, places in self._kinds(payloads, batch):
            if shortcut := kind and self._shortcut(*kind):
                alike = payloads if len(places) == len(batch) else [payloads[at] for at in places]
                projected.attempt(shortcut, cast(list[bytes], alike), places)
            else:
                projected.left += places
        return projected

    def _kinds(
        self, payloads: list[bytes | None], batch: Batch
    ) -> Iterable[tuple[Kind | None, Sequence[int]]]:
        """None is for the plain path. A null needs neither."""
        usual, is_usual = self._usual_kind(payloads, batch)
        if usual and all(is_usual):
            return [(usual, range(len(batch)))]
        kinds: dict[Kind | None, list[int]] = defaultdict(list)
        if any(is_usual):
            kinds[usual] += compress(count(), is_usual)
        for place in compress(count(), map(not_, is_usual)):
            if (payload := payloads[place]) is not None:
                kind = None
                with suppress(Undecodable, ClusterError):
                    if payload:
                        kind = _kind(self._frames.frame(payload, batch.headers[place]))
                kinds[kind].append(place)
        return [(kind, sorted(places)) for kind, places in kinds.items()]

    def _usual_kind(
        self, payloads: list[bytes | None], batch: Batch
    ) -> tuple[Kind | None, Sequence[object]]:
        """The first payload's, and which surely share it. No step of Python is taken for each."""
        first = next(filter(None, payloads), None)
        if first and (self._frames.rule or not batch.has_header(self._frames.header_name)):
            with suppress(Undecodable, ClusterError):
                frame = self._frames.frame(first)
                if self._frames.rule:
                    return _kind(frame), payloads
                filled = payloads if all(payloads) else [each or b"\0" for each in payloads]
                present = cast(list[bytes], filled)
                if frame:
                    prefixes = repeat(first[: frame.start])
                    return _kind(frame), list(map(bytes.startswith, present, prefixes))
                # A prefix starts with a zero byte.
                return _kind(None), list(map(itemgetter(0), present))
        return None, [False] * len(payloads)


def _kind(frame: Frame | None) -> Kind:
    return (frame.codec, frame.start) if frame else (None, 0)

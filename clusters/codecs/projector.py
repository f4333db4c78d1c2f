"""Groups a batch's keys or values by codec, and passes each group to its batch decoder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import compress, count, repeat
from operator import itemgetter, not_
from typing import cast

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import Codec, Undecodable
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.field_selection import Fields
from clusters.codecs.formats import FORMATS, load
from clusters.codecs.masked_projection import masked_part
from clusters.codecs.part_decoder import ResolvedCodec
from clusters.codecs.projection.base import (
    BatchDecoder,
    NotProjectable,
    Projected,
    Projection,
    record_by_record,
)
from clusters.codecs.projection.plain import guessing_decoder, headers_decoder
from clusters.errors import ClusterError

# A codec, or None for a guess, and where the body starts.
Kind = tuple[Codec | None, int]


def projector(decoder: TopicDecoder, part: str, fields: Fields) -> Callable[[Batch], Projected]:
    """Reads `fields` of each key, value or set of headers, as a script would see them."""
    unmasked = (
        partial(_headers, fields)
        if part == "headers"
        else _PayloadProjector(decoder, part, fields).project
    )

    def project(batch: Batch) -> Projected:
        if decoder.may_hide(part, fields, batch):
            return masked_part(decoder, part, fields, batch)
        return unmasked(batch)

    return project


def _headers(fields: Fields, batch: Batch) -> Projected:
    projected = Projected(len(batch))
    projected.decode(headers_decoder(fields), batch.headers, range(len(batch)))
    return projected


def _batch_decoder(
    fields: Fields, is_key: bool, codec: Codec | None, start: int
) -> BatchDecoder[bytes] | None:
    projection = Projection(codec, start, fields, is_key)
    make = load(FORMATS[codec.format].projection) if codec else guessing_decoder
    try:
        return make(projection)
    except NotProjectable:
        return record_by_record(projection)


class _PayloadProjector:
    def __init__(self, decoder: TopicDecoder, part: str, fields: Fields) -> None:
        self._is_key = part == "key"
        self._decoder = decoder.unmasked_keys if self._is_key else decoder.unmasked_values
        self._decoder_of = cache(partial(_batch_decoder, fields, self._is_key))

    def project(self, batch: Batch) -> Projected:
        payloads = batch.keys if self._is_key else batch.values
        projected = Projected(len(batch))
        for kind, indexes in self._kinds(payloads, batch):
            if decode_batch := kind and self._decoder_of(*kind):
                group = payloads if len(indexes) == len(batch) else [payloads[at] for at in indexes]
                projected.decode(decode_batch, cast(list[bytes], group), indexes)
            else:
                projected.left += indexes
        return projected

    def _kinds(
        self, payloads: list[bytes | None], batch: Batch
    ) -> Iterable[tuple[Kind | None, Sequence[int]]]:
        """The kind None falls back to `TopicDecoder`. Null payloads are left out."""
        usual, is_usual = self._usual_kind(payloads, batch)
        if usual and all(is_usual):
            return [(usual, range(len(batch)))]
        kinds: dict[Kind | None, list[int]] = defaultdict(list)
        if any(is_usual):
            kinds[usual] += compress(count(), is_usual)
        for index in compress(count(), map(not_, is_usual)):
            if (payload := payloads[index]) is not None:
                kind = None
                with suppress(Undecodable, ClusterError):
                    if payload:
                        kind = _kind(self._decoder.resolve(payload, batch.headers[index]))
                kinds[kind].append(index)
        return [(kind, sorted(indexes)) for kind, indexes in kinds.items()]

    def _usual_kind(
        self, payloads: list[bytes | None], batch: Batch
    ) -> tuple[Kind | None, Sequence[object]]:
        """The first payload's kind, and which payloads share it, found without a Python loop."""
        first = next(filter(None, payloads), None)
        if first and (self._decoder.rule or not batch.has_header(self._decoder.header_name)):
            with suppress(Undecodable, ClusterError):
                resolved = self._decoder.resolve(first)
                if self._decoder.rule:
                    return _kind(resolved), payloads
                filled = payloads if all(payloads) else [each or b"\0" for each in payloads]
                present = cast(list[bytes], filled)
                if resolved:
                    prefixes = repeat(first[: resolved.start])
                    return _kind(resolved), list(map(bytes.startswith, present, prefixes))
                # A prefix starts with a zero byte.
                return _kind(None), list(map(itemgetter(0), present))
        return None, [False] * len(payloads)


def _kind(resolved: ResolvedCodec | None) -> Kind:
    return (resolved.codec, resolved.start) if resolved else (None, 0)

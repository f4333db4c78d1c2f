"""Sorts a batch's keys or values by how they are framed, and gives each kind to its shortcut."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import repeat
from typing import Any, cast

from clusters.codecs.decoded import Codec, Undecodable
from clusters.codecs.decoder import Frame, TopicDecoder
from clusters.codecs.projection import plain
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.rows import Projected, Shortcut, Unsuited, attempt
from clusters.errors import ClusterError

# A codec, or None for a guess, and where the body starts.
Kind = tuple[Codec | None, int]


def projector(decoder: TopicDecoder, part: str, fields: Fields) -> Callable[[Batch], Projected]:
    """Reads `fields` of each key, value or set of headers, as a script would see them."""
    if part == "headers":
        shortcut = plain.headers_shortcut(fields, decoder.header_is_text)
        return lambda batch: attempt(shortcut, batch.headers)
    return _Payloads(decoder, part, fields).project


class _Payloads:
    def __init__(self, decoder: TopicDecoder, part: str, fields: Fields) -> None:
        self._part = part
        self._fields = fields
        self._frames = decoder.unmasked_keys if part == "key" else decoder.unmasked_values
        self._decoder = decoder
        self._shortcut = cache(self._make_shortcut)

    def project(self, batch: Batch) -> Projected:
        payloads = batch.keys if self._part == "key" else batch.values
        if kind := self._only_kind(payloads, batch):
            return self._attempt(kind, cast(list[bytes], payloads))
        whole = Projected([None] * len(batch), [])
        for kind, indexes in self._kinds(payloads, batch).items():
            piece = self._attempt(kind, [payloads[index] or b"" for index in indexes])
            for index, row in zip(indexes, piece.rows, strict=True):
                whole.rows[index] = row
            whole.left += [indexes[index] for index in piece.left]
        return whole

    def _only_kind(self, payloads: list[bytes | None], batch: Batch) -> Kind | None:
        """The usual case, which is told without a step of Python for each record."""
        if not all(payloads):
            return None
        present = cast(list[bytes], payloads)
        if not self._frames.rule and batch.has_header(self._frames.header_name):
            return None
        with suppress(Undecodable, ClusterError):
            if frame := self._frames.frame(first := present[0]):
                alike = all(map(bytes.startswith, present, repeat(first[: frame.start])))
            else:
                # A prefix starts with a zero byte, and so would sort first.
                alike = min(present)[0] != 0
            return _kind(frame) if alike else None
        return None

    def _kinds(self, payloads: list[bytes | None], batch: Batch) -> dict[Kind | None, list[int]]:
        """None is for the plain path. A null needs neither."""
        kinds: dict[Kind | None, list[int]] = defaultdict(list)
        for index, (payload, headers) in enumerate(zip(payloads, batch.headers, strict=True)):
            if payload is not None:
                try:
                    kind = _kind(self._frames.frame(payload, headers)) if payload else None
                except (Undecodable, ClusterError):
                    kind = None
                kinds[kind].append(index)
        return kinds

    def _attempt(self, kind: Kind | None, payloads: list[bytes]) -> Projected:
        shortcut = kind and self._shortcut(*kind)
        return attempt(shortcut, payloads) if shortcut else Projected.none_of(len(payloads))

    def _make_shortcut(self, codec: Codec | None, start: int) -> Shortcut[bytes] | None:
        masked = self._decoder.masked
        if self._part == "key" and (codec is None or codec.format == "text"):
            if masked:
                return None if self._decoder.masks_key else plain.text_unlike_a_document
            return plain.any_text
        if self._decoder.hides(self._part, self._fields):
            return None
        if codec is None:
            choose = plain.json_shortcut if masked else plain.json_or_text_shortcut
            return choose(self._fields)
        if codec.format == "json_schema" or (codec.format, self._part) == ("json", "value"):
            return plain.json_shortcut(self._fields, start)
        if codec.format == "text" and not masked:
            return plain.text_but_not_json
        with suppress(Unsuited):
            return _schema_shortcut(codec, start, self._fields)
        return None


def _schema_shortcut(codec: Any, start: int, fields: Fields) -> Shortcut[bytes]:
    """Their libraries cost time and memory to import, so each loads when first needed."""
    if codec.format == "avro":
        from clusters.codecs.projection.avro import avro_shortcut

        return avro_shortcut(codec.type, start, fields)
    if codec.format == "protobuf":
        from clusters.codecs.projection.protobuf import protobuf_shortcut

        return protobuf_shortcut(codec.descriptor, start, fields)
    raise Unsuited


def _kind(frame: Frame | None) -> Kind:
    return (frame.codec, frame.start) if frame else (None, 0)

"""Batch decoders for MessagePack whose keys are strings.

All of each record is read, since a fault anywhere in it makes it undecodable.
"""

import sys
from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import msgpack
import msgspec
from msgspec import Raw
from msgspec.msgpack import Decoder, Ext

from clusters.codecs.decoded import MAX_DEPTH
from clusters.codecs.documents import check_depths
from clusters.codecs.projection.base import (
    BatchDecoder,
    Projection,
    first_of,
    record_by_record,
    selection_type,
)

# msgspec has no recursive types, and each level that is expanded doubles their size.
LEVELS = 8

_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
# What is shown as it is.
_Scalar = None | bool | int | str | _Finite

_decode_anything = Decoder(ext_hook=lambda code, data: msgpack.ExtType(code, bytes(data))).decode
_write_anything = msgspec.json.Encoder(order="sorted").encode


def msgpack_decoder(projection: Projection) -> BatchDecoder[bytes]:
    codec, _, fields, _ = projection
    wanted = selection_type(fields, Any)
    decode_wanted = Decoder(wanted).decode
    write = msgspec.json.Encoder(
        order="sorted", enc_hook=lambda extension: codec.read(msgspec.msgpack.encode(extension), 0)
    ).encode

    def whole_like_json(payloads: list[bytes]) -> Raw:
        return Raw(write(list(map(_decoder(_Scalar), payloads))))

    def like_json(payloads: list[bytes]) -> Raw:
        # Reading twice costs less than keeping a batch of whole documents.
        deque(map(_decoder(_Scalar), payloads), maxlen=0)
        return Raw(write(list(map(decode_wanted, payloads))))

    def like_json_where_read(payloads: list[bytes]) -> Raw:
        try:
            documents = list(map(decode_wanted, payloads))
            _decoder(_Scalar)(msgspec.msgpack.encode(documents))
            check_depths(list(map(_write_anything, map(_decode_anything, payloads))), MAX_DEPTH)
        except TypeError:
            raise ValueError("a key is not a string") from None
        return Raw(write(documents))

    def with_extensions(payloads: list[bytes]) -> Raw:
        documents = list(map(_decoder(_Scalar | Ext), payloads))
        column = Raw(write(msgspec.convert(documents, list[wanted])))  # type: ignore[valid-type]
        # msgspec has not looked inside them.
        for payload in payloads:
            msgpack.unpackb(payload, raw=True)
        return column

    if fields is None:
        return first_of(whole_like_json, with_extensions, record_by_record(projection))
    return first_of(like_json, like_json_where_read, with_extensions, record_by_record(projection))


@cache
def _decoder(scalar: Any) -> Callable[[bytes], Any]:
    value = scalar
    for _ in range(LEVELS):
        value = scalar | list[value] | dict[str, value]  # type: ignore[valid-type]
    return Decoder(value).decode

"""A shortcut for MessagePack that holds only what JSON could, and extensions such as timestamps."""

import sys
from functools import cache, partial
from typing import Annotated, Any

import msgpack
import msgspec
from msgspec.msgpack import Decoder, Ext

from clusters.codecs.messagepack import MsgpackCodec
from clusters.codecs.projection.fields import Fields
from clusters.codecs.projection.shortcuts import Shortcut, cut_type, first_of

# msgspec has no recursive types, and each level that is spelt out doubles their size.
LEVELS = 8

_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
_Scalar = None | bool | int | str | _Finite


def msgpack_shortcut(codec: MsgpackCodec, fields: Fields) -> Shortcut[bytes]:
    """All of each record is read, since a fault anywhere in it makes it undecodable."""
    wanted = list[cut_type(fields, Any)]  # type: ignore[misc,valid-type]
    write = msgspec.json.Encoder(
        order="sorted", enc_hook=lambda extension: codec.read(msgspec.msgpack.encode(extension), 0)
    ).encode

    def shortcut(scalar: Any, payloads: list[bytes]) -> msgspec.Raw:
        documents = list(map(_decoder(scalar).decode, payloads))
        return msgspec.Raw(write(msgspec.convert(documents, wanted)))

    def with_extensions(payloads: list[bytes]) -> msgspec.Raw:
        column = shortcut(_Scalar | Ext, payloads)
        # msgspec has not looked inside them.
        for payload in payloads:
            msgpack.unpackb(payload, raw=True)
        return column

    return first_of(partial(shortcut, _Scalar), with_extensions)


@cache
def _decoder(scalar: Any) -> Decoder[Any]:
    value = scalar
    for _ in range(LEVELS):
        value = scalar | list[value] | dict[str, value]  # type: ignore[valid-type]
    return Decoder(value)

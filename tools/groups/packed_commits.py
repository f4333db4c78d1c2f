"""Packs a topic's commits into one short text, for an undo that would be too long as items."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Annotated

from msgspec import Meta, MsgspecError, Struct, msgpack

from clusters.errors import RequestError
from clusters.kafka.commits import Commit

_MAX_BYTES = 32 * 2**20


class _Columns(Struct, array_like=True):
    group: str
    topic: str
    # Each less the one before, which compresses to almost nothing.
    partition_steps: list[int]
    offsets: list[Annotated[int, Meta(ge=0)] | None]
    metadata: list[str]


def pack(group: str, topic: str, commits: Mapping[int, Commit]) -> str:
    numbers = sorted(commits)
    columns = _Columns(
        group,
        topic,
        [later - earlier for earlier, later in pairwise([0, *numbers])],
        [commits[number].offset for number in numbers],
        [commits[number].metadata for number in numbers],
    )
    return urlsafe_b64encode(zlib.compress(msgpack.encode(columns), 9)).decode()


def unpack(group: str, topic: str, text: str) -> dict[int, Commit]:
    """zlib's checksum catches a text that was copied wrongly."""
    stream = zlib.decompressobj()
    try:
        packed = stream.decompress(urlsafe_b64decode(text), _MAX_BYTES)
        columns = msgpack.decode(packed if stream.eof else b"", type=_Columns)
        rows = zip(
            accumulate(columns.partition_steps), columns.offsets, columns.metadata, strict=True
        )
        commits = {number: Commit(offset, metadata) for number, offset, metadata in rows}
    except (ValueError, zlib.error, MsgspecError):
        raise RequestError("restore is damaged: send it exactly as undo gave it.") from None
    if (columns.group, columns.topic) != (group, topic):
        raise RequestError("restore is from the undo of another group or topic.")
    return commits

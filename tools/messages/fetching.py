"""Reading the record at an address, for the tools that are given one."""

from clusters.codecs.decoder import decoder_for
from clusters.errors import NotFound
from clusters.kafka.reading import read_range
from clusters.kafka.records import Record
from tools.context import Access
from tools.errors import ToolError
from tools.messages.rendering import RenderedMessage, render


def records_around(
    access: Access, topic: str, partition: int, offset: int, context: int, max_value_bytes: int
) -> list[tuple[Record, RenderedMessage]]:
    """The record at exactly an offset, with those up to `context` offsets either side of it."""
    if offset < 0:
        raise ToolError(f"The offset must be 0 or more, not {offset}.")
    span = range(max(0, offset - context), offset + context + 1)
    records, held = read_range(access.connection, topic, partition, span)
    absent = f"There is no record at offset {offset} of partition {partition} of topic {topic!r}"
    if not held.start <= offset < held.end:
        cause = "it has expired or was deleted" if offset < held.start else "that is past the end"
        holds = f"offsets {held.start} to {held.end - 1}" if held.count else "no records"
        raise NotFound(f"{absent}: {cause}. The partition holds {holds}.")
    if all(record.offset != offset for record in records):
        raise NotFound(f"{absent}: it was compacted away, or is a transaction marker.")
    decode = decoder_for(access.decoding, access.masking, topic).decode
    return [(record, render(decode(record), max_value_bytes)) for record in records]

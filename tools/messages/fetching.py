"""Reading the record at an address, for the tools that are given one."""

from clusters.codecs.decoder import decoder_for
from clusters.codecs.rendering import RenderedMessage, render
from clusters.errors import NotFound, RequestError
from clusters.kafka.fetch.reading import read_range
from clusters.kafka.records import Record
from tools.budget import CallBudget
from tools.context import Access


def record_at(
    access: Access, budget: CallBudget, topic: str, partition: int, offset: int
) -> Record:
    """The record at exactly an offset."""
    if offset < 0:
        raise RequestError(f"The offset must be 0 or more, not {offset}.")
    span = range(offset, offset + 1)
    records, held = read_range(access.connection, topic, partition, span, budget.read)
    absent = f"There is no record at offset {offset} of partition {partition} of topic {topic!r}"
    if not held.start <= offset < held.end:
        cause = "it has expired or was deleted" if offset < held.start else "that is past the end"
        holds = f"offsets {held.start} to {held.end - 1}" if held.count else "no records"
        raise NotFound(f"{absent}: {cause}. The partition holds {holds}.")
    if not records:
        raise NotFound(f"{absent}: it was compacted away, or is a transaction marker.")
    return records[0]


def show(
    access: Access, budget: CallBudget, topic: str, record: Record, max_value_bytes: int
) -> RenderedMessage:
    decoder = decoder_for(access.decoding, access.masking, topic)
    with budget.decoding(record):
        return render(decoder.decode(record), max_value_bytes)

"""What masking rules do to a real record, to be seen before they are saved."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial

from clusters.codecs.decoded import Decoded, DecodedRecord
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.leaves import leaves_of
from clusters.codecs.masks.allow_list import is_field_name
from clusters.codecs.masks.paths import SEGMENTS
from clusters.codecs.masks.repeats import REDACTED
from clusters.codecs.masks.rules import KEY_PATH, Masking, MaskRule
from clusters.codecs.masks.unmatched import Unmatched, unmatched
from clusters.codecs.rendering import RenderedMessage, render
from clusters.codecs.settings import Decoding
from clusters.codecs.tagged_types import ANY_NAME
from clusters.connection import Connection
from clusters.deadline import Deadline
from clusters.errors import ClusterError, unwrap
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.fetch.last_records import newest_records
from clusters.kafka.offsets import topic_ranges
from clusters.kafka.records import Record
from clusters.kafka.topics import list_topics

SECONDS = 20
# For each rule: how many of its topics are tried, and how much of one is read.
MAX_TOPICS, MAX_RECORDS, MAX_BYTES = 10, 20, 2 * 2**20
MAX_VALUE_BYTES, MAX_HIDDEN_PATHS = 4000, 100


@dataclass(frozen=True)
class MaskPreview:
    rule: MaskRule
    topic: str = ""
    # Why there is no record to show, or why its tags are unknown.
    problem: str = ""
    # As all the rules together leave it.
    message: RenderedMessage | None = None
    hidden: tuple[str, ...] = ()
    unmatched: tuple[Unmatched, ...] = ()


def preview_masks(
    connection: Connection,
    decoding: Decoding,
    masking: Masking,
    visible: Callable[[list[str]], Iterable[str]] = list,
) -> list[MaskPreview]:
    """One for each rule. Raises a `ClusterError` only if the topics cannot be listed."""
    deadline = Deadline(SECONDS, f"The cluster did not answer within {SECONDS} s.")
    listed = visible(list(deadline.run(list_topics, connection)))
    topics = sorted(listed, key=lambda name: (name.startswith("_"), name))
    read = cache(partial(deadline.run, _newest, connection))

    def preview(rule: MaskRule) -> MaskPreview:
        matching = [topic for topic in topics if fnmatchcase(topic, rule.topic)]
        problem = f"No topic matches {rule.topic!r}."
        if matching:
            which = f"first {MAX_TOPICS} topics" if len(matching) > MAX_TOPICS else "topics"
            problem = f"The {which} that match {rule.topic!r} have no records."
        for topic in matching[:MAX_TOPICS]:
            try:
                if records := read(topic):
                    return deadline.run(_effect, rule, topic, records, decoding, masking)
            except ClusterError as error:
                problem = str(error)
        return MaskPreview(rule, problem=problem)

    return list(map(preview, masking.rules))


def _newest(connection: Connection, topic: str) -> list[Record]:
    """Newest first."""
    spans = {n: range(held.start, held.end) for n, held in topic_ranges(connection, topic).items()}
    found = newest_records(connection, topic, spans, MAX_RECORDS, ByteBudget(MAX_BYTES)).values()
    read = [each for each in found if isinstance(each, list)] or map(unwrap, found)
    records = [record for each in read for record in each]
    return sorted(records, key=lambda record: (record.timestamp or 0, record.offset), reverse=True)


def _effect(
    rule: MaskRule, topic: str, records: list[Record], decoding: Decoding, masking: Masking
) -> MaskPreview:
    masking = masking.without_hashes()
    decoder = TopicDecoder(decoding, masking, topic)
    masked = list(map(decoder.decode, records))
    shown = max(masked, key=lambda record: (record.value.structured, record.value.format != "null"))
    checked, tags, problem = rule, set[str](), ""
    try:
        if rule.tags and decoder.tags:
            for record in records:
                payloads = decoder.payloads(record.key, record.value, record.headers)
                tags |= decoder.tags.known_tags(*payloads)
    except ClusterError as error:
        checked, problem = replace(rule, tags=()), f"The schemas' tags are unknown. {error}"
    # A path that is to be kept is among those that are hidden now.
    others = Masking(tuple(replace(each, keep=(), tags=()) for each in masking.rules))
    paths = _field_paths(map(TopicDecoder(decoding, others, topic).decode, records))
    unmasked = list(map(TopicDecoder(decoding, Masking(), topic).decode, records))
    return MaskPreview(
        rule,
        topic,
        problem,
        render(shown, MAX_VALUE_BYTES),
        tuple(dict.fromkeys(_hidden(shown)))[:MAX_HIDDEN_PATHS],
        tuple(unmatched(checked, unmasked, paths, tags)),
    )


def _field_paths(records: Iterable[DecodedRecord]) -> set[str]:
    """Without those that have a map's key in them."""
    parts = (part for record in records for part in (record.key, record.value))
    paths = {path for part in parts for path, _ in leaves_of(part.document)[0]}
    return {
        path
        for path in paths
        if all(name == ANY_NAME or is_field_name(name) for name in SEGMENTS(path))
    }


def _hidden(record: DecodedRecord) -> Iterator[str]:
    if record.key.withheld or REDACTED in record.key.text():
        yield KEY_PATH
    yield from _hidden_fields(record.value)
    yield from (f"header {h.name}" for h in record.headers if REDACTED in str(h.value))


def _hidden_fields(value: Decoded) -> list[str]:
    if value.withheld or value.document == REDACTED:
        return ["the whole value"]
    return [path for path, leaf in leaves_of(value.document)[0] if REDACTED in str(leaf)]

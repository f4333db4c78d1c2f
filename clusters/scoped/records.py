"""Reading and writing records. All is masked, except by `raw` and `unmasked_key`."""

from collections.abc import Callable, Hashable, Mapping, Sequence

from clusters.call_budget import CallBudget, fit_messages
from clusters.codecs.decoded import Decoded, DecodedRecord
from clusters.codecs.decoder import TopicDecoder, decoder_for
from clusters.codecs.key_matching import KeyMatcher
from clusters.codecs.masks.rules import Masking
from clusters.codecs.rendering import RenderedMessage, render
from clusters.codecs.settings import Decoding
from clusters.errors import ClusterError, NotFound, PolicyError, RequestError, unwrap_all
from clusters.kafka import produce
from clusters.kafka.fetch.budget import ByteBudget
from clusters.kafka.fetch.last_records import newest_records
from clusters.kafka.fetch.reading import RecordStream, read_range
from clusters.kafka.fetch.time_span import TimeSpan, time_span
from clusters.kafka.offsets import OffsetRange, topic_ranges
from clusters.kafka.records import Headers, Record
from clusters.key_location import KeySearch
from clusters.producing.destination import Destination, describe_destination
from clusters.producing.placement import COMPACTED_LIMITS, RECENT_LIMITS, GivenKey
from clusters.sampling import TopicSampler
from clusters.scoped.topic_access import TopicApi

_HEADER_SAMPLE_RECORDS, _HEADER_SAMPLE_BYTES = 20, 16 * 2**20


class ScopedRecords(TopicApi):
    @property
    def has_masks(self) -> bool:
        return bool(self._masking.rules)

    def is_masked(self, topic: str) -> bool:
        return self._masking.for_topic(topic) is not None

    def get(
        self, topic: str, partition: int, offset: int, max_bytes: int, budget: CallBudget
    ) -> RenderedMessage:
        return self.render(topic, self.raw(topic, partition, offset, budget), max_bytes, budget)

    def neighbours(
        self,
        topic: str,
        partition: int,
        offset: int,
        reach: int,
        max_bytes: int,
        budget: CallBudget,
    ) -> tuple[list[RenderedMessage], list[str]]:
        """The records up to `reach` offsets before and after one, and warnings."""
        span = range(max(0, offset - reach), offset + reach + 1)
        stream = RecordStream(
            self._connection,
            self._check_topic(topic),
            {partition: span},
            budget.read,
            expected=len(span),
            or_to_the_end=True,
        )
        shown = (self.render(topic, it, max_bytes, budget) for it in stream if it.offset != offset)
        messages, warnings = fit_messages(budget, shown)
        if failure := stream.failures.get(partition):
            unread = messages[-1].offset + 1 if messages else span.start
            warnings.append(f"Neighbours from offset {unread} on are left out. {failure}")
        return messages, warnings

    def sampler(self, topic: str, partitions: list[int], budget: CallBudget) -> TopicSampler:
        return TopicSampler(self._connection, self._decoder(topic), topic, partitions, budget)

    def time_span(self, topic: str, spans: Mapping[int, range], budget: ByteBudget) -> TimeSpan:
        return time_span(self._connection, self._check_topic(topic), spans, budget)

    def sample_keys(
        self, topic: str, ranges: Mapping[int, OffsetRange], size: int, budget: ByteBudget
    ) -> tuple[int, bool | None]:
        """How many of the newest records were read, and whether any has a key."""
        self._check_topic(topic)
        found = unwrap_all(newest_records(self._connection, topic, _spans(ranges), size, budget))
        keys = [record.key for records in found.values() for record in records]
        return len(keys), any(keys)

    def binary_header_names(self, topic: str) -> set[str]:
        """Those whose values are binary in the newest records."""
        decoder, budget = self._decoder(topic), ByteBudget(_HEADER_SAMPLE_BYTES)
        try:
            spans = _spans(topic_ranges(self._connection, topic))
            found = newest_records(self._connection, topic, spans, _HEADER_SAMPLE_RECORDS, budget)
        except ClusterError:
            # Writing does not need READ.
            return set()
        headers = [
            header
            for records in found.values()
            if not isinstance(records, ClusterError)
            for record in records
            for header in decoder.headers(record.headers, record.key, record.value)
        ]
        binary = {it.name for it in headers if isinstance(it.value, bytes)}
        text = {it.name for it in headers if isinstance(it.value, str) and it.value.isprintable()}
        return binary - text

    def raw(self, topic: str, partition: int, offset: int, budget: CallBudget) -> Record:
        """The stored bytes at exactly an offset, for copying. Show them only through `render`."""
        self._check_topic(topic)
        if offset < 0:
            raise RequestError(f"The offset must be 0 or more, not {offset}.")
        span = range(offset, offset + 1)
        records, held = read_range(self._connection, topic, partition, span, budget.read)
        absent = (
            f"There is no record at offset {offset} of partition {partition} of topic {topic!r}"
        )
        if not held.start <= offset < held.end:
            cause = (
                "it has expired or was deleted" if offset < held.start else "that is past the end"
            )
            holds = f"offsets {held.start} to {held.end - 1}" if held.count else "no records"
            raise NotFound(f"{absent}: {cause}. The partition holds {holds}.")
        if not records:
            raise NotFound(f"{absent}: it was compacted away, or is a transaction marker.")
        return records[0]

    def render(
        self, topic: str, record: Record, max_bytes: int, budget: CallBudget
    ) -> RenderedMessage:
        with budget.decoding(record):
            return render(self._decoder(topic).decode(record), max_bytes)

    def decode_own(self, topic: str, record: Record) -> DecodedRecord:
        """A record that the caller supplied. Its hashes would confirm a guess, so it gets none."""
        self._check_topic(topic)
        return decoder_for(self._decoding, self._masking.without_hashes(), topic).decode(record)

    def unmasked_key(self, topic: str, data: bytes, headers: Headers) -> Decoded:
        """Only for `key_search`."""
        return self._decoder(topic).unmasked_keys.decode(data, headers)

    def key_search(
        self,
        destination: Destination,
        keys: Sequence[GivenKey],
        cache: Callable[[Hashable, Callable[[], KeySearch]], KeySearch],
    ) -> KeySearch:
        """The same search comes from `cache` again, and then reads only the new records."""
        topic, decoder = destination.topic, self._decoder(destination.topic.name)
        limits = RECENT_LIMITS if destination.compacted is False else COMPACTED_LIMITS

        def new_search() -> KeySearch:
            matcher = KeyMatcher(decoder, [key.lookup for key in keys])
            return KeySearch(self._connection, topic, matcher, limits)

        what = tuple((key.data, key.text, key.translated, key.decoded.text()) for key in keys)
        where = (self._connection, topic.id, topic.name, len(topic.partitions), decoder.masked)
        return cache((KeySearch, where, what, limits), new_search)

    def destination(self, topic: str) -> Destination:
        self._check_topic(topic, write=True)
        return describe_destination(self._connection, topic, masked=self.is_masked(topic))

    def append(self, topic: str, record: Record, *, compress: bool) -> Record:
        self._check_topic(topic, write=True)
        return produce.append(self._connection, topic, record, compress=compress)

    def check_copy_stays_masked(
        self,
        topic: str,
        record: Record,
        target: "ScopedRecords",
        target_topic: str,
        usable_endpoints: Callable[[], Mapping[str, "ScopedRecords"]],
        *,
        foreign_schema: bool,
        translated: bool,
    ) -> None:
        """The copy must decode into the same fields, and be as well masked at every endpoint."""
        if self._decoder(topic).hides_credentials(record):
            raise PolicyError(
                f"This record of topic {topic!r} holds another system's credentials or a masked "
                "trace, which a copy would give to every reader of the destination."
            )
        mask = self._masking.for_topic(topic)
        if mask is None:
            return
        refusal = f"Topic {topic!r} is masked, and the copy would not be"
        for endpoint, other in usable_endpoints().items():
            original, copy = map(other._masking.for_topic, (topic, target_topic))
            # It may hide the same fields by other rules, as long as those cover the copy too.
            masks_both = original and original.is_kept_by(copy) and not mask.is_kept_by(original)
            shows_original = other._reads(self._cluster_id, topic) and (
                mask.is_lifted_by(original) or masks_both
            )
            if shows_original or not other._reads(target._cluster_id, target_topic):
                continue
            if not mask.is_kept_by(copy):
                raise PolicyError(
                    f"{refusal}: the endpoint {endpoint} needs masking rules for "
                    f"{target_topic!r} that hide at least as much."
                )

        alike = self._decoding.formats_of(topic) == target._decoding.formats_of(target_topic)
        if foreign_schema:
            alike = alike and translated
        else:
            # Within one registry, too, an id can mean another schema in another topic's context.
            alike = alike and self._texts(topic, record) == target._texts(target_topic, record)
        if not alike:
            raise PolicyError(
                f"{refusal}: the destination would decode it with another format or schema. Give "
                "both topics the same format, and set translate_schema between registries."
            )
        # A translation makes the record's own schema the destination's latest.
        there = Decoding() if translated else target._decoding
        if not self._decoder(topic).copy_stays_tagged(record, there, target_topic):
            raise PolicyError(
                f"{refusal}: a later version of its schema tags fields that the destination's "
                "schema does not."
            )

    def _reads(self, cluster_id: int, topic: str) -> bool:
        return self._cluster_id == cluster_id and self._scope.allows("topic", topic)

    def _decoder(self, topic: str) -> TopicDecoder:
        return decoder_for(self._decoding, self._masking, self._check_topic(topic))

    def _texts(self, topic: str, record: Record) -> list[tuple[str, str]]:
        decoded = decoder_for(self._decoding, Masking(), topic).decode(record)
        return [(part.format, part.text()) for part in (decoded.key, decoded.value)]


def _spans(ranges: Mapping[int, OffsetRange]) -> dict[int, range]:
    return {number: range(held.start, held.end) for number, held in ranges.items()}

"""Profiles a topic from its newest records and from places spread over its log."""

from itertools import chain

from clusters.call_budget import CallBudget, fit_messages
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.profile import Profile, SchemaCount, ValueFormats
from clusters.codecs.rendering import RenderedMessage, render
from clusters.connection import Connection
from clusters.errors import ClusterError, Unreachable
from clusters.kafka.fetch.budget import MAX_READ_BYTES, OverBudget
from clusters.kafka.fetch.last_records import newest_records
from clusters.kafka.fetch.sampling import MAX_PARTITIONS, SpreadRecords
from clusters.kafka.offsets import offset_ranges
from clusters.kafka.records import Record
from clusters.kafka.topics import TopicPartition, describe_topic
from clusters.results import Output
from clusters.wording import counted, listed

# What one item may read of the newest records, and of the rest of the log.
NEWEST_BYTES, ELSEWHERE_BYTES = 48 * 2**20, 32 * 2**20


class SampledRange(Output):
    partition: int
    start: int
    end: int


class AcrossLog(Output):
    """Records from places spread over the log, which are counted and not shown."""

    records: int
    partitions: int
    value_formats: ValueFormats
    schemas: list[SchemaCount] = []


class TopicSampler:
    def __init__(
        self,
        connection: Connection,
        decoder: TopicDecoder,
        name: str,
        partitions: list[int],
        budget: CallBudget,
    ) -> None:
        self._connection, self._decoder, self._budget = connection, decoder, budget
        self._topic, topic = name, describe_topic(connection, name)
        chosen = [TopicPartition(name, topic.partition(number).number) for number in partitions]
        self._spans: dict[int, range] = {}
        self._failures: dict[int, ClusterError] = {}
        for address, held in offset_ranges(connection, chosen or topic.addresses).items():
            if isinstance(held, ClusterError):
                self._failures[address.partition] = held
            else:
                self._spans[address.partition] = range(held.start, held.end)
        self.profile = Profile()
        self.warnings: list[str] = []
        # Whether the partitions may hold records besides the newest.
        self.has_more = False

    def newest(
        self, size: int, max_value_bytes: int
    ) -> tuple[list[RenderedMessage], list[SampledRange]]:
        def show(record: Record) -> RenderedMessage:
            with self._budget.decoding(record):
                self.profile.add(decoded := self._decoder.decode(record))
                return render(decoded, max_value_bytes)

        spans, allowed = self._spans, self._budget.read.part(NEWEST_BYTES)
        found = newest_records(self._connection, self._topic, spans, size, allowed)
        taken = {number: each for number, each in found.items() if isinstance(each, list)}
        self._failures |= {n: each for n, each in found.items() if isinstance(each, ClusterError)}
        if failures := self._failures:
            if not taken:
                raise failures[min(failures)]
            named = listed(sorted(failures))
            self.warnings.append(f"Not sampled: partition {named}. {failures[min(failures)]}")
        messages, cuts = fit_messages(self._budget, map(show, chain(*taken.values())))
        self.warnings += cuts
        if len(messages) < sum(map(len, spans.values())):
            self.has_more = len(messages) == size or allowed.spent
        if self.has_more and len(messages) < size:
            self.warnings.append(
                f"messages holds {len(messages)} of the {size} asked for: an item "
                f"reads at most {NEWEST_BYTES >> 20} MiB of the newest records, and a call "
                f"{MAX_READ_BYTES >> 20} MiB in all. get_message shows others."
            )
        return messages, [
            SampledRange(partition=number, start=each[0].offset, end=spans[number].stop)
            for number, each in taken.items()
        ]

    def across_log(self) -> AcrossLog:
        # Asking a broker that has just failed to answer would double the wait.
        spans = {
            number: span
            for number, span in self._spans.items()
            if span and not isinstance(self._failures.get(number), Unreachable)
        }
        allowed = self._budget.read.part(ELSEWHERE_BYTES)
        spread = SpreadRecords(self._connection, self._topic, spans, allowed)
        partitions = set()
        for record in spread:
            partitions.add(record.partition)
            with self._budget.decoding(record):
                self.profile.add_from_elsewhere(self._decoder.decode(record))
        tally = self.profile.elsewhere
        if spread.failure or len(spans) > MAX_PARTITIONS:
            failed = spread.failure and not isinstance(spread.failure, OverBudget)
            cause = spread.failure if failed else "search_messages with group_by counts them all."
            self.warnings.append(
                "The profile did not look across the whole log: across_log has "
                f"{counted(tally.formats.total(), 'record')} from {len(partitions):,} of "
                f"{counted(len(spans), 'partition')}. {cause}"
            )
        return AcrossLog(
            records=tally.formats.total(),
            partitions=len(partitions),
            value_formats=tally.value_formats(),
            schemas=self.profile.schema_counts(tally),
        )

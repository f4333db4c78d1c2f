"""How fast topics have been written to, from the timestamps of their records."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.offsets import EPOCH, TimedOffset, end_offsets, offsets_at
from clusters.kafka.topics import Topic, TopicPartition
from clusters.lag.catch_up import Rate, rate_fields
from clusters.results import Output
from clusters.wording import counted

WINDOWS = {"last_second": 1, "last_minute": 60, "last_hour": 3600}

_Firsts = Mapping[TopicPartition, TimedOffset | ClusterError | None]


class Window(Rate):
    window: str
    messages: int
    window_truncated: bool = False
    actual_seconds: float | None = None


class ProduceRate(Output):
    last_second: Window
    last_minute: Window
    last_hour: Window
    note: str


def produce_rates(
    connection: Connection, topics: Sequence[Topic]
) -> dict[str, ProduceRate | ClusterError]:
    addresses = [address for topic in topics for address in topic.addresses]
    ends = end_offsets(connection, addresses)
    now = datetime.now(UTC)
    oldest = offsets_at(connection, addresses, EPOCH)
    firsts = {
        name: offsets_at(connection, addresses, now - timedelta(seconds=seconds))
        for name, seconds in WINDOWS.items()
    }

    readings: list[Mapping[TopicPartition, object]] = [ends, oldest, *firsts.values()]

    def rate(topic: Topic) -> ProduceRate | ClusterError:
        errors = {
            address: error
            for found in readings
            for address in topic.addresses
            if isinstance(error := found[address], ClusterError)
        }
        known_ends = {
            at: end
            for at in topic.addresses
            if at not in errors and isinstance(end := ends[at], int)
        }
        note = "From record timestamps: the end offsets minus the offsets at each window's start."
        if errors:
            first_error = next(iter(errors.values()))
            if not known_ends:
                return first_error
            note += f" It leaves out {counted(len(errors), 'partition')}. {first_error}"
        age = _age(oldest, known_ends, now)
        windows = {name: _window(name, known_ends, firsts[name], age) for name in WINDOWS}
        return ProduceRate(**windows, note=note)

    return {topic.name: rate(topic) for topic in topics}


def _age(oldest: _Firsts, addresses: Iterable[TopicPartition], now: datetime) -> float | None:
    stamps = [
        first.timestamp_ms for at in addresses if isinstance(first := oldest[at], TimedOffset)
    ]
    return now.timestamp() - min(stamps) / 1000 if stamps else None


def _window(
    name: str, ends: Mapping[TopicPartition, int], firsts: _Firsts, age: float | None
) -> Window:
    messages = sum(
        max(0, end - first.offset)
        for address, end in ends.items()
        if isinstance(first := firsts[address], TimedOffset)
    )
    if age is None or not 0 < age < WINDOWS[name]:
        return Window(window=name, messages=messages, **rate_fields(messages / WINDOWS[name]))
    return Window(
        window=name,
        messages=messages,
        window_truncated=True,
        actual_seconds=round(age, 3),
        **rate_fields(messages / age),
    )

"""Finds lag that holds no record. It needs READ on the topic and commits nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.fetch.reading import RecordStream
from clusters.kafka.offsets import last_stable_offsets
from clusters.kafka.topics import TopicPartition
from clusters.lag.positions import LagPosition


class MarkerCheck:
    """Whether a lag is only transaction markers and aborted records, for one topic's groups."""

    def __init__(self, connection: Connection, topic: str) -> None:
        self._connection, self._topic = connection, topic
        self._empty: dict[tuple[int, range], bool] = {}

    def only_markers(self, positions: Sequence[LagPosition]) -> bool:
        lagging = [position for position in positions if position.lag]
        if not lagging or any(position.lost for position in lagging):
            return False
        spans = {position.partition: position.unread for position in lagging}
        # Every group shares the last offset, and on most topics it is a record.
        with suppress(ClusterError):
            return self._all_empty({n: span[-1:] for n, span in spans.items()}) and self._all_empty(
                spans
            )
        return False

    def _all_empty(self, spans: Mapping[int, range]) -> bool:
        if new := {n: span for n, span in spans.items() if (n, span) not in self._empty}:
            self._empty |= dict.fromkeys(new.items(), False)
            addresses = [TopicPartition(self._topic, number) for number in new]
            settled = {
                at.partition: new[at.partition]
                for at, stable in last_stable_offsets(self._connection, addresses).items()
                if isinstance(stable, int) and stable >= new[at.partition].stop
            }
            stream = RecordStream(
                self._connection, self._topic, settled, committed=True, expected=1
            )
            if record := next(iter(stream), None):
                # Reading stops at one record, so nothing is known of the other partitions.
                for number in settled.keys() - {record.partition}:
                    del self._empty[number, settled[number]]
                return False
            self._empty |= {(n, span): n not in stream.failures for n, span in settled.items()}
        return all(self._empty[key] for key in spans.items())

"""Logs with offsets that hold no record."""

from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.support.rows import unique
from tests.support.waiting import wait_until


class Transactions:
    def __init__(self, topics, topic):
        self._topics, self._topic = topics, topic
        self._producer = Producer(topics.settings | {"transactional.id": unique("transactions")})
        self._producer.init_transactions(60)

    def open(self, *values):
        self._producer.begin_transaction()
        for value in values:
            self._producer.produce(self._topic, value, partition=0)
        assert self._producer.flush(60) == 0

    def end(self, *, commit):
        """Returns once the marker is in the log, which is later than the producer is answered."""
        before = self._high_watermark()
        (self._producer.commit_transaction if commit else self._producer.abort_transaction)(60)
        wait_until(lambda: self._high_watermark() > before)

    def write(self, *values, commit=True):
        self.open(*values)
        self.end(commit=commit)

    def _high_watermark(self):
        wanted = {TopicPartition(self._topic, 0): OffsetSpec.latest()}
        [answer] = self._topics.admin.list_offsets(wanted).values()
        return answer.result(60).offset


def compacted(topics, keys):
    """A topic in which only the last record of each key is left. The last key must be unique."""
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = topics.create(config=config)
    # A segment is closed, and so cleaned, when a record's time is later than its first one's.
    records = [{"key": key, "value": key, "timestamp": 1000} for key in keys]
    topics.produce(topic, records[:-1])
    topics.produce(topic, [records[-1] | {"timestamp": 9000}])
    wait_until(lambda: len(topics.read(topic)) == len(set(keys)), interval=0.3)
    return topic


def truncate(topics, topic, partition, before):
    [answer] = topics.admin.delete_records([TopicPartition(topic, partition, before)]).values()
    answer.result(60)

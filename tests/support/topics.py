"""Sets topics up and reads them back with Kafka clients that are not the product's."""

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tests.support.rows import unique
from tests.support.waiting import wait_until


class Topics:
    def __init__(self, brokers, **client_settings):
        self.settings = {"bootstrap.servers": brokers, "log_level": 0, **client_settings}
        self.admin = AdminClient(self.settings)

    def create(self, partitions=1, replicas=1, config=None, name=None):
        """Returns the name, once every partition's leader serves it."""
        name = name or unique("topic")
        self.admin.create_topics([NewTopic(name, partitions, replicas, config=config or {})])[
            name
        ].result(60)
        wait_until(lambda: self._served(name, partitions))
        return name

    def produce(self, topic, values, **producer_settings):
        """Each entry is a value, or the keywords of `Producer.produce`."""
        producer = Producer(self.settings | {"enable.idempotence": True} | producer_settings)
        errors = []
        for entry in values:
            record = entry if isinstance(entry, dict) else {"value": entry}
            producer.produce(topic, **record, on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(60) == 0
        assert not any(errors), errors

    def read(self, topic, partition=0, isolation="read_uncommitted"):
        """Every record of a partition."""
        settings = {"enable.partition.eof": True, "isolation.level": isolation}
        quick = {"fetch.wait.max.ms": 10, "enable.auto.commit": False, "group.id": "unused"}
        consumer = Consumer(self.settings | settings | quick)
        # Otherwise the client looks for the partition's leader on a half-second timer.
        consumer.list_topics(topic, timeout=60)
        consumer.assign([TopicPartition(topic, partition, -2)])
        records = []
        while not (record := consumer.poll(60)).error():
            records.append(record)
        assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
        consumer.close()
        return records

    def _served(self, name, partitions):
        wanted = {TopicPartition(name, number): OffsetSpec.latest() for number in range(partitions)}
        # A client that has once been told of no such topic goes on believing it.
        admin = AdminClient(self.settings)
        answers = admin.list_offsets(wanted, request_timeout=10).values()
        return not any(answer.exception() for answer in answers)

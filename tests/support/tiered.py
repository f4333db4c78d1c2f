"""A broker with tiered storage, whose remote tier is the directory that Kafka's own tests use."""

from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory

from jgo.maven import MavenContext
from kafka import KafkaAdminClient, TopicPartition

from kafkamcp.sandbox import Sandbox
from kafkamcp.sandbox.distribution import KAFKA_VERSION
from tests.support.waiting import wait_until

_EARLIEST_LOCAL = -4


@contextmanager
def tiered_sandbox():
    storage = MavenContext().project("org.apache.kafka", "kafka-storage").at_version(KAFKA_VERSION)
    plugin = storage.artifact(classifier="test-fixtures").resolve()
    with TemporaryDirectory() as remote:
        config = {
            "remote.log.storage.system.enable": "true",
            "remote.log.storage.manager.class.path": str(plugin),
            "remote.log.storage.manager.class.name": (
                "org.apache.kafka.server.log.remote.storage.LocalTieredStorage"
            ),
            "remote.log.metadata.manager.listener.name": "PLAINTEXT",
            "remote.log.manager.task.interval.ms": "200",
            "rlmm.config.remote.log.metadata.topic.num.partitions": "1",
            "rlmm.config.remote.log.metadata.topic.replication.factor": "1",
            "rlmm.config.remote.log.metadata.topic.min.isr": "1",
            "rsm.config.dir": remote,
        }
        with Sandbox(broker_config=config, heap_mb=512) as sandbox:
            yield sandbox


def tiered_topic(topics, count):
    """A topic of so many messages, all of which are only in remote storage."""
    name = topics.create(config={"remote.storage.enable": "true", "local.retention.ms": "1"})
    topics.produce(name, [b"x" * 100] * count)
    with closing(KafkaAdminClient(bootstrap_servers=topics.settings["bootstrap.servers"])) as admin:
        wanted = {TopicPartition(name, 0): _EARLIEST_LOCAL}
        wait_until(
            lambda: next(iter(admin.list_partition_offsets(wanted).values())).offset == count,
            interval=0.2,
        )
    return name

"""How much disk a topic takes."""

from collections import defaultdict

from clusters.connection import Connection
from clusters.errors import ClusterError, unwrap_all
from clusters.kafka.client.requests import BrokerRequest, protocol, send_reads
from clusters.kafka.client.responses import RequiredPermission
from clusters.kafka.topics import Topic


def partition_sizes(connection: Connection, topic: Topic) -> dict[int, int]:
    """Bytes in the leaders' local logs: one replica of each partition, without remote tiers."""
    request_class = protocol().DescribeLogDirsRequest
    led_by = defaultdict(list)
    for partition in topic.partitions:
        if partition.leader is not None:
            led_by[partition.leader].append(partition.number)
    requests = {
        leader: BrokerRequest(
            leader,
            request_class(
                topics=[request_class.DescribableLogDirTopic(topic=topic.name, partitions=numbers)]
            ),
        )
        for leader, numbers in led_by.items()
    }
    sizes = {
        log.partition_index: log.partition_size
        for reply in unwrap_all(
            send_reads(connection, requests, lambda _: RequiredPermission("DESCRIBE"))
        ).values()
        for directory in reply.results
        for logs in directory.topics
        for log in logs.partitions
        # A future log is a copy on its way to another disk.
        if logs.name == topic.name and not log.is_future_key
    }
    if absent := len(topic.partitions) - len(sizes):
        raise ClusterError(f"No leader reported the size of {absent} of the topic's partitions.")
    return sizes

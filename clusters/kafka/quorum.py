"""The KRaft controllers. Without them brokers go on serving their last metadata as if it held."""

from clusters.connection import Connection
from clusters.errors import unwrap
from clusters.kafka.client.requests import controller_queue, error_in, protocol, send_read
from clusters.kafka.client.responses import RequiredPermission


def active_controller(connection: Connection) -> int:
    """The node that leads the quorum. A broker passes the question on, so silence means none.

    Raises `Unsupported` on a cluster that has no KRaft quorum.
    """
    request_class = protocol().DescribeQuorumRequest
    log = request_class.TopicData(
        topic_name="__cluster_metadata",
        partitions=[request_class.TopicData.PartitionData(partition_index=0)],
    )
    need = RequiredPermission("DESCRIBE")
    reply = send_read(connection, request_class(topics=[log]), need, controller_queue(connection))
    quorum = reply.topics[0].partitions[0]
    return int(unwrap(error_in(connection, quorum, need) or quorum.leader_id))

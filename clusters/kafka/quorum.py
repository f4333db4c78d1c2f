"""The KRaft controllers. Without them brokers go on serving their last metadata as if it held."""

from clusters.connection import Connection
from clusters.kafka.answers import Need, known
from clusters.kafka.wire import ask_one, controller_route, protocol, refusal


def active_controller(connection: Connection) -> int:
    """The node that leads the quorum. A broker passes the question on, so silence means none.

    Raises `Unsupported` on a cluster that has no KRaft quorum.
    """
    request_class = protocol().DescribeQuorumRequest
    log = request_class.TopicData(
        topic_name="__cluster_metadata",
        partitions=[request_class.TopicData.PartitionData(partition_index=0)],
    )
    need = Need("DESCRIBE")
    reply = ask_one(connection, request_class(topics=[log]), need, controller_route(connection))
    quorum = reply.topics[0].partitions[0]
    return int(known(refusal(connection, quorum, need) or quorum.leader_id))

"""The Kafka requests that confluent-kafka lacks, or sends for one group at a time.

kafka-python builds each class from a JSON layout. Those that it does not ship lie beside this file.
"""

from kafka.protocol.admin import DeleteGroupsRequest, DescribeGroupsRequest, ListGroupsRequest
from kafka.protocol.admin.transactions import (
    DescribeProducersRequest,
    DescribeTransactionsRequest,
    ListTransactionsRequest,
)
from kafka.protocol.api_message import ApiMessage
from kafka.protocol.consumer import OffsetCommitRequest, OffsetFetchRequest
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from kafka.protocol.metadata import FindCoordinatorRequest

__all__ = [
    "ConsumerGroupDescribeRequest",
    "ConsumerProtocolAssignment",
    "ConsumerProtocolSubscription",
    "DeleteGroupsRequest",
    "DescribeGroupsRequest",
    "DescribeProducersRequest",
    "DescribeShareGroupOffsetsRequest",
    "DescribeTransactionsRequest",
    "FindCoordinatorRequest",
    "ListGroupsRequest",
    "ListTransactionsRequest",
    "OffsetCommitRequest",
    "OffsetFetchRequest",
    "ShareGroupDescribeRequest",
]


def _declare(api: str) -> tuple[type, type]:
    request, response = (
        type(ApiMessage)(f"{api}{half}", (ApiMessage,), {}, load_json=__name__)
        for half in ("Request", "Response")
    )
    return request, response


# kafka-python finds a response class by a weak reference, so each needs a name here.
ConsumerGroupDescribeRequest, _CONSUMER_GROUPS = _declare("ConsumerGroupDescribe")
ShareGroupDescribeRequest, _SHARE_GROUPS = _declare("ShareGroupDescribe")
DescribeShareGroupOffsetsRequest, _SHARE_OFFSETS = _declare("DescribeShareGroupOffsets")

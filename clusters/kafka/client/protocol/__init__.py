"""The Kafka requests that are sent through `requests`.

kafka-python builds each class from a JSON schema. Those that it does not ship lie beside this file.
"""

# ruff: noqa: F401

from kafka.protocol.admin import (
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DeleteGroupsRequest,
    DeleteRecordsRequest,
    DeleteTopicsRequest,
    DescribeAclsRequest,
    DescribeConfigsRequest,
    DescribeGroupsRequest,
    DescribeLogDirsRequest,
    DescribeQuorumRequest,
    IncrementalAlterConfigsRequest,
    ListGroupsRequest,
)
from kafka.protocol.admin.transactions import (
    DescribeProducersRequest,
    DescribeTransactionsRequest,
    ListTransactionsRequest,
)
from kafka.protocol.api_message import ApiMessage
from kafka.protocol.consumer import (
    FetchRequest,
    ListOffsetsRequest,
    OffsetCommitRequest,
    OffsetFetchRequest,
)
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest
from kafka.protocol.producer import ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder


def _declare(api: str) -> tuple[type, type]:
    request, response = (
        type(ApiMessage)(f"{api}{half}", (ApiMessage,), {}, load_json=__name__)
        for half in ("Request", "Response")
    )
    return request, response


# kafka-python finds a response class by a weak reference, so each needs a name here.
ConsumerGroupDescribeRequest, _CONSUMER_GROUPS = _declare("ConsumerGroupDescribe")
ShareGroupDescribeRequest, _SHARE_GROUPS = _declare("ShareGroupDescribe")
StreamsGroupDescribeRequest, _STREAMS_GROUPS = _declare("StreamsGroupDescribe")
DescribeShareGroupOffsetsRequest, _SHARE_OFFSETS = _declare("DescribeShareGroupOffsets")

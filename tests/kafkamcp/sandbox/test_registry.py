"""The stand-in registry, as Confluent's own client and serializers use it."""

import base64

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    SchemaRegistryError,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.rpc.status_pb2 import Status

from kafkamcp.sandbox import Registry
from kafkamcp.sandbox.registry import protobuf

ORDER = '{"type": "record", "name": "Order", "fields": [{"name": "id", "type": "long"}]}'


@pytest.fixture
def registry():
    with Registry() as running:
        yield running


def client(registry, **settings):
    return SchemaRegistryClient({"url": registry.url, "max.retries": 0, **settings})


@pytest.mark.parametrize("conf", [{}, {"schema.id.serializer": header_schema_id_serializer}])
def test_avro_is_read_back_by_id_and_by_guid(registry, conf):
    context = SerializationContext("orders", "value", [])
    data = AvroSerializer(client(registry), ORDER, conf=conf)({"id": 2**60}, context)
    assert AvroDeserializer(client(registry))(data, context) == {"id": 2**60}


def test_protobuf_registered_as_a_descriptor_is_served_as_text(registry):
    context = SerializationContext("types", "value")
    serializer = ProtobufSerializer(Status, client(registry), {"skip.known.types": False})
    data = serializer(Status(message="late"), context)
    deserializer = ProtobufDeserializer(Status, schema_registry_client=client(registry))
    assert deserializer(data, context).message == "late"
    schema = client(registry).get_latest_version("types-value").schema
    assert "message Status {" in schema.schema_str
    assert "google/protobuf/any.proto" in [reference.subject for reference in schema.references]


def test_protobuf_text_with_a_reference_is_served_as_a_descriptor(registry):
    money = Schema('syntax = "proto3"; message Money { int64 cents = 1; }', "PROTOBUF")
    client(registry).register_schema("shop/money.proto", money)
    order = Schema(
        'syntax = "proto3"; import "shop/money.proto"; message Order { Money total = 1; }',
        "PROTOBUF",
        [SchemaReference("shop/money.proto", "shop/money.proto", 1)],
    )
    schema_id = client(registry).register_schema("orders-value", order)
    served = client(registry).get_schema(schema_id, fmt="serialized").schema_str
    descriptor = FileDescriptorProto.FromString(base64.b64decode(served))
    assert descriptor.message_type[0].field[0].type_name == ".Money"


@pytest.mark.parametrize(
    "source",
    [
        """syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
        message Order { optional string note = 1; map<string, Line> lines = 2;
          repeated sint64 counts = 3 [packed = false]; google.protobuf.Timestamp at = 4;
          oneof payment { string card = 5; bytes voucher = 6; }
          message Line { State state = 1; } }
        enum State { option allow_alias = true; NEW = 0; FRESH = 0; }""",
        """syntax = "proto2"; message Old { required string name = 1 [default = "a\\"é"];
          optional bytes raw = 2 [default = "\\001"]; repeated group Part = 3 {
            optional double weight = 4 [default = inf]; } }""",
    ],
)
def test_text_made_from_a_descriptor_compiles_to_that_descriptor(source):
    serialized = protobuf.as_serialized(source, {})
    assert protobuf.as_serialized(protobuf.as_text(serialized), {}) == serialized


def test_each_context_counts_its_own_ids(registry):
    assert client(registry).register_schema("t-value", Schema('"string"', "AVRO")) == 1
    assert client(registry).register_schema(":.prod:t-value", Schema('"long"', "AVRO")) == 1
    assert client(registry).get_schema(1).schema_str == '"string"'
    assert client(registry).get_schema(1, ":.prod:t-value").schema_str == '"long"'
    assert client(registry).get_contexts() == [".", ".prod"]
    uses = client(registry).get_schema_versions(1, ":.prod:")
    assert [(use.subject, use.version) for use in uses] == [(":.prod:t-value", 1)]


def test_errors_carry_confluents_codes(registry):
    with pytest.raises(SchemaRegistryError) as missing:
        client(registry).get_schema(99)
    registry.available = False
    with pytest.raises(SchemaRegistryError) as outage:
        client(registry).get_subjects()
    assert (missing.value.error_code, outage.value.http_status_code) == (40403, 503)


def test_a_password_is_checked():
    with Registry(basic_auth=("reader", "right")) as registry:
        assert client(registry, **{"basic.auth.user.info": "reader:right"}).get_subjects() == []
        with pytest.raises(SchemaRegistryError, match="Unauthorized"):
            client(registry, **{"basic.auth.user.info": "reader:wrong"}).get_subjects()

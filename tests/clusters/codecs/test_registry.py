import json
import time
from dataclasses import replace

import pytest
from confluent_kafka.schema_registry import (
    header_schema_id_serializer,
)

from clusters.codecs.decoded import Unencodable
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.formats import compile_schema, registered_schema
from clusters.codecs.framing import id_prefix
from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.connection import Tls
from clusters.registry import client as registry_module
from clusters.registry.client import registry_for
from clusters.registry.schemas import BadSchema, SchemaText
from clusters.registry.settings import RegistrySettings
from kafkamcp.sandbox import Registry
from tests.support.certificates import Authority
from tests.support.serializers import Serializers, proto_classes, record_schema, show
from tests.support.waiting import wait_until

ORDER = record_schema(id="long")
IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}
COMMON = 'syntax = "proto3"; package shop; message Money { int64 cents = 1; }'
ORDERS = """
syntax = "proto3";
package shop;
import "shop/common.proto";
import "google/type/date.proto";
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
message First { string name = 1 [(confluent.field_meta) = {tags: ["PII"]}]; }
message Second {
  map<string, string> labels = 4;
  message Inner { Money price = 1; }
  message Other { string text = 1; }
  confluent.type.Decimal rate = 2;
  google.type.Date day = 3;
}
"""


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture
def confluent(registry):
    return Serializers(registry.url)


@pytest.fixture
def classes():
    return proto_classes(("shop/common.proto", COMMON), ("orders.proto", ORDERS))


def test_avro_keys_and_values_are_read_with_references_to_references(confluent):
    confluent.register("shop/cents", record_schema("shop.Cents", n="long"))
    cents = [("shop.Cents", "shop/cents", 1)]
    confluent.register("money", record_schema("shop.Money", amount="Cents"), references=cents)
    value = confluent.avro(
        "t",
        record_schema(total="shop.Money"),
        {"total": {"amount": {"n": 5}}},
        references=[("shop.Money", "money", 1)],
    )
    message = show(
        value, confluent.decoding, key=confluent.avro("t", {"type": "string"}, "k", part="key")
    )
    assert message["value"] == '{"total":{"amount":{"n":5}}}'
    assert (message["schema_id"], message["message_type"]) == (3, "shop.Order")
    assert (message["key"], message["key_format"], message["key_schema_id"]) == ('"k"', "avro", 4)


def test_protobuf_is_read_by_its_indexes_with_references_and_built_in_imports(confluent, classes):
    for name, fields, expected in [
        ("shop.First", {"name": "a"}, {"name": "a"}),
        ("shop.Second.Inner", {"price": {"cents": 5}}, {"price": {"cents": "5"}}),
        ("shop.Second.Other", {"text": "b"}, {"text": "b"}),
        (
            "shop.Second",
            {"rate": {"value": b"\x0f\xda", "scale": 2}},
            {"day": None, "labels": {}, "rate": {"precision": 0, "scale": 2, "value": "D9o="}},
        ),
    ]:
        message = show(confluent.protobuf("t", classes(name)(**fields)), confluent.decoding)
        assert (message.get("message_type"), json.loads(message["value"])) == (name, expected)


@pytest.mark.parametrize(
    ("indexes", "outcome"),
    [
        (b"\0", "shop.First"),
        (b"\x02\x00", "shop.First"),
        (b"\x02\x02", "shop.Second"),
        (b"\x01\x01", "without zigzag"),
        (b"\x01\x00", "without zigzag"),
        (b"\x02\x01\x01", "without zigzag"),
        (b"\x02\x08", "name no message type"),
        (b"\xfe\xff\xff\xff\x0f", "indexes are invalid"),
        (b"", "ends inside"),
    ],
)
def test_message_indexes_give_the_right_type_or_an_error(confluent, classes, indexes, outcome):
    prefix = confluent.protobuf("t", classes("shop.First")())[:5]
    message = show(prefix + indexes, confluent.decoding)
    assert outcome in (message.get("message_type") or message["decode_error"])


def test_a_registry_that_serves_only_proto_text_is_understood():
    schema = compile_schema("protobuf", ORDERS, (SchemaText("shop/common.proto", COMMON),))
    codec, _ = schema.codec_named("Inner")
    assert codec.read(codec.write('{"price":{"cents":5}}').data, 0) == {"price": {"cents": "5"}}


def test_json_schema_is_shown_as_stored_and_validated_with_its_references(confluent):
    confluent.register("cents", {"type": "integer"}, "JSON")
    schema = {"title": "Order", "properties": {"total": {"$ref": "cents.json"}}}
    references = [("cents.json", "cents", 1)]
    value = confluent.json("t", schema, {"total": 5, "a": 1}, references=references)
    message = show(value, confluent.decoding)
    assert (message["format"], message["value"]) == ("json_schema", value[5:].decode())
    codec, _ = registered_schema(
        registry_for(confluent.decoding.registry), 2, "t-value"
    ).codec_named("")
    with pytest.raises(Unencodable, match=r"\$\.total, 'x' is not of type 'integer'"):
        codec.write('{"total":"x"}')


def test_a_json_schema_cannot_make_the_server_fetch_a_url(registry):
    codec, _ = compile_schema("json_schema", json.dumps({"$ref": registry.url})).codec_named("")
    with pytest.raises(BadSchema):
        codec.write("1")
    assert registry.requests == 0


def test_a_guid_in_a_header_comes_before_a_prefix(confluent, classes):
    headers = []
    five = record_schema(**dict.fromkeys("abcde", "int"))
    value = confluent.avro("t", five, dict.fromkeys("abcde", 0), headers=headers, conf=IN_HEADER)
    assert value == bytes(5)
    message = show(value, confluent.decoding, headers=headers)
    assert json.loads(message["value"]) == dict.fromkeys("abcde", 0)
    assert message["schema_guid"].replace("-", "") == headers[0][1][1:].hex()

    headers = []
    inner = classes("shop.Second.Inner")(price={"cents": 5})
    key = confluent.protobuf("t", inner, part="key", headers=headers, conf=IN_HEADER)
    assert (
        show(None, confluent.decoding, key=key, headers=headers)["key"] == '{"price":{"cents":"5"}}'
    )


def test_an_id_in_a_header_is_read_and_a_malformed_header_is_passed_over(confluent):
    value = confluent.avro("t", ORDER, {"id": 1})
    decoder = TopicDecoder(confluent.decoding, Masking(), "t")
    for data, header in [(value, b"\x07"), (value[5:], value[:5]), (value, None)]:
        assert decoder.value(data, [("__value_schema_id", header)]).document == {"id": 1}


def test_a_schema_of_bytes_alone_has_no_length_before_them(confluent):
    value = confluent.avro("t", {"type": "bytes"}, b"\x01\xff")
    assert show(value, confluent.decoding)["value"] == '"\\u0001\xff"'
    codec, _ = registered_schema(
        registry_for(confluent.decoding.registry), 1, "t-value"
    ).codec_named("")
    assert codec.write('"\\u0001\xff"').data == value[5:]


def test_an_id_is_looked_up_in_the_context_of_the_topic(confluent):
    assert confluent.register("other-value", record_schema(default="int")) == 1
    confluent.register(":.prod:part", record_schema("Part", prod="int"))
    confluent.register("filler", '"int"')
    schema, references = record_schema(part="Part"), [("Part", "part", 1)]
    assert confluent.register(":.prod:t-value", schema, references=references) == 2
    data = id_prefix(2) + b"\x02"
    assert show(data, confluent.decoding, topic="t")["value"] == '{"part":{"prod":1}}'
    assert show(data, confluent.decoding, topic="other")["value"] == "1"


def test_neither_a_schema_nor_a_failure_is_asked_for_again_per_record(
    registry, confluent, monkeypatch
):
    monkeypatch.setattr(registry_module, "FAILURE_LIFETIME", 600)
    value = confluent.avro("t", ORDER, {"id": 1})
    decoder = TopicDecoder(confluent.decoding, Masking(), "t")
    before = registry.requests
    for _ in range(50):
        assert decoder.value(value).document == {"id": 1}
        unknown = decoder.value(id_prefix(99))
    assert registry.requests - before <= 3
    assert (unknown.schema_id, unknown.registry_unreachable) == (99, False)
    assert "has no schema 99" in unknown.error


def test_an_outage_is_marked_and_ends_with_it(registry, confluent, monkeypatch):
    monkeypatch.setattr(registry_module, "FAILURE_LIFETIME", 0.1)
    value = confluent.avro("t", ORDER, {"id": 1})
    decoder = TopicDecoder(confluent.decoding, Masking(), "t")
    registry.available = False
    failed = decoder.value(value)
    assert (failed.document, failed.registry_unreachable) == (value, True)
    registry.available = True
    wait_until(lambda: decoder.value(value).format == "avro")


def test_a_silent_registry_is_waited_for_once_and_not_for_each_id(registry, monkeypatch):
    monkeypatch.setattr(registry_module, "REQUEST_TIMEOUT", 0.2)
    asked = []
    registry.respond = lambda *request: asked.append(request) or time.sleep(1)
    decoder = TopicDecoder(Decoding(RegistrySettings((registry.url,))), Masking(), "t")
    assert all(decoder.value(id_prefix(n)).registry_unreachable for n in range(1, 20))
    assert len(asked) <= 1


def test_the_next_url_is_tried_when_one_is_down(confluent, registry):
    value = confluent.avro("t", ORDER, {"id": 1})
    with Registry() as down:
        down.available = False
        assert show(value, Decoding(RegistrySettings((down.url, registry.url))))["format"] == "avro"


@pytest.mark.parametrize("kind", ["basic", "bearer", "mutual TLS"])
def test_credentials_are_sent_and_wrong_ones_are_not_quoted(kind):
    authority = Authority()
    server, right, wrong = {
        "basic": (
            {"basic_auth": ("u", "p:w")},
            {"user": "u", "password": "p:w"},
            {"password": "secret"},
        ),
        "bearer": ({"bearer_token": "t"}, {"bearer_token": "t"}, {"bearer_token": "secret"}),
        "mutual TLS": (
            {"tls": authority.server_context(mutual=True)},
            {"tls": authority.issue("client")},
            {"tls": Tls(authority.pem)},
        ),
    }[kind]
    with Registry(**server) as registry:
        settings = RegistrySettings((registry.url,), **right)
        schema = registry_module.StoredSchema("avro", '"int"', ())
        data = id_prefix(registry_for(settings).register("t-value", schema).id) + b"\x02"
        assert show(data, Decoding(settings))["value"] == "1"
        refused = TopicDecoder(Decoding(replace(settings, **wrong)), Masking(), "t").value(data)
        assert refused.registry_unreachable
        assert "secret" not in refused.error

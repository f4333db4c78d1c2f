import json
from base64 import b64encode

import pytest
from google.protobuf import json_format
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.codecs.decoded import Unencodable
from clusters.codecs.formats import compile_format
from clusters.codecs.protobuf.schema import ProtobufCodec
from tests.support.serializers import proto_classes

MODERN = """
syntax = "proto3";
package shop;
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/field_mask.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
enum State { NEW = 0; PAID = 1; }
message Item { string sku = 1; Item part = 2; }
message Order {
  int64 order_id = 1; uint64 big = 2; sint32 small = 3; float ratio = 4; double total = 5;
  bytes blob = 6; State state = 7; bool from = 8; repeated Item items = 9;
  map<int32, string> labels = 10; map<bool, Item> flags = 11; repeated fixed64 ids = 12;
  oneof payment { string card = 13; Item voucher = 14; }
  optional int32 discount = 15;
  google.protobuf.Timestamp at = 16; google.protobuf.Duration took = 17;
  google.protobuf.Struct extra = 18; google.protobuf.Int64Value count = 19;
  google.protobuf.FieldMask mask = 20; repeated google.protobuf.Any details = 21;
}
"""
OLD = """
syntax = "proto2";
package old;
message Row { required string name = 1; optional int32 size = 2; extensions 10 to 20; }
message Keyed { map<string, int32> counts = 1; optional int32 n = 2; }
message Clash { optional int32 HasField = 1; optional int32 ListFields = 2; extensions 9; }
message Swap { optional int32 a = 1 [json_name = "b"]; optional int32 b = 2 [json_name = "c"]; }
extend Row { repeated int64 marks = 10; }
"""


@pytest.fixture(scope="module")
def classes():
    return proto_classes(("modern.proto", MODERN), ("old.proto", OLD))


@pytest.fixture(scope="module")
def codec(classes):
    return ProtobufCodec(classes("shop.Order").DESCRIPTOR)


def test_unset_fields_show_their_defaults_under_their_proto_names(codec):
    document = codec.read(b"", 0)
    assert list(document) == sorted(document)
    assert (document["order_id"], document["state"], document["from"]) == ("0", "NEW", False)
    assert (document["items"], document["labels"], document["at"]) == ([], {}, None)
    assert not {"card", "voucher", "discount"} & document.keys()


def times(low, high):
    nanos = st.sampled_from([0, 120_000_000, 1000, 999_999_999])
    return st.fixed_dictionaries({"seconds": st.integers(low, high), "nanos": nanos})


ITEMS = st.fixed_dictionaries({"sku": st.text(max_size=4)})
ORDERS = st.fixed_dictionaries(
    {},
    optional={
        "order_id": st.integers(-(2**63), 2**63 - 1),
        "big": st.integers(0, 2**64 - 1),
        "small": st.integers(-(2**31), 2**31 - 1),
        "ratio": st.floats(-(2.0**100), 2.0**100, width=32),
        "total": st.floats(allow_nan=False),
        "blob": st.binary(max_size=5),
        "state": st.integers(0, 3),
        "items": st.lists(ITEMS, max_size=2),
        "labels": st.dictionaries(st.integers(-9, 99), st.text(max_size=3), max_size=3),
        "flags": st.dictionaries(st.booleans(), ITEMS),
        "ids": st.lists(st.integers(0, 2**64 - 1), max_size=2),
        "card": st.text(max_size=3),
        "discount": st.integers(0, 1),
        "at": times(-62135596800, 253402300799),
        "took": times(0, 315576000000),
        "count": st.just({"value": 2**60}),
        "mask": st.just({"paths": ["order_id", "a.b"]}),
    },
)


def without_nulls(node):
    if isinstance(node, dict):
        return {name: without_nulls(value) for name, value in node.items() if value is not None}
    return [without_nulls(item) for item in node] if isinstance(node, list) else node


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(ORDERS)
def test_documents_equal_the_librarys_own_mapping_and_write_back(codec, fields):
    order = codec.message_class(**fields)
    document = codec.read(order.SerializeToString(), 0)
    assert without_nulls(document) == json_format.MessageToDict(
        order, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    assert codec.message_class.FromString(codec.write(json.dumps(document)).data) == order


def test_an_any_of_unknown_type_costs_only_itself(classes, codec):
    order = codec.message_class(order_id=7)
    order.details.add().Pack(classes("shop.Item")(sku="a"))
    order.details.add(type_url="type.googleapis.com/other.Thing", value=b"\x08\x01")
    order.details.add(type_url="x/google.protobuf.Duration", value=b"\x08\x01")
    document = codec.read(order.SerializeToString(), 0)
    assert document["order_id"] == "7"
    assert document["details"] == [
        {"@type": "type.googleapis.com/shop.Item", "part": None, "sku": "a"},
        {"@type": "type.googleapis.com/other.Thing", "@value": "CAE="},
        {"@type": "x/google.protobuf.Duration", "value": "1s"},
    ]


def test_structs_and_values_out_of_range_are_shown(codec):
    order = codec.message_class(at={"seconds": 2**40}, total=float("nan"), took={"nanos": -1000})
    order.extra.update({"a": [1, 2.5, None, {"b": True}], "c": "d"})
    document = codec.read(order.SerializeToString(), 0)
    assert document["extra"] == {"a": [1, 2.5, None, {"b": True}], "c": "d"}
    assert (document["at"], document["took"]) == ("+36812-02-20T00:36:16Z", "-0.000001s")
    assert document["total"] == "NaN"


def test_proto2_extensions_and_text_that_is_not_utf8_are_shown(classes):
    codec = ProtobufCodec(classes("old.Row").DESCRIPTOR)
    assert codec.read(b"\x0a\x02\xc3\x28\x50\x05", 0) == {
        "[old.marks]": ["5"],
        "name": b64encode(b"\xc3\x28").decode(),
        "size": None,
    }
    with pytest.raises(Unencodable, match="name"):
        codec.write("{}")


def test_a_proto2_map_with_a_key_that_is_not_utf8_costs_only_itself(classes):
    entry = b"\x0a\x05\x0a\x01\xff\x10\x01"
    assert ProtobufCodec(classes("old.Keyed").DESCRIPTOR).read(entry + b"\x10\x07", 0) == {
        "counts": {"@type": "old.Keyed.CountsEntry", "@value": b64encode(entry).decode()},
        "n": 7,
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"oder_id":1}', "oder_id"),
        ('{"state":"LOST"}', "LOST"),
        ("[1]", "Order"),
        ('""', "Order"),
        ('{"order_id":1,"orderId":2}', "both of its names"),
        ('{"ids":[1.0000000000000000001]}', r"ids\[0\], expected a whole number"),
        ('{"total":"1e999"}', "expected a number"),
        ('{"total":true}', "expected a number"),
        ('{"blob":"a?b=c"}', "expected base64"),
        ('{"took":"1.0000000001s"}', "at most 9 digits"),
        ('{"extra":{"id":9007199254740993}}', "that a double can hold"),
    ],
)
def test_a_document_that_does_not_fit_is_refused(codec, text, reason):
    with pytest.raises(Unencodable, match=reason):
        codec.write(text)


def test_numbers_are_written_exactly_in_every_place(codec):
    long, largest = "9007199254740993.0", "3.4028235e38"
    packed = f'{{"@type":"x/shop.Order","big":{long}}}'
    text = f'{{"orderId":{long},"count":"{long}","ratio":{largest},"details":[{packed}]}}'
    document = codec.read(codec.write(text).data, 0)
    assert {document["order_id"], document["count"], document["details"][0]["big"]} == {long[:-2]}
    assert document["ratio"] == float(largest)


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("Clash", {"HasField": 1, "ListFields": None}),
        ("Swap", {"a": 1, "b": 2}),
        ("Row", {"[old.marks]": ["5"], "name": "a", "size": None}),
    ],
)
def test_awkward_names_are_written_and_read_back(classes, name, document):
    codec = ProtobufCodec(classes(f"old.{name}").DESCRIPTOR)
    assert codec.read(codec.write(json.dumps(document)).data, 0) == document


def test_minus_zero_in_a_struct_keeps_its_sign(codec):
    data = codec.write('{"extra":{"a":-0.0}}').data
    assert json.dumps(codec.read(data, 0)["extra"]) == '{"a": -0.0}'


def test_an_any_may_hold_another_only_so_often(codec):
    def nested(times):
        data = b""
        for _ in range(times):
            packed = {"type_url": "x/shop.Order", "value": data}
            data = codec.message_class(details=[packed]).SerializeToString()
        return data

    with pytest.raises(RecursionError):
        codec.read(nested(17), 0)
    assert json.dumps(codec.read(nested(16), 0)).count("@type") == 16


def test_a_schema_that_redefines_a_well_known_type_is_refused():
    source = 'syntax = "proto3"; package google.protobuf; message Timestamp { string at = 1; }'
    with pytest.raises(ValueError, match="Timestamp other fields"):
        compile_format(
            "t", "value", "protobuf", sources={"a.proto": source}, message_type="Timestamp"
        )

import io
import json
import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.codecs.avro.codec import AvroCodec
from clusters.codecs.decoded import Undecodable, Unencodable
from clusters.codecs.documents import json_bytes
from clusters.codecs.formats import compile_format
from clusters.codecs.framing import long_bytes
from clusters.codecs.settings import Decoding
from tests.support.serializers import record_schema, show, strict_json

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def logical(kind, name, **more):
    fixed = {"name": name.replace("-", "")} if kind == "fixed" else {}
    return {"type": kind, "logicalType": name, **fixed, **more}


def written(schema, value):
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, value)
    return buffer.getvalue()


def codec(schema):
    return AvroCodec(json.dumps(schema))


def shown(schema, data):
    rule = compile_format("t", "value", "avro", sources={"s.avsc": json.dumps(schema)})
    return show(data, Decoding(formats=(rule,)))


MONEY = logical("bytes", "decimal", precision=10, scale=2)
ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
NOON = datetime(2026, 3, 1, 12, 0, 0, 123456, UTC)
A, B = record_schema("x.A", x="int"), record_schema("x.B", x="int")
LINKED = record_schema("Node", next=["null", "Node"])


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ("null", None, None),
        ("boolean", True, True),
        ("int", -(2**31), -(2**31)),
        ("long", 2**53 + 1, 9007199254740993),
        ("long", -(2**63), -(2**63)),
        ("float", 1.1, 1.1),
        ("float", 3.4028234663852886e38, 3.4028235e38),
        ("double", 5e-324, 5e-324),
        ("double", float("nan"), "NaN"),
        ("float", float("-inf"), "-Infinity"),
        ("bytes", b"\x00\xc3\x28\xff", "\x00\xc3\x28\xff"),
        ("string", "žluťoučký 🐎" * 30, "žluťoučký 🐎" * 30),
        ({"type": "fixed", "name": "F", "size": 2}, b"\xff\x00", "\xff\x00"),
        ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, "B", "B"),
        ({"type": "array", "items": "null"}, [None] * 3, [None] * 3),
        ({"type": "map", "values": "long"}, {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        (MONEY, Decimal("40.58"), "40.58"),
        (["null", MONEY], Decimal("-0.05"), "-0.05"),
        (
            logical("fixed", "decimal", size=16, precision=38, scale=0),
            Decimal(1 - 10**38),
            "-" + "9" * 38,
        ),
        (logical("string", "uuid"), UUID(ID), ID),
        (logical("fixed", "uuid", size=16), UUID(ID).bytes, ID),
        (logical("int", "date"), date(1, 1, 1), "0001-01-01"),
        (logical("int", "date"), 2**31 - 1, "+5881580-07-11"),
        (logical("int", "date"), -(2**31), "-5877641-06-23"),
        (logical("int", "time-millis"), time(23, 59, 59, 999000), "23:59:59.999"),
        (logical("int", "time-millis"), -1, -1),
        (logical("long", "time-micros"), time(0, 0, 0, 1), "00:00:00.000001"),
        (logical("long", "timestamp-millis"), -1, "1969-12-31T23:59:59.999Z"),
        (logical("long", "timestamp-millis"), 2**63 - 1, "+292278994-08-17T07:12:55.807Z"),
        (logical("long", "timestamp-micros"), NOON, "2026-03-01T12:00:00.123456Z"),
        (logical("long", "timestamp-nanos"), 2**63 - 1, "2262-04-11T23:47:16.854775807Z"),
        (logical("long", "local-timestamp-millis"), 0, "1970-01-01T00:00:00.000"),
        (logical("fixed", "duration", size=12), struct.pack("<III", 1, 2, 3), "P1M2DT0.003S"),
        (logical("bytes", "big-decimal"), b"\x04\x0f\xda\x04", "40.58"),
        (logical("bytes", "big-decimal"), b"\x02\x07\x05", "7E+3"),
        (logical("long", "invented"), 7, 7),
        ([A, B], ("x.B", {"x": 1}), {"@type": "x.B", "x": 1}),
        (["null", A], {"x": 1}, {"x": 1}),
        (LINKED, {"next": {"next": None}}, {"next": {"next": None}}),
    ],
)
def test_every_type_is_shown_exactly_and_written_back_to_the_same_bytes(schema, value, expected):
    data = written(schema, value)
    message = shown(schema, data)
    assert (message["format"], strict_json(message["value"])) == ("avro", expected)
    assert codec(schema).write(message["value"]).data == data


def test_keys_are_sorted_and_the_record_is_named():
    schema = record_schema(z="int", a={"type": "map", "values": "int"})
    message = shown(schema, written(schema, {"z": 1, "a": {"y": 1, "b": 2}}))
    assert message["value"] == '{"a":{"b":2,"y":1},"z":1}'
    assert message["message_type"] == "shop.Order"


def test_a_schema_file_may_have_comments():
    text = '/* A "licence" */ {"type": "enum", // why\r\n "name": "E", "symbols": ["a//b/*"]}'
    assert AvroCodec(text).read(b"\0", 0) == "a//b/*"


def test_blocks_that_carry_their_size_are_read():
    assert codec({"type": "array", "items": "int"}).read(b"\x03\x04\x02\x04\x02\x06\0", 0) == [
        1,
        2,
        3,
    ]


def test_a_schema_cannot_put_code_into_its_reader():
    name = "a': 1}, at\nraise SystemExit #"
    assert codec(record_schema(name, **{name: "int"})).read(b"\x02", 0) == {name: 1}


@pytest.mark.parametrize(
    ("schema", "data", "reason"),
    [
        ("int", b"\x02\x02", "1 bytes are left over"),
        ("string", b"\x08ab", "ends early"),
        ("string", b"\x01", "negative"),
        ("string", b"\x04\xc3\x28", "not valid UTF-8"),
        ("boolean", b"\x02", "does not fit"),
        ("long", b"\xff" * 10**6, "longer than 64 bits"),
        (["null", "int"], b"\x01\x02", "negative"),
        (["null", "int"], b"\x04", "does not fit"),
        ({"type": "array", "items": "null"}, long_bytes(2**60) + b"\0", "empty values"),
        ({"type": "array", "items": "double"}, long_bytes(2**60), "more items than"),
        (
            {"type": "array", "items": {"type": "array", "items": record_schema()}},
            long_bytes(1000) + (long_bytes(90_000) + b"\0") * 1000 + b"\0",
            "empty values",
        ),
        (LINKED, b"\x02" * 10**6 + b"\0", "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_payload_comes_back_as_base64_with_the_reason(schema, data, reason):
    message = shown(schema, data)
    assert (message["format"], message["encoding"]) == ("binary", "base64")
    assert reason in message["decode_error"]


WIDE = record_schema(
    id="long",
    name=["null", "string"],
    ratio="double",
    flags={"type": "array", "items": "boolean"},
    children={"type": "map", "values": ["null", record_schema("Child", n="int")]},
)


@quick
@given(
    st.fixed_dictionaries(
        {
            "id": st.integers(-(2**63), 2**63 - 1),
            "name": st.none() | st.text(),
            "ratio": st.floats(allow_nan=False, allow_infinity=False),
            "flags": st.lists(st.booleans()),
            "children": st.dictionaries(
                st.text(),
                st.none() | st.fixed_dictionaries({"n": st.integers(-(2**31), 2**31 - 1)}),
            ),
        }
    ),
    st.data(),
)
def test_reading_and_writing_agree_with_fastavro_and_damage_is_only_undecodable(value, draw):
    wide, data = codec(WIDE), written(WIDE, value)
    assert wide.read(data, 0) == value
    assert wide.write(json.dumps(value)).data == data
    at = draw.draw(st.integers(0, len(data)))
    try:
        document = wide.read(data[:at] + draw.draw(st.binary(max_size=3)) + data[at + 1 :], 0)
    except Undecodable:
        return
    assert strict_json(json_bytes(document)).keys() == value.keys()


@quick
@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from(["millis", "micros", "nanos"]))
def test_any_timestamp_survives_being_shown_and_written(ticks, unit):
    moments = codec(logical("long", f"timestamp-{unit}"))
    data = long_bytes(ticks)
    assert moments.write(json.dumps(moments.read(data, 0))).data == data


@quick
@given(st.floats(width=32, allow_nan=False))
def test_any_float_survives_being_shown_and_written(number):
    data = struct.pack("<f", number)
    assert codec("float").write(json.dumps(codec("float").read(data, 0))).data == data


ORDER = record_schema(
    id="int",
    note=(["null", "string"], None),
    total=(MONEY, "\u0000"),
    customer=(["null", record_schema("Customer", email="string")], None),
    at=(logical("long", "timestamp-millis"), 0),
)


@pytest.mark.parametrize(
    ("document", "reason"),
    [
        ("{}", "missing field id"),
        ('{"id":1,"ntoe":"x"}', "unknown field ntoe .*did you mean note"),
        ('{"id":1,"customer":{"emial":"x"}}', "unknown field customer.emial"),
        ('{"id":2147483648}', "field id: the number is too large"),
        ('{"id":true}', "field id: expected int"),
        ('{"id":1.5}', "field id: expected int"),
        ('{"id":1,"id":2}', "given twice"),
        ('{"id":1,"total":"1.005"}', "field total: .*2 of them after the point"),
        ('{"id":1,"total":1e999999999}', "field total: expected at most 10 digits"),
        ('{"id":1,"at":"2026-03-01T12:00:00"}', "field at: expected a time"),
        ('{"id":1,"at":"2026-03-01T12:00:00.0001Z"}', "at most 3 digits"),
        ('{"id":NaN}', "not valid JSON"),
    ],
)
def test_a_document_that_does_not_fit_is_refused_by_field(document, reason):
    with pytest.raises(Unencodable, match=reason):
        codec(ORDER).write(document)


def test_defaults_wrapped_unions_numbers_and_zones_are_accepted():
    text = '{"id":1,"note":{"string":"x"},"total":40.58,"at":"2026-03-01T13:30:00+01:30"}'
    expected = {"id": 1, "note": "x", "total": Decimal("40.58"), "at": NOON.replace(microsecond=0)}
    assert codec(ORDER).write(text).data == written(ORDER, expected)
    assert codec(ORDER).read(codec(ORDER).write('{"id":1}').data, 0)["total"] == "0.00"


def test_a_union_branch_is_never_guessed_silently():
    with pytest.raises(Unencodable, match=r"fits x\.A and x\.B"):
        codec([A, B]).write('{"x":1}')
    assert codec([A, B]).write('{"x.B":{"x":1}}').data == b"\x02\x02"
    assert codec([A, B]).write('{"@type":"B","x":1}').data == b"\x02\x02"
    assert "written as int" in codec(["int", "long"]).write("1").warnings[0]
    assert codec(["int", "long"]).write('{"long":1}').data == b"\x02\x02"


def test_nested_unions_of_alike_records_are_refused_promptly():
    inner = record_schema("B", next=["null", "A", "B"])
    with pytest.raises(Unencodable):
        codec(record_schema("A", next=["null", "A", inner])).write('{"next":' * 60 + "1" + "}" * 60)

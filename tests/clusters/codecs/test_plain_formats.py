import json
from base64 import b64decode

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.codecs.decoded import Unencodable
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.formats import codec_of_rule, compile_format
from clusters.codecs.masks.rules import Masking
from clusters.codecs.protobuf.compiler import compile_sources
from clusters.codecs.rendering import render, rendered_fields
from clusters.codecs.settings import Decoding, FormatRule
from clusters.kafka.records import Record
from tests.support.serializers import show, strict_json

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"


def ruled(format_name, part="value"):
    return Decoding(formats=(compile_format("*", part, format_name),))


@pytest.mark.parametrize(
    ("data", "format_name", "value"),
    [
        (None, "null", ""),
        (b"", "text", ""),
        (b"null", "text", "null"),
        (b"42", "text", "42"),
        (b' {"b": 1.10, "a": 9007199254740993}', "json", ' {"b": 1.10, "a": 9007199254740993}'),
        (b'[1e999, "\\ud800"]', "json", '[1e999, "\\ud800"]'),
        (b"[%b]" % (b"9" * 5000), "json", f"[{'9' * 5000}]"),
        (b'{"a": NaN, "b": 1.10}', "json_nan", '{"a": "NaN", "b": 1.10}'),
        (b'["\\"NaN",-Infinity,-1,Infinity]', "json_nan", '["\\"NaN","-Infinity",-1,"Infinity"]'),
        (b"{NaN : 1}", "text", "{NaN : 1}"),
        (b"[NaN] is the mean", "text", "[NaN] is the mean"),
        (b"NaN", "text", "NaN"),
        (b'{"a":', "text", '{"a":'),
        (b'{"a":"\xc3\x28"}', "binary", "eyJhIjoiwygifQ=="),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_format_is_guessed_and_json_is_shown_as_stored(data, format_name, value):
    message = show(data)
    assert (message["format"], message["value"]) == (format_name, value)
    assert message["value_bytes"] == len(data or b"")
    assert "decode_error" not in message


def test_a_bare_nan_is_allowed_under_the_json_format_but_a_key_keeps_its_text():
    assert show(b"[NaN]", ruled("json"))["value"] == '["NaN"]'
    assert show(None, key=b"[NaN]")["key"] == "[NaN]"


def test_a_schema_id_without_a_registry_is_reported():
    message = show(b"\0\0\0\0\x07\x02")
    assert (message["format"], message["schema_id"]) == ("binary", 7)
    assert "no Schema Registry" in message["decode_error"]


@pytest.mark.parametrize(
    ("format_name", "data", "value"),
    [
        ("int32", b"\xff\xff\xff\xfe", "-2"),
        ("INT64", (2**53 + 1).to_bytes(8), "9007199254740993"),
        ("uuid", ID.encode(), ID),
        ("text", b'\0\0\0\0{"a":1}', '\0\0\0\0{"a":1}'),
        ("binary", b"abc", "YWJj"),
        ("json", b'"a"', '"a"'),
        ("msgpack", msgpack.packb({"a": [2**64 - 1, 1.5]}), '{"a":[18446744073709551615,1.5]}'),
    ],
)
def test_a_topic_format_reads_and_writes_keys_and_values(format_name, data, value):
    assert show(data, ruled(format_name))["value"] == value
    assert show(None, ruled(format_name, "key"), key=data)["key"] == value
    assert codec_of_rule(ruled(format_name).formats[0]).write(value).data == data


@pytest.mark.parametrize(
    ("format_name", "text"),
    [("int32", "2147483648"), ("uuid", "x"), ("binary", "a?"), ("json", "{"), ("msgpack", "1e999")],
)
def test_text_that_a_format_cannot_hold_is_refused(format_name, text):
    with pytest.raises(Unencodable):
        codec_of_rule(ruled(format_name).formats[0]).write(text)


def test_msgpack_keys_bytes_and_extensions_become_json():
    value = {
        2: b"\xff",
        (1, None): b"text",
        "at": msgpack.Timestamp(1, 5),
        "ext": msgpack.ExtType(3, b"\x01"),
        "nan": float("nan"),
    }
    assert strict_json(show(msgpack.packb(value), ruled("msgpack"))["value"]) == {
        "2": "/w==",
        "[1,null]": "text",
        "at": "1970-01-01T00:00:01.000000005Z",
        "ext": {"@type": 3, "@value": "AQ=="},
        "nan": "NaN",
    }


def test_of_a_repeated_msgpack_key_the_last_counts():
    assert show(b"\x82\xa1a\x01\xa1a\x02", ruled("msgpack"))["value"] == '{"a":2}'


@pytest.mark.parametrize(
    ("format_name", "data", "reason"),
    [
        ("int64", b"abc", "3 bytes, not 8"),
        ("text", b"\xff", "UTF-8"),
        ("json", b"[" * 10**6, "nested too deeply"),
        ("msgpack", b"\x01\x01", "left over"),
        ("msgpack", b"\xdd\xff\xff\xff\xff", "malformed"),
        ("msgpack", b"\x91" * 10**6, "nested too deeply"),
        ("msgpack", b"\x91" * 400 + b"\x01", "nested too deeply"),
        ("msgpack", msgpack.packb({1: 1, "1": 2}), "same text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bytes_that_do_not_fit_come_back_whole_with_the_reason(format_name, data, reason):
    message = show(data, ruled(format_name))
    assert b64decode(message["value"]) == data
    assert reason in message["decode_error"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from(["json", "msgpack", "text", "uuid"]),
    st.binary(max_size=12) | st.text(max_size=12).map(str.encode),
    st.integers(1, 20),
    st.integers(-(2**63), 2**63 - 1),
)
def test_any_bytes_render_within_the_limit(format_name, data, limit, timestamp):
    record = Record(0, 0, timestamp, data, data, [("h", data)])
    decoded = TopicDecoder(ruled(format_name), Masking(), "t").decode(record)
    whole, cut = rendered_fields(decoded, None), rendered_fields(decoded, limit)
    assert cut == strict_json(json.dumps(render(decoded, limit).as_json()))
    assert whole["value"].startswith(cut["value"])
    assert len(cut["value"].encode()) <= limit
    assert cut["truncated"] == (len(whole["value"].encode()) > limit)
    assert cut["key"] == whole["key"]


def test_headers_are_listed_only_when_the_object_would_lose_something():
    assert "header_list" not in show(b"", headers=[("a", b"1")])
    headers = [
        ("a", b"1"),
        ("a", b"2"),
        ("b", None),
        ("x", b"\xc3\x28"),
        ("kafka_dlt-original-offset", (200).to_bytes(8)),
        ("x-original-offset", b"12345678"),
    ]
    message = show(b"", headers=headers)
    assert message["headers"]["a"] == "2"
    assert [tuple(header.values()) for header in message["header_list"]] == [
        ("a", "1", "utf8"),
        ("a", "2", "utf8"),
        ("b", None, "null"),
        ("x", "wyg=", "base64"),
        ("kafka_dlt-original-offset", "200", "int64"),
        ("x-original-offset", "12345678", "utf8"),
    ]


def test_an_exact_name_wins_then_the_longest_pattern_then_the_alphabet():
    patterns = ["*", "ab", "ab*", "a?*", "a[b]*"]
    rules = [FormatRule(pattern, "value", "text") for pattern in patterns]
    assert Decoding(formats=tuple(rules)).rule_for("ab", "value").topic == "ab"
    assert Decoding(formats=tuple(rules)).rule_for("abc", "value").topic == "a[b]*"
    assert Decoding(formats=tuple(rules[:4])).rule_for("abc", "value").topic == "a?*"
    assert Decoding(formats=tuple(rules)).rule_for("ab", "key") is None


PROTOS = {
    "order.proto": '\ufeffsyntax = "proto3";\r\nimport "a/b.proto";\r\nmessage Order{a.B b = 1;}',
    "a/b.proto": 'syntax = "proto3"; package a; message B { int32 n = 1; }',
}


def test_protobuf_is_compiled_from_sources_or_a_descriptor_set():
    rule = compile_format("t", "value", "protobuf", sources=PROTOS, message_type="Order")
    assert show(b"\x0a\x02\x08\x05", Decoding(formats=(rule,)))["value"] == '{"b":{"n":5}}'
    rule = compile_format("t", "value", "protobuf", descriptor_set=rule.schema, message_type="B")
    assert show(b"\x08\x05", Decoding(formats=(rule,)))["message_type"] == "a.B"
    assert "not a valid a.B" in show(b"\xff", Decoding(formats=(rule,)))["decode_error"]
    with pytest.raises(ValueError, match=r"no message type 'C'\. It has: a\.B, Order"):
        compile_format("t", "value", "protobuf", descriptor_set=rule.schema, message_type="C")


@pytest.mark.parametrize(
    ("topic", "format_name", "options", "reason"),
    [
        ("a[b", "json", {}, "not a topic name or glob"),
        ("t", "xml", {}, "Unknown format"),
        ("t", "json", {"sources": {"a": "{}"}}, "takes no schema"),
        ("t", "avro", {}, "exactly one schema"),
        ("t", "avro", {"sources": {"a": "{"}}, "not valid JSON"),
        ("t", "avro", {"sources": {"a": '"Order"'}}, "'Order', which it does not define"),
        ("t", "avro", {"sources": {"a": '{"type":"record","name":"A"}'}}, "'fields'"),
        ("t", "protobuf", {"sources": PROTOS}, "needs a message type"),
        ("t", "protobuf", {"message_type": "A"}, "either"),
        ("t", "protobuf", {"message_type": "A", "descriptor_set": b"syntax"}, "not a descriptor"),
        ("t", "protobuf", {"message_type": "A", "sources": {"a.proto": "message {"}}, "a.proto:1"),
        ("t", "protobuf", {"message_type": "A", "sources": {"../a.proto": ""}}, "not a path"),
        ("t", "protobuf", {"message_type": "A", "sources": {"/a.proto": ""}}, "not a path"),
    ],
)
def test_a_format_that_cannot_work_is_refused_with_the_cause(topic, format_name, options, reason):
    with pytest.raises(ValueError, match=reason):
        compile_format(topic, "value", format_name, **options)


def test_an_import_cannot_reach_a_file_that_was_not_supplied(tmp_path):
    (tmp_path / "other.proto").write_text("message Other {}")
    with pytest.raises(Exception, match="do not compile"):
        compile_sources({"a.proto": f'import "{tmp_path}/other.proto";'})

import json

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.formats import compile_format
from clusters.codecs.framing import id_prefix
from clusters.codecs.masks.rules import Masking, MaskRule, check_mask_rule
from clusters.codecs.profile import json_fields
from clusters.codecs.settings import Decoding
from clusters.kafka.records import Record
from clusters.registry.settings import RegistrySettings
from kafkamcp.sandbox import Registry
from tests.support.serializers import show

R = "[redacted]"


def masking(*fields, hash_key=b"key", **rule):
    return Masking((MaskRule("t*", fields, **rule),), hash_key)


def masked(document, *fields, **rule):
    return json.loads(
        show(json.dumps(document).encode(), masking=masking(*fields, **rule))["value"]
    )


@pytest.mark.parametrize(
    ("path", "document", "expected"),
    [
        ("pin", {"pin": 1234, "id": 1}, {"pin": R, "id": 1}),
        ("pin", {"pin": None}, {"pin": R}),
        ("pin", {"id": {"pin": 1}}, {"id": {"pin": 1}}),
        ("a", {"a": {"b": [1]}}, {"a": R}),
        ("a.b", {"a": {"b": 1}, "a.b": 2}, {"a": {"b": R}, "a.b": R}),
        ("a[*].n", {"a": [{"n": 1, "m": 2}, 3]}, {"a": [{"n": R, "m": 2}, 3]}),
        ("a.n", {"a": [[{"n": 1}]]}, {"a": [[{"n": R}]]}),
        ("a[*].n", {"a": {"n": 1}}, {"a": {"n": R}}),
        ("a.pin", {"a": '{"pin":1}'}, {"a": R}),
        ("a[*]", {"a": [1, 2]}, {"a": [R, R]}),
        ("[*].n", [{"n": 1}], [{"n": R}]),
        ("a.*.n", {"a": {"x": {"n": 1}, "y": {"n": 2}}}, {"a": {"x": {"n": R}, "y": {"n": R}}}),
        ("a.n", {"a": {"@type": "x", "@value": "CAE="}}, {"a": {"@type": "x", "@value": R}}),
    ],
)
def test_a_path_hides_what_it_names_whatever_the_shape(path, document, expected):
    assert masked(document, path) == expected


NAMES = st.sampled_from(["a", "b", "a.b", "é", "x y"])
DOCUMENTS = st.recursive(
    st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
).filter(lambda document: not isinstance(document, int))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(DOCUMENTS)
def test_any_path_that_a_sample_prints_is_a_valid_rule_that_hides_it(document):
    record = Record(0, 0, 0, None, json.dumps(document).encode())

    def fields(masks):
        return json_fields([TopicDecoder(Decoding(), masks, "t").decode(record)])

    for field in fields(Masking()):
        check_mask_rule(MaskRule("t", (field.path,)))
        same = [each for each in fields(masking(field.path)) if each.path == field.path]
        assert all(each.types == ["string"] for each in same)


def test_the_rest_of_a_masked_document_keeps_every_digit():
    data = b'{"pin":1,"a":1.10,"b":9007199254740993,"c":1e999,"d":"\\ud800"}'
    assert show(data, masking=masking("pin"))["value"] == data.decode().replace(":1,", f':"{R}",')


def test_a_repeated_or_escaped_name_hides_nothing_from_the_mask():
    data = b'{"a":{"pin":"secret"},"a":{},"\\u0070in":"secret"}'
    assert "secret" not in show(data, masking=masking("pin", "a.pin"))["value"]


def test_hashes_are_keyed_stable_and_equal_across_key_header_and_field():
    def hashes(hash_key):
        rule = masking("id", "n", headers=("ID",), key=True, action="hash", hash_key=hash_key)
        message = show(b'{"id":"42","n":42}', key=b"42", headers=[("id", b"42")], masking=rule)
        return {message["key"], message["headers"]["id"], *json.loads(message["value"]).values()}

    assert len(hashes(b"one")) == 1
    assert hashes(b"one") == hashes(b"one") != hashes(b"two")
    assert masked({"a": 1}, "a", action="hash") != masked({"a": 2}, "a", action="hash")
    one, other = {"a": {"x": 1, "y": 2}}, {"a": {"y": 2, "x": 1}}
    assert masked(one, "a", action="hash") == masked(other, "a", action="hash")


def test_redacting_wins_over_hashing_and_cannot_be_probed_through_a_parent():
    rules = (MaskRule("t", ("a.pin", "b")), MaskRule("*", ("a", "b"), action="hash"))
    values = {
        show(b'{"a":{"pin":%d},"b":%d}' % (pin, pin), masking=Masking(rules, b"k"))["value"]
        for pin in (1, 2)
    }
    assert len(values) == 1


def test_fields_are_hidden_in_structured_keys_and_other_formats():
    decoding = Decoding(formats=(compile_format("t", "value", "msgpack"),))
    message = show(msgpack.packb({"pin": 1}), decoding, key=b'{"pin":1}', masking=masking("pin"))
    assert message["key"] == message["value"] == f'{{"pin":"{R}"}}'


@pytest.mark.parametrize(
    "data",
    [
        b'{"pin":"secret"',
        b'"{\\"pin\\":\\"secret\\"}"',
        b"\xffsecret",
        b"\0secret",
        b"[" * 800 + b'{"pin":"secret"}' + b"]" * 800,
    ],
    ids=["cut short", "quoted twice", "binary", "unknown id", "deep"],
)
def test_what_cannot_be_decoded_into_fields_is_withheld(data):
    message = show(data, masking=masking("pin"))
    assert (message["value"], message["value_bytes"]) == ("", len(data))
    assert message["decode_error"].startswith("Withheld")
    assert "schema_id" not in message


@pytest.mark.parametrize("key", [b'{"pin":"secret"', b"\xffsecret"])
def test_a_key_that_may_hold_fields_but_cannot_be_decoded_is_withheld(key):
    message = show(None, key=key, masking=masking("pin"))
    assert message["key"] == ""
    assert message["key_decode_error"].startswith("Withheld")


def test_a_registry_outage_withholds_the_payload_and_says_why():
    with Registry() as registry:
        registry.available = False
        data = id_prefix(1) + b"\x0csecret"
        decoding = Decoding(RegistrySettings((registry.url,)))
        message = show(data, decoding, key=data, masking=masking("pin"))
    assert message["key"] == message["value"] == ""
    assert "Schema Registry is unavailable" in message["decode_error"]


def test_tombstones_plain_keys_and_other_topics_are_left_alone():
    assert show(None, key=b"k", masking=masking("pin"))["key"] == "k"
    assert show(None, masking=masking("pin", key=True))["format"] == "null"
    assert show(b"text", masking=masking(key=True))["value"] == "text"
    assert not TopicDecoder(Decoding(), masking("pin"), "other").masked


@pytest.mark.parametrize(
    "rule",
    [
        MaskRule("orders, payments", ("a",)),
        MaskRule("t"),
        MaskRule("t", ("a",), action="drop"),
        MaskRule("t", ("cards[0].number",)),
        MaskRule("t", ("$.a",)),
        MaskRule("t", ("a..b",)),
        MaskRule("t", ("a ",)),
        MaskRule("t", ("pin, card",)),
        MaskRule("t", ('"pin"',)),
        MaskRule("t", ("card*",)),
        MaskRule("t", headers=("x-*",)),
    ],
)
def test_a_rule_that_would_hide_less_than_it_seems_to_is_refused(rule):
    with pytest.raises(ValueError, match=r"\w"):
        check_mask_rule(rule)


def test_a_document_with_a_bare_nan_is_masked_and_minus_zero_keeps_its_sign():
    message = show(b'{"pin": NaN, "a": -Infinity, "b": -0}', masking=masking("pin"))
    assert message["value"] == '{"pin":"[redacted]","a":"-Infinity","b":-0}'

"""How far a mask reaches beyond its path, and where it stops."""

import json
from base64 import b64encode
from random import Random

import pytest

from clusters.codecs.formats import compile_format
from clusters.codecs.masked_projection import masked_part
from clusters.codecs.masks.repeats import Repeats, may_repeat, redact
from clusters.codecs.masks.rules import Masking, MaskRule
from clusters.codecs.settings import Decoding
from clusters.scripting.columns import ColumnBuilder
from tests.clusters.codecs.test_masks import R, masked, masking
from tests.support import reshaping
from tests.support.payloads import batch, decoder, message
from tests.support.serializers import show

SSN = "123-45-6789"


def in_base64(text):
    return b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("path", "document", "expected"),
    [
        ("a.*.n", {"a": [{"n": 1, "m": "Savings"}]}, {"a": [{"n": R, "m": "Savings"}]}),
        ("a.*.n", {"a": {"n": 1}}, {"a": {"n": R}}),
        ("a.*", {"a": [1, 2]}, {"a": [R, R]}),
        ("a[*]", {"a": {"b": 1}}, {"a": R}),
        ("a[*].n", {"a": {"to": {"n": 1, "m": "Bobby"}}}, {"a": {"to": {"n": R, "m": "Bobby"}}}),
        ("a.n", {"a": {"shop.Card": {"n": 1}}}, {"a": {"shop.Card": {"n": R}}}),
        ("a.n", {"a": 4111111111111111, "n": 1}, {"a": R, "n": 1}),
        ("a.n", {"a": None}, {"a": None}),
        ("a.n", {"order": {"a": {"n": 1}}}, {"order": {"a": {"n": R}}}),
        ("*.n", {"a": {"b": {"n": 1}}, "m": "Bobby"}, {"a": {"b": {"n": R}}, "m": "Bobby"}),
        ("pin", {"after": {"pin": 1}, "by": {"pin": 2}}, {"after": {"pin": R}, "by": {"pin": 2}}),
        ("after.pin", {"before": {"pin": 1}, "pin": 2}, {"before": {"pin": R}, "pin": R}),
        ("a.shop.Card.n", {"a": {"n": 1}}, {"a": {"n": R}}),
        ("a.0.n", {"a": [{"n": 1}]}, {"a": [{"n": R}]}),
        ("pin_code", {"PinCode": 1, "pin_code_at": 2}, {"PinCode": R, "pin_code_at": 2}),
        ("card.pin", {"cardPin": 1, "card_spin": 2}, {"cardPin": R, "card_spin": 2}),
        ("pin", {"x": in_base64('{"pin":1234}')}, {"x": R}),
        ("pin", {"x": "Card(id=1, pin=12)\nat Pay"}, {"x": f"Card(id=1, pin={R}\nat Pay"}),
    ],
)
def test_a_path_reaches_what_producers_make_of_it(path, document, expected):
    assert masked(document, path) == expected


def test_what_only_looks_like_a_layer_is_left_alone():
    document = {
        "id": "0f8fad5bd9cb469fa16570867728950e",
        "token": "k9Xq2LmP0aZr7TbY",
        "event": "OrderCreated",
        "data": "PaymentError",
        "log": '[INFO] "spin": a pin was asked for',
        "inner": '{"a": 1}',
        "thumbnail": b64encode(b"\x89PNG\r\n\x1a\n" + bytes(9)).decode(),
        "counts": list(range(40, 60)),
    }
    assert masked(document, "pin", "card.number") == document


@pytest.mark.parametrize(
    ("secret", "text", "expected"),
    [
        (SSN, f"no account for {SSN}.", f"no account for {R}."),
        ("1234", "pin1234, 12345 or 1234", f"pin{R}, 12345 or {R}"),
        ("DE", "DE", "DE"),
        ("John", "Johnson, JOHN", f"Johnson, {R}"),
        (41111111, "x411111110", f"x{R}0"),
        (True, "true", "true"),
        ("ab" * 16 + "cd" * 30, "cut at " + "ab" * 16 + "...", f"cut at {R}..."),
    ],
)
def test_a_repeat_is_hidden_in_the_key_a_field_and_a_header_unless_it_is_short(
    secret, text, expected
):
    value = json.dumps({"ssn": secret, "note": text}).encode()
    shown = show(value, key=text.encode(), headers=[("why", text.encode())], masking=masking("ssn"))
    assert shown["key"] == shown["headers"]["why"] == json.loads(shown["value"])["note"] == expected


def test_a_repeat_has_the_hash_of_its_field_unless_another_rule_redacts_it():
    value = b'{"a":12345678,"b":12345678,"c":"12345678"}'
    hashed = show(value, key=b"12345678", masking=masking("a", action="hash"))
    assert {*json.loads(hashed["value"]).values()} == {hashed["key"]} != {R}
    both = Masking((MaskRule("t", ("a",), action="hash"), MaskRule("t", ("c",))))
    assert show(value, key=b"12345678", masking=both)["key"] == R


@pytest.mark.parametrize("rule", [{"key": True}, {"headers": ("x-user-id",)}])
def test_a_masked_key_or_header_is_hidden_in_the_value(rule):
    parts = {
        "key": SSN.encode(),
        "headers": [("xUserId", SSN.encode())],
        "masking": masking(**rule),
    }
    for value in (f'{{"a":"{SSN}"}}', f'{{"a":"{SSN}","a":1}}', f"for {SSN}"):
        assert SSN not in str(show(value.encode(), **parts))
    assert show(b'{ "a": 1.0 }', **parts)["value"] == '{ "a": 1.0 }'


def test_the_words_of_a_withheld_value_are_hidden_and_the_rest_of_a_header_stays():
    why = f"JsonEOFException: status and {SSN} end early".encode()
    value = f'{{"status":1,"ssn":"{SSN}"'.encode()
    shown = show(value, key=b"order-7", headers=[("why", why)], masking=masking("ssn"))
    assert shown["key"] == "order-7"
    assert shown["headers"]["why"] == f"JsonEOFException: status and {R} end early"


def test_a_hashed_value_is_not_forgotten_with_the_text_that_held_a_redacted_one():
    value = json.dumps({"request": json.dumps({"pin": 1, "ssn": SSN})}).encode()
    both = Masking((MaskRule("t", ("pin",)), MaskRule("t", ("ssn",), action="hash")))
    assert show(value, key=SSN.encode(), masking=both)["key"] == R


def test_a_copys_own_headers_cannot_confirm_a_guess():
    headers = [("kafka-mcp-copied-by-client", SSN.encode())]
    shown = show(f'{{"ssn":"{SSN}"}}'.encode(), headers=headers, masking=masking("ssn"))
    assert shown["headers"] == {"kafka-mcp-copied-by-client": SSN}


def test_thousands_of_masked_values_are_each_found_and_no_member_is_lost():
    emails = [f"user{number}@example.org" for number in range(3000)]
    document = {"to": emails, "seen": dict.fromkeys(emails, 1), "log": " ".join(emails)}
    shown = masked(document, "to[*]")
    assert "example" not in json.dumps(shown) and len(shown["seen"]) == len(emails)


def test_layers_without_end_are_hidden():
    text = '{"a":1}'
    for _ in range(8):
        text = in_base64(text)
    assert masked({"x": text}, "pin") == {"x": R}


def test_the_quick_test_for_repeats_misses_none():
    random, found = Random(1), 0
    for _ in range(2000):
        secret = "".join(random.choices("abcXYZ019@. é" * 4 + "é", k=random.choice((4, 6, 9, 40))))
        secret = random.choice((secret, secret.replace("é", "e")))
        text = json.dumps(reshaping.repeat(random, secret), ensure_ascii=False)
        if "\\" not in text and Repeats({secret: redact}).found_in(text):
            found += 1
            assert may_repeat([secret], text.encode()), (secret, text)
    assert found > 500


@pytest.mark.parametrize("path", reshaping.PATHS)
def test_a_batch_is_masked_as_each_of_its_records_is(path):
    topic = decoder(masks=[MaskRule("t", (path,)), MaskRule("t", ("seen",), action="hash")])
    for seed in range(60):
        # One seed gives one shape, so that the records have members in common.
        shapes = (seed, seed, seed, seed, seed, seed + 1, seed + 2)
        planted = [
            reshaping.planted(Random(each), path, f"secret-{n}") for n, each in enumerate(shapes)
        ]
        records = [message(value, key, headers) for key, value, headers in planted]
        for places, rows in masked_part(topic, "value", None, batch(records)).pieces:
            expected = (topic.decode(records[place]).value.json() for place in places)
            assert bytes(rows) == b"[%b]" % b",".join(expected)
        for part in ("key", "value", "headers"):
            assert (
                "secret-"
                not in ColumnBuilder(topic, {part: None}).columns(batch(records)).pack()[0]
            )


def test_a_malformed_path_that_was_stored_all_the_same_hides_everything():
    assert show(b'{"pin":1}', masking=masking("['pin']"))["value"] == R


def test_a_protobuf_record_that_may_be_of_another_type_is_withheld():
    source = "syntax = 'proto3'; message Sale { string item = 1; }"
    rule = compile_format(
        "t", "value", "protobuf", sources={"a.proto": source}, message_type="Sale"
    )
    data = b"\n\x0b%b\x10\x01" % SSN.encode()
    as_another, as_newer = (
        show(data, Decoding(formats=(rule,)), masking=masking(path)) for path in ("ssn", "item")
    )
    assert as_another["decode_error"].startswith("Withheld")
    assert json.loads(as_newer["value"]) == {"@unknown_fields": ["2"], "item": R}

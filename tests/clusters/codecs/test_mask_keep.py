"""`keep` shows what it lists and nothing else."""

import hashlib
import json
from random import Random

import msgspec
import pytest

from clusters.codecs.masks.rules import Masking, MaskRule, check_mask_rule
from clusters.codecs.rendering import rendered_fields
from tests.clusters.codecs.test_mask_property import SECRETS, seen
from tests.support import reshaping
from tests.support.payloads import damaged, decoder, message

R = "[redacted]"
UUID = "0b8f6c1e-7a52-4d0e-9c3b-5e1f2a7d8c94"


def keep(*paths, **more):
    return MaskRule("t", keep=paths, **more)


def shown(rules, value, key=None, headers=None):
    data = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    return rendered_fields(decoder(masks=rules).decode(message(data, key, headers)), None)


def value_of(paths, document):
    return json.loads(shown([keep(*paths.split())], document)["value"])


@pytest.mark.parametrize(
    ("paths", "document", "expected"),
    [
        ("id", {"id": 1, "new": "x", "card": {"pin": 1}}, {"id": 1, "new": R, "card": R}),
        ("a.b", {"a": {"b": 1, "c": 2}}, {"a": {"b": 1, "c": R}}),
        ("a[*].b", {"a": [{"b": 1, "c": 2}, 3, None]}, {"a": [{"b": 1, "c": R}, R, None]}),
        ("a", {"a": [1, [2], {"b": 3}]}, {"a": [1, [2], R]}),
        ("a.*", {"a": {"x@y": 1, "z": {"pin": 2}}}, {"a": {"x@y": 1, "z": R}}),
        ("http.status", {"http.status": 1, "http.url": 2}, {"http.status": 1, R: R}),
        ("order_id", {"orderId": 1}, {"orderId": 1}),
        ("orderId", {"ORDERID": 1}, {"ORDERID": 1}),
        # What a path in `fields` would reach.
        ("id", {"payload": {"id": 1}, "Card": {"id": 1}}, {"payload": R, "Card": R}),
        ("a.b", {"x": {"a": {"b": 1}}, "a": {"x": {"b": 1}}}, {"x": R, "a": {"x": R}}),
        ("a.b", {"a_b": 1, "a": "b"}, {"a_b": R, "a": R}),
        ("after.id", {"before": {"id": 1}, "id": 1}, {"before": R, "id": R}),
        ("id is_sn", {"_id": 1, "issn": 2}, {"_id": R, "issn": R}),
        ("id", {"id": 1, "ID": 2}, {"id": 1, "ID": R}),
        ("id", {"Id": 1, "ID": 2}, {"Id": R, "ID": R}),
        # A listed field that comes to hold fields.
        ("a", {"a": {"pin": 1}}, {"a": R}),
        ("a b", {"a": '{"pin":1}', "b": "eyJwaW4iOjEyMzR9"}, {"a": R, "b": R}),
        ("a.n", {"a": {"n": 1, "x@y.org": 2, "DE8937": 3}}, {"a": {"n": 1, R: R, f"{R} 2": R}}),
    ],
)
def test_a_path_keeps_one_place(paths, document, expected):
    assert value_of(paths, document) == expected


def test_kept_fields_stay_useful_beside_hidden_copies_of_them():
    kept = {"id": UUID, "status": "PAID", "ref": "ord-12345", "at": "2027-01-05T10:00:00Z"}
    kept |= {"shipping_cost": 1.5, "amount": 12345}
    others = {"url": f"https://x/{UUID}", "was": "paid", "seq": 12345, "day": "2027-01-05"}
    others |= {"kind": "shipping", "copy": kept}
    assert value_of(" ".join(kept), kept | others) == kept | dict.fromkeys(others, R)


def test_a_kept_text_does_not_quote_a_hidden_value():
    note = "pin 1234 of 4111111111111111 refused"
    document = {"note": note, "last": note, "ref": "c-4111111111111111", "pin": 1234}
    found = value_of("note ref", document | {"card": {"number": "4111111111111111"}})
    assert (found["note"], found["ref"]) == (f"pin {R} of {R} refused", f"c-{R}")


def test_the_key_and_headers_are_hidden_unless_kept():
    headers = [("trace-id", b"t1"), ("why", b"no ada@example.org"), ("new", b"\xff")]
    document = {"id": 42, "email": "ada@example.org"}
    found = shown([keep("id", "traceId", "why")], document, b"other", headers)
    assert (found["key"], found["headers"]) == (R, {"trace-id": "t1", "why": f"no {R}", "new": R})
    assert shown([keep("id")], document, b"42")["key"] == "42"
    assert shown([keep("id", "@key")], None, b"other")["key"] == "other"
    assert json.loads(shown([keep("id", "@key")], None, b'{"id":1,"x":2}')["key"])["x"] == R


@pytest.mark.parametrize("value", [b"plain text", b"42", b'"text"', b'{"id":1', b"\xff\x00"])
def test_a_value_that_is_no_document_is_withheld(value):
    assert shown([keep("id")], value)["decode_error"].startswith("Withheld")


def test_every_rule_applies():
    document = {"a": "first", "b": "second", "c": "third"}
    both = shown([keep("a", "b"), keep("b", "c", action="hash")], document)
    hashed = shown([MaskRule("t", ("a",), action="hash")], document)
    a = json.loads(hashed["value"])["a"]
    assert json.loads(both["value"]) == {"a": a, "b": "second", "c": R}
    found = shown([keep("b", fields=("a",), action="hash"), MaskRule("t", ("b",))], document)
    assert (json.loads(found["value"])["a"], json.loads(found["value"])["b"]) == (a, R)


def mask(*rules):
    return Masking(rules).for_topic("t")


def test_a_copy_needs_the_same_list_or_a_shorter_one_and_the_same_tags():
    ours = mask(keep("a", "b"), MaskRule("t", tags=("PII",), action="hash"))
    assert ours.is_kept_by(mask(keep("a", tags=("pii",))))
    for theirs in (
        keep("a", "b"),
        keep("a", "c", tags=("PII",)),
        keep("a", tags=("PII",), action="hash"),
        MaskRule("t", ("c",), tags=("PII",)),
    ):
        assert not ours.is_kept_by(mask(theirs))


def test_a_rule_without_keep_or_tags_has_the_digest_that_stored_exports_have():
    def digest(*rules):
        return hashlib.sha256(msgspec.json.encode(mask(*rules), order="sorted")).digest()

    rule = MaskRule("t", ("x",))
    stored = b'{"fields":{"x":"redact"},"headers":{},"key":null,"version":2}'
    assert digest(rule) == hashlib.sha256(stored).digest()
    assert len({digest(rule), digest(rule, keep("a")), digest(rule, keep("a", tags=("b",)))}) == 3


@pytest.mark.parametrize(
    "rule",
    [*map(keep, ("*", "*.*", "a..b", "a*", "a, b")), *(MaskRule("t", tags=(t,)) for t in "* ")],
)
def test_a_malformed_path_or_tag_is_refused(rule):
    with pytest.raises(ValueError, match=r"\w"):
        check_mask_rule(rule)


@pytest.mark.parametrize("action", ["redact", "hash"])
def test_no_record_shows_a_secret_that_is_not_listed_and_no_damage_raises(action):
    random = Random(action)
    topic = decoder(masks=[keep("id", "note", "data.id", "card.brand", action=action)])
    for _ in range(300):
        secret = random.choice(SECRETS[1:])
        key, value, headers = record = reshaping.planted(
            random, random.choice(reshaping.PATHS), secret
        )
        text = seen(topic, [message(value, key, headers)])
        is_listed = f'"note": {json.dumps(secret)}'.encode() in (value or b"")
        assert is_listed or not reshaping.shows(text, secret), record
        topic.decode(message(value and damaged(random, value), key, headers))

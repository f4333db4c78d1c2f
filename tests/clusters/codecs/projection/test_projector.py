"""Whatever a shortcut gives for a record is what the plain path gives, cut to the same fields."""

import json
from collections import Counter
from random import Random

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from clusters.codecs.documents import json_bytes
from clusters.codecs.formats import compile_format
from clusters.codecs.framing import id_prefix
from clusters.codecs.projection.batch import Batch
from clusters.codecs.projection.projector import projector
from clusters.codecs.settings import RegistrySettings
from clusters.masking import MaskRule
from kafkamcp.sandbox import Registry
from tests.support import payloads
from tests.support.payloads import damaged, decoder, message, some_fields

ROUNDS = 300
MASKS = ("a", "b.a", "a.b", "*.c", "c[*].a", "[*].a", "d.*")


def spelt(text):
    """Numbers stay as text, so that none is equal by luck. Masking does respell -0 as 0."""
    return json.loads(
        text,
        parse_float=lambda digits: ("float", digits),
        parse_int=lambda digits: ("int", "0" if digits == "-0" else digits),
    )


def cut(document, fields):
    if fields is None or not isinstance(document, dict):
        return document
    return {name: cut(document[name], fields[name]) for name in sorted(fields) if name in document}


def check(topic, messages, fields):
    """Returns how many records a shortcut took."""
    rows = projector(topic, "value", fields)(Batch(messages))
    taken = set(range(len(messages))) - set(rows.left)
    for index in taken:
        plain = topic.value(messages[index].value, messages[index].headers)
        assert not plain.error, (messages[index].value, fields)
        shown = spelt(json_bytes(rows.rows[index]))
        expected = spelt(plain.json()) if plain.structured else plain.document
        if plain.format == "text" and not isinstance(rows.rows[index], str):
            expected = spelt(plain.document)
        assert repr(cut(shown, fields)) == repr(cut(expected, fields)), messages[index].value
    return len(taken)


def check_sound_and_damaged(random, formats, make):
    """Each damaged record goes alone, so that no other's fault can send it the plain way."""
    masks = [MaskRule("t", (random.choice(MASKS),))] if random.random() < 0.3 else []
    topic, fields = decoder(*formats, masks=masks), some_fields(random)
    sound = [make() for _ in range(12)]
    return Counter(
        sound=sum(check(topic, [message(each)], fields) for each in sound),
        together=check(topic, list(map(message, sound)), fields),
        damaged=sum(check(topic, [message(damaged(random, each))], fields) for each in sound),
    )


def assert_often_taken(counts):
    assert counts["sound"] > ROUNDS * 3 and min(counts.values()) > ROUNDS / 3, counts


@pytest.mark.parametrize(
    ("format_name", "leads"),
    [("", ("", "", "[INFO] ", "12:00 ")), ("json", ("",)), ("text", ("", "[INFO] ", "x", "é"))],
)
def test_json_and_text_agree_with_the_plain_path(format_name, leads):
    random, counts = Random(1), Counter()
    formats = [compile_format("t", "value", format_name)] if format_name else []
    for _ in range(ROUNDS):
        lead = random.choice(leads)
        counts += check_sound_and_damaged(
            random, formats, lambda lead=lead: (lead + payloads.json_text(random)).encode()
        )
    assert_often_taken(counts)


def test_avro_agrees_with_the_plain_path():
    random, counts = Random(2), Counter()
    for _ in range(ROUNDS):
        schema = payloads.avro_schema(random, random.choice(["record"] * 9 + ["leaf"]))
        rule = compile_format("t", "value", "avro", sources={"a": json.dumps(schema)})
        counts += check_sound_and_damaged(
            random, [rule], lambda schema=schema: payloads.avro_bytes(random, schema)
        )
    assert_often_taken(counts)


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_protobuf_agrees_with_the_plain_path(syntax):
    random, counts = Random(3), Counter()
    sources = {"t.proto": payloads.PROTO % syntax}
    rule = compile_format("t", "value", "protobuf", sources=sources, message_type="Top")
    for _ in range(ROUNDS):
        counts += check_sound_and_damaged(random, [rule], lambda: payloads.protobuf_bytes(random))
    assert_often_taken(counts)


def test_a_batch_of_several_schemas_and_framings_agrees_with_the_plain_path():
    random = Random(4)
    schemas = [payloads.avro_schema(random) for _ in range(3)]
    kinds = [
        *(
            (Schema(json.dumps(each), "AVRO"), b"", lambda s=each: payloads.avro_bytes(random, s))
            for each in schemas
        ),
        *(
            (Schema(payloads.PROTO % "proto3", "PROTOBUF"), indexes, lambda: b"\x12\x00")
            for indexes in (b"\0", b"\2\2")
        ),
        (Schema("{}", "JSON"), b"", lambda: payloads.json_text(random).encode()),
    ]
    with Registry() as registry:
        client = SchemaRegistryClient({"url": registry.url})
        ids = [client.register_schema(f"s{n}", schema) for n, (schema, _, _) in enumerate(kinds)]
        topic = decoder(registry=RegistrySettings((registry.url,)))

        def record(chosen, oddities):
            number = random.choice(chosen)
            _, indexes, make = kinds[number]
            tag, body = id_prefix(ids[number]) + indexes, make()
            if random.random() >= oddities:
                return message(tag + body)
            header = [("__value_schema_id", tag)]
            odd = (
                None,
                b"",
                b'{"a":1}',
                b"text",
                id_prefix(999) + body,
                damaged(random, tag + body),
            )
            return random.choice(
                (*map(message, odd), message(body, None, header), message(tag + body, None, header))
            )

        taken = 0
        for _ in range(60):
            chosen = random.sample(range(len(kinds)), random.choice((1, 1, 2, 6)))
            oddities = random.choice((0, 0.01, 0.3))
            taken += check(
                topic, [record(chosen, oddities) for _ in range(100)], some_fields(random)
            )
    assert taken > 2000


def test_one_bad_record_sends_only_its_neighbours_the_plain_way():
    messages = [message(b'{"a":1}')] * 5000
    messages[1234] = message(b'{"a":')
    left = projector(decoder(), "value", {"a": None})(Batch(messages)).left
    assert 1234 in left and len(left) < 50


def test_avro_records_cannot_lend_each_other_bytes():
    schema = {"type": "record", "name": "R", "fields": [{"name": "a", "type": "string"}]}
    topic = decoder(compile_format("t", "value", "avro", sources={"a": json.dumps(schema)}))
    for pair in ((b"\x04a", b"b\x02c"), (b"\x14a", b"\0"), (b"\x02a\x02b", b"\x02c")):
        assert check(topic, list(map(message, pair)), None) == 0


def test_a_recursive_avro_schema_takes_the_plain_path():
    schema = {"type": "record", "name": "R", "fields": [{"name": "a", "type": ["null", "R"]}]}
    topic = decoder(compile_format("t", "value", "avro", sources={"a": json.dumps(schema)}))
    assert check(topic, [message(b"\2\0")], None) == 0


def test_no_masked_field_is_among_the_rows_even_unread():
    topic = decoder(masks=[MaskRule("t", ("a.pin",))])
    batch = Batch([message(b'{"a":{"pin":1234,"b":5}}')])
    assert (
        json_bytes(projector(topic, "value", {"a": {"b": None}})(batch).rows) == b'[{"a":{"b":5}}]'
    )
    assert projector(topic, "value", {"a": None})(batch).left == [0]

"""Whatever a shortcut gives for a record is what the plain path gives, cut to the same fields."""

import json
import struct
import time
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from msgspec import Raw

from clusters.codecs.batch import Batch
from clusters.codecs.decoded import MAX_DEPTH
from clusters.codecs.documents import MAX_JSON_DEPTH
from clusters.codecs.formats import codec_of_rule, compile_format
from clusters.codecs.framing import id_prefix, long_bytes
from clusters.codecs.masks.rules import MaskRule
from clusters.codecs.projection.columns import Objects
from clusters.codecs.projector import projector
from clusters.registry.settings import RegistrySettings
from clusters.scripting.columns import ColumnBuilder, Columns
from clusters.scripting.isolate import Isolate
from clusters.scripting.scripts import Scripts
from kafkamcp.sandbox import Registry
from tests.support import payloads
from tests.support.payloads import damaged, decoder, message, some_fields

ROUNDS = 200
MASKS = ("a", "b.a", "a.b", "*.c", "c[*].a", "[*].a", "d.*")
# All that a script could tell apart: types, the sign of zero, prototypes and the order of names.
SPELL = """
const spell = (x) =>
  x instanceof Uint8Array ? `bytes ${x.toHex()}`
  : Array.isArray(x) ? x.map(spell)
  : x && Object.getPrototypeOf(x) === Object.prototype
    ? Object.fromEntries(Object.entries(x).map(([name, member]) => [name, spell(member)]))
    : `${typeof x} ${Object.is(x, -0) ? "-0" : x}`;
return JSON.stringify(spell(part));
"""


@pytest.fixture(scope="module")
def check():
    """Returns how many records a batch decoder took."""
    isolate = Isolate(Scripts("", SPELL), ("part",))

    def seen(size, column, fields):
        verdict = isolate.evaluate(Columns(size, {"part": column}), time.monotonic() + 60)
        assert not verdict.errors, verdict.first_error
        return [repr(cut(json.loads(label), fields)) for label in verdict.labels]

    def check(topic, messages, fields, part="value"):
        batch, size = Batch(messages), len(messages)
        left = projector(topic, part, fields)(batch).left
        if len(left) < size:
            packer, plain = ColumnBuilder(topic, {part: fields}), Columns(size)
            fast = packer.columns(batch)
            expected = packer.decode_fully(part, batch, list(range(size)), plain)
            context = (batch.values[:12], batch.keys[:12], fields)
            assert fast.undecodable == plain.undecodable, context
            assert seen(size, fast.columns[part], fields) == seen(size, expected, fields), context
        return size - len(left)

    yield check
    isolate.close()


def cut(document, fields):
    if fields is None or not isinstance(document, dict):
        return document
    return {name: cut(document[name], fields[name]) for name in sorted(fields) if name in document}


def avro_rule(schema, part="value"):
    return compile_format("t", part, "avro", sources={"a": json.dumps(schema)})


def check_sound_and_damaged(check, random, formats, make):
    """Each damaged record goes alone, so that no other's fault can send it the plain way."""
    action = random.choice(("redact", "hash"))
    masks = [MaskRule("t", (random.choice(MASKS),), action=action)] if random.random() < 0.3 else []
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
def test_json_and_text_agree_with_the_plain_path(check, format_name, leads):
    random, counts = Random(1), Counter()
    formats = [compile_format("t", "value", format_name)] if format_name else []
    for _ in range(ROUNDS):
        lead = random.choice(leads)
        counts += check_sound_and_damaged(
            check, random, formats, lambda lead=lead: (lead + payloads.json_text(random)).encode()
        )
    assert_often_taken(counts)


def test_avro_agrees_with_the_plain_path(check):
    random, counts = Random(2), Counter()
    for _ in range(ROUNDS):
        schema = payloads.avro_schema(random, random.choice(["record"] * 9 + ["leaf"]))
        rule = avro_rule(schema)
        counts += check_sound_and_damaged(
            check, random, [rule], lambda schema=schema: payloads.avro_bytes(random, schema)
        )
    assert_often_taken(counts)


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
@pytest.mark.parametrize("message_type", ["Top", "Inner"])
def test_protobuf_agrees_with_the_plain_path(check, syntax, message_type):
    random, counts = Random(3), Counter()
    sources = {"t.proto": payloads.PROTO % syntax}
    rule = compile_format("t", "value", "protobuf", sources=sources, message_type=message_type)
    kind = codec_of_rule(rule).message_class

    def make():
        """Mostly without unknown fields, which no shortcut takes. Joined, so that fields repeat."""
        data = payloads.protobuf_bytes(random)
        with suppress(DecodeError):
            halves = [kind.FromString(each) for each in (data, payloads.protobuf_bytes(random))]
            if random.random() < 0.9:
                for half in halves:
                    half.DiscardUnknownFields()
                return b"".join(half.SerializeToString() for half in halves)
        return data

    for _ in range(ROUNDS):
        counts += check_sound_and_damaged(check, random, [rule], make)
    assert_often_taken(counts)


@pytest.mark.parametrize("odd", [-0.0, 1e-45, 2.0**87, 3e38, float("nan"), float("inf")])
@pytest.mark.parametrize("kind", ["float", "double"])
def test_fractions_agree_with_the_plain_path_wherever_they_lie(check, kind, odd):
    source = f"syntax = 'proto3'; message M {{ repeated {kind} a = 1; {kind} b = 2; M c = 3; }}"
    rule = compile_format("t", "value", "protobuf", sources={"t.proto": source}, message_type="M")
    make = GetMessageClass(codec_of_rule(rule).descriptor)
    nested = {"a": [1.1, odd], "b": 0.3}
    for _ in range(5):
        nested = {"a": [odd, 2.0**60], "b": odd, "c": nested}
    documents = (nested, {"b": 1}, nested["c"]["c"]["c"]["c"], {"c": {}})
    records = [message(make(**each).SerializeToString()) for each in documents]
    assert check(decoder(rule), records, None) == 4


def test_floats_of_every_size_agree_with_the_plain_path(check):
    random = Random(9)
    floats = {"name": "a", "type": {"type": "array", "items": "float"}}
    topic = decoder(avro_rule({"type": "record", "name": "R", "fields": [floats]}))
    for exponent in range(256):
        # Those with few bits are the ones that lie halfway between two spellings.
        bits = [0, 1, *(random.getrandbits(size) << 23 - size for size in range(1, 24))]
        numbers = [random.getrandbits(1) << 31 | exponent << 23 | each for each in bits]
        data = long_bytes(len(bits)) + struct.pack(f"<{len(bits)}I", *numbers) + b"\0"
        assert check(topic, [message(data)], None)


@pytest.mark.parametrize("family", ["timestamp", "local-timestamp"])
@pytest.mark.parametrize("unit", ["millis", "micros", "nanos"])
def test_times_of_every_size_agree_with_the_plain_path(check, family, unit):
    random, moment = Random(10), {"type": "long", "logicalType": f"{family}-{unit}"}
    fields = [{"name": "a", "type": ["null", moment]}]
    topic = decoder(avro_rule({"type": "record", "name": "R", "fields": fields}))
    edges = [253_402_300_800 * 10**digits + step for digits in (3, 6) for step in (-1, 0)]
    for ticks in (0, -1, 1000, *edges, *map(random.getrandbits, range(1, 64))):
        assert check(topic, [message(b"\2" + long_bytes(ticks)), message(b"\0")], None) == 2


def test_a_batch_of_several_schemas_and_framings_agrees_with_the_plain_path(check):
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


def test_one_bad_record_sends_only_its_neighbours_the_plain_way(check):
    messages = [message(b'{"a":1}')] * 5000
    messages[1234] = message(b'{"a":')
    left = projector(decoder(), "value", {"a": None})(Batch(messages)).left
    assert 1234 in left and len(left) < 50
    assert check(decoder(), messages, {"a": None}) > 4950


def test_avro_records_cannot_lend_each_other_bytes(check):
    schema = {"type": "record", "name": "R", "fields": [{"name": "a", "type": "string"}]}
    topic = decoder(avro_rule(schema))
    for pair in ((b"\x04a", b"b\x02c"), (b"\x14a", b"\0"), (b"\x02a\x02b", b"\x02c")):
        assert check(topic, list(map(message, pair)), None) == 0


@pytest.mark.parametrize(
    "holder",
    [
        ["null", "R"],
        {"type": "array", "items": "R"},
        {"type": "map", "values": ["int", "R"]},
        ["R", {"type": "record", "name": "Leaf", "fields": [{"name": "a", "type": "bytes"}]}],
    ],
    ids=["optional", "array", "map", "union"],
)
def test_recursive_avro_agrees_with_the_plain_path(check, holder):
    members = [{"name": "b", "type": "double"}, {"name": "a", "type": holder}]
    schema = {"type": "record", "name": "R", "fields": members}
    random, counts = Random(5), Counter()
    for _ in range(ROUNDS // 4):
        times = random.choice((1, 3, 6))
        counts += check_sound_and_damaged(
            check,
            random,
            [avro_rule(schema)],
            lambda times=times: payloads.avro_bytes(random, schema, (schema,) * times),
        )
    assert counts["sound"] > ROUNDS and counts["together"] > ROUNDS, counts


def test_a_recursive_type_is_unrolled_as_far_as_is_needed_and_fits():
    schema = {"type": "record", "name": "R", "fields": [{"name": "a", "type": ["null", "R"]}]}
    project = projector(decoder(avro_rule(schema)), "value", None)
    columns = [project(Batch([message(b"\2" * depth + b"\0")])).column() for depth in range(13)]
    assert list(map(type, columns)) == [Objects] * 11 + [Raw] * 2


def test_an_avro_name_is_never_taken_for_a_prototype_or_for_code(check):
    names = ("__proto__", "toString", '"}),({"', "\uffff", "😀", "7")
    members = [{"name": name, "type": {"type": "map", "values": "int"}} for name in names]
    entries = b"".join(
        bytes([2 * len(name.encode())]) + name.encode() + b"\2" for name in names * 2
    )
    topic = decoder(avro_rule({"type": "record", "name": "R", "fields": members}))
    assert check(topic, [message((b"\x18" + entries + b"\0") * len(names))], None) == 1


def test_msgpack_agrees_with_the_plain_path(check):
    random, counts = Random(6), Counter()
    rule = compile_format("t", "value", "msgpack")
    for _ in range(ROUNDS):
        odd = random.choice((0, 0.02, 0.2))
        counts += check_sound_and_damaged(
            check, random, [rule], lambda odd=odd: payloads.msgpack_bytes(random, odd)
        )
    assert_often_taken(counts)


@pytest.mark.parametrize("depth", [9, MAX_DEPTH - 1, MAX_DEPTH, MAX_DEPTH + 1, 900, 5000])
@pytest.mark.parametrize("core", [b"\xc4\1\xff", b"\xd4\5\0", b"\xd4\xfe\0", b"\x81\x80\0", b"\0"])
def test_msgpack_agrees_on_what_lies_deep_in_a_field_that_is_not_read(check, depth, core):
    topic = decoder(compile_format("t", "value", "msgpack"))
    data = b"\x82\xa1a\1\xa1b" + b"\x91" * depth + core
    assert check(topic, [message(data)], {"a": None}) == (not topic.value(data).error)


@pytest.mark.parametrize("part", ["key", "value"])
@pytest.mark.parametrize("format_name", ["", "text", "binary", "int32", "int64", "uuid", "msgpack"])
def test_bytes_numbers_and_ids_agree_with_the_plain_path(check, part, format_name):
    random, taken = Random(7), 0
    formats = [compile_format("t", part, format_name)] if format_name else []
    makers = (
        lambda: random.randbytes(random.choice((1, 2, 100))),
        lambda: random.randbytes(4),
        lambda: struct.pack(">q", random.choice(payloads.INTEGERS)),
        lambda: b"0F8FAD5B-d9cb-469f-a165-70867728950e",
        lambda: random.choice((*payloads.TEXTS, "{", "12", "NaN", " [NaN]")).encode(),
        lambda: payloads.msgpack_bytes(random, 0),
    )
    masks = ([], [], [MaskRule("t", ("a",))], [MaskRule("t", key=True)])
    for _ in range(ROUNDS):
        topic, make = decoder(*formats, masks=random.choice(masks)), random.choice(makers)
        for data in ([damaged(random, make())], [make()], [None, make(), b"", make()]):
            records = [message(**{part: each}) for each in data]
            taken += check(topic, records, some_fields(random), part) - (None in data)
    assert taken > 20


def test_headers_agree_with_the_plain_path(check):
    random, taken = Random(8), 0
    names = (*payloads.NAMES, "__proto__", "toString", "1", "kafka_deliveryAttempt")
    values = (b"", b"x", "é".encode(), b"\0\0\0\1", None) * 5 + (b"\xff",)
    for _ in range(ROUNDS):
        topic = decoder(masks=random.choice(([], [MaskRule("t", headers=("a",))])))
        records = [
            message(headers=[(random.choice(names), random.choice(values)) for _ in range(size)])
            for size in random.choices(range(4), k=3)
        ]
        taken += check(topic, records, some_fields(random), "headers")
    assert taken > ROUNDS


@pytest.mark.parametrize("masked", [(), ("a.pin",), ("b.pin",), ("b",)])
@pytest.mark.parametrize("core", [b"1", b'"\\ud800"', b"NaN", b'"]]\\"[[\\\\"'])
def test_both_paths_draw_the_line_at_the_same_depth(check, masked, core):
    topic = decoder(masks=[MaskRule("t", masked, action="hash")] if masked else [])
    for depth in (MAX_JSON_DEPTH, MAX_JSON_DEPTH + 1, 900, 960, 2000):
        data = b'{"a":{"b":1},"b":%b%b%b}' % (b"[" * (depth - 1), core, b"]" * (depth - 1))
        assert bool(topic.value(data).error) == (depth > MAX_JSON_DEPTH)
        for fields in ({"a": {"b": None}}, {"a": None}):
            assert not check(topic, [message(data)], fields) or depth == MAX_JSON_DEPTH
            check(topic, [message(data[:-depth])], fields)


def test_objects_side_by_side_hide_no_depth():
    for pairs in (MAX_JSON_DEPTH // 2, MAX_JSON_DEPTH // 2 + 1):
        data = b'[{},{"},{":' * pairs + b"1" + b"}]" * pairs
        assert bool(decoder().value(data).error) == (2 * pairs > MAX_JSON_DEPTH)


def test_no_masked_field_reaches_the_isolate_even_unread():
    topic = decoder(masks=[MaskRule("t", ("a.pin",))])
    batch = Batch([message(b'{"a":{"pin":1234,"b":5678}}')])
    for fields in ({"a": {"b": None}}, {"a": None}, None):
        text, attached = ColumnBuilder(topic, {"value": fields}).columns(batch).pack()
        assert "5678" in text and "1234" not in text and not attached


def test_half_a_surrogate_pair_under_a_mask_may_have_a_tombstone_beside_it(check):
    topic = decoder(masks=[MaskRule("t", ("a",))])
    assert check(topic, [message(rb'{"a":1,"b":"\ud800"}'), message(None)], None) == 2

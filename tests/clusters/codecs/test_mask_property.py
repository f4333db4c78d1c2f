"""However a record is shaped or encoded, neither the decoder nor a shortcut shows its secret."""

import io
import json
from random import Random

import fastavro
import msgpack
import pytest
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.formats import codec_of_rule, compile_format
from clusters.codecs.masks.rules import MaskRule
from clusters.codecs.rendering import rendered_fields
from clusters.scripting.columns import ColumnBuilder
from tests.support import reshaping
from tests.support.payloads import batch, damaged, decoder, message
from tests.support.reshaping import PATHS, shows
from tests.support.serializers import record_schema

SECRETS = ("zq7marker9xk", "4111111111111111", "zoë.q@example.org")
READS = (
    {"key": None, "value": None, "headers": None},
    {"value": {"note": None, "original": None, "by_owner": None}, "headers": {"why": None}},
    {"value": {"payload": {"before": None}, "data": None, "card": None, "note": None}},
)
PROTO = """syntax = "proto3";
import "google/protobuf/any.proto"; import "google/protobuf/struct.proto";
message Card { string number = 1; }
message AsBytes { bytes card = 1; string note = 2; }
message AsAny { google.protobuf.Any card = 1; string note = 2; }
message AsStruct { google.protobuf.Struct card = 1; string note = 2; }
message AsMap { map<string, Card> card = 1; string note = 2; }
message AsList { repeated Card card = 1; string note = 2; }
message AsOutbox { bytes payload = 1; string note = 2; }
"""


def seen(topic, records):
    """All that a caller or a script gets."""
    texts = [json.dumps(rendered_fields(topic.decode(each), None)) for each in records]
    for wanted in READS:
        text, attached = ColumnBuilder(topic, wanted).columns(batch(records)).pack()
        texts += [text, attached.decode("latin-1")]
    return "\n".join(texts)


def masked(random, *formats, path):
    action = random.choice(("redact", "hash"))
    return decoder(*formats, masks=[MaskRule("t", (path,), action=action)])


@pytest.mark.parametrize("path", PATHS)
def test_no_record_without_a_schema_shows_its_secret(path):
    random, visible = Random(path), 0
    topics = [masked(random, path=path) for _ in range(4)]
    for _ in range(300):
        secret = random.choice(SECRETS)
        key, value, headers = record = reshaping.planted(random, path, secret)
        records = [message(value, key, headers)]
        assert not shows(seen(random.choice(topics), records), secret), record
        visible += shows(json.dumps(rendered_fields(decoder().decode(records[0]), None)), secret)
    # The rest are compressed or encoded twice, which the search for the secret does not undo.
    assert visible > 150


@pytest.mark.parametrize("path", PATHS)
def test_no_messagepack_record_shows_its_secret(path):
    random = Random(path)
    topic = masked(random, compile_format("t", "value", "msgpack"), path=path)
    for _ in range(100):
        secret = random.choice(SECRETS)
        document = reshaping.document(random, path, secret)
        inner = reshaping.as_bytes(random, document)
        outer = random.choice((document, {"payload": inner}, {"x": msgpack.ExtType(5, inner)}))
        assert not shows(seen(topic, [message(msgpack.packb(outer))]), secret), outer


def avro_cases(random, secret):
    card, fields = record_schema("shop.Card", number=["null", "string"]), {"number": secret}
    yield ["null", card, record_schema("shop.Cash", coins="int")], fields
    yield {"type": "array", "items": card}, [fields]
    yield {"type": "map", "values": card}, {"main": fields}
    yield {"type": "map", "values": "string"}, fields
    yield "string", reshaping.as_json(random, fields)
    yield "string", secret
    for _ in range(20):
        yield "bytes", reshaping.as_bytes(random, fields)


@pytest.mark.parametrize("secret", SECRETS)
def test_no_avro_record_shows_its_secret_whole_or_damaged(secret):
    random = Random(secret)
    for kind, card in avro_cases(random, secret):
        schema, written = record_schema(note="string", card=kind), io.BytesIO()
        fastavro.schemaless_writer(written, schema, {"card": card, "note": f"for {secret}"})
        rule = compile_format("t", "value", "avro", sources={"a": json.dumps(schema)})
        data = written.getvalue()
        records = [message(each, secret.encode()) for each in (data, data + b"\0", data[:-1])]
        for formats in ([rule], []):
            topic = masked(random, *formats, path="card.number")
            assert not shows(seen(topic, records), secret), (kind, card)


@pytest.mark.parametrize("secret", SECRETS)
def test_no_protobuf_record_shows_its_secret_with_its_own_schema_or_none(secret):
    random, fields = Random(secret), {"number": secret}
    rules = {
        name: compile_format(
            "t", "value", "protobuf", sources={"a.proto": PROTO}, message_type=name
        )
        for name in ("Card", "AsBytes", "AsAny", "AsStruct", "AsMap", "AsList", "AsOutbox")
    }

    def written(name, **members):
        return GetMessageClass(codec_of_rule(rules[name]).descriptor)(**members).SerializeToString()

    card = written("Card", number=secret)
    for name, members in [
        *(("AsBytes", {"card": reshaping.as_bytes(random, fields)}) for _ in range(20)),
        ("AsBytes", {"card": card}),
        ("AsAny", {"card": {"type_url": "x/Card", "value": card}}),
        ("AsAny", {"card": {"type_url": "x/Unknown", "value": card}}),
        ("AsStruct", {"card": fields}),
        ("AsMap", {"card": {"main": fields}}),
        ("AsList", {"card": [fields]}),
        ("AsOutbox", {"payload": written("AsList", card=[fields])}),
    ]:
        data = written(name, note=f"for {secret}", **members)
        records = [message(data, secret.encode()), message(data[:-1])]
        for formats in ([rules[name]], []):
            topic = masked(random, *formats, path="card.number")
            assert not shows(seen(topic, records), secret), (name, members)


def test_no_damage_makes_the_masks_raise():
    random = Random(1)
    topic = decoder(masks=[MaskRule("t", PATHS[:3]), MaskRule("t", PATHS[3:], action="hash")])
    for _ in range(1000):
        key, value, headers = reshaping.planted(random, random.choice(PATHS), SECRETS[2])
        key, value = (each and damaged(random, each) for each in (key, value))
        headers = [(name, damaged(random, each)) for name, each in headers]
        rendered_fields(topic.decode(message(value, key, headers)), 100)

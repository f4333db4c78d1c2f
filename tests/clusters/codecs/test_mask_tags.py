"""`tags` hides what a registered schema tags, as Confluent's serializers register it."""

import json
import socket
from itertools import pairwise
from random import Random

import pytest
from confluent_kafka.schema_registry import Metadata, MetadataTags, Schema, SchemaReference

from clusters.codecs.formats import compile_format
from clusters.codecs.framing import id_prefix
from clusters.codecs.masked_projection import masked_part
from clusters.codecs.masks.rules import Masking, MaskRule
from clusters.codecs.masks.tag_paths import tagged_paths
from clusters.codecs.settings import Decoding
from clusters.codecs.tagged_types import Member, TaggedType
from clusters.registry.settings import RegistrySettings
from kafkamcp.sandbox import Registry
from tests.clusters.codecs.test_mask_property import SECRETS, seen
from tests.support import reshaping
from tests.support.payloads import batch, decoder, message
from tests.support.rows import unique
from tests.support.serializers import Serializers, proto_classes, record_schema, show

R, S = "[redacted]", "zq7marker9xk"
PII = {"confluent:tags": ["PII"]}
MASKING = Masking((MaskRule("*", tags=("pii",)),))
PROTO = """syntax = "proto3"; package shop;
import "confluent/meta.proto"; import "google/protobuf/any.proto"; import "who.proto";
message Order {
  string name = 1; string pin = 2 [(confluent.field_meta).tags = "PII"];
  repeated Who people = 3; map<string, Who> by_role = 4; google.protobuf.Any extra = 5;
  oneof pay { Card card = 6; } google.protobuf.Any unknown = 7;
  message Card { string number = 1 [(confluent.field_meta).tags = "PII"]; }
}"""
WHO = """syntax = "proto3"; package shop; import "confluent/meta.proto";
message Who { string name = 1 [(confluent.field_meta) = {tags: ["X", "PII"]}]; int32 n = 2; }"""


@pytest.fixture(scope="module")
def confluent(kafka):
    return Serializers(kafka.schema_registry)


def tagged(schema, *names):
    return schema | {"fields": [f | PII if f["name"] in names else f for f in schema["fields"]]}


def value_of(confluent, data, topic="t"):
    return json.loads(show(data, confluent.decoding, topic=topic, masking=MASKING)["value"])


def test_avro_through_references_unions_arrays_maps_and_recursion(confluent):
    who = tagged(record_schema("shop.Who", name="string", n="int"), "name")
    confluent.register(subject := unique("who"), who)
    schema = record_schema(
        name="string",
        pin="string",
        buyer=["null", "shop.Who", record_schema("shop.Firm", vat="string")],
        people={"type": "array", "items": {"type": "map", "values": "shop.Who"}},
        mails={"type": "array", "items": {"type": "string", **PII}},
        parent=["null", "shop.Order"],
    )

    def order(secret, parent, **branch):
        one = {"name": secret, "n": 1}
        fields = {"buyer": one | branch, "people": [{"a": one}], "mails": [secret]}
        return {"name": "shown", "pin": secret, "parent": parent, **fields}

    document = order(S, order(S, order(S, None)))
    references = [("shop.Who", subject, 1)]
    data = confluent.avro(unique("t"), tagged(schema, "pin"), document, references=references)
    branch = {"@type": "shop.Who"}
    assert value_of(confluent, data) == order(
        R, order(R, order(R, None, **branch), **branch), **branch
    )


def test_protobuf_through_imports_maps_oneofs_and_any(confluent):
    classes = proto_classes(("order.proto", PROTO), ("who.proto", WHO))
    one = {"name": S, "n": 1}
    packed = classes("shop.Who")(**one).SerializeToString()
    order = classes("shop.Order")(
        name="shown",
        pin=S,
        people=[one],
        by_role={"a": one},
        card={"number": S},
        extra={"type_url": "x/shop.Who", "value": packed},
        unknown={"type_url": "x/Other", "value": packed},
    )
    hidden = {"name": R, "n": 1}
    assert value_of(confluent, confluent.protobuf(unique("t"), order)) == {
        **{
            "name": "shown",
            "pin": R,
            "people": [hidden],
            "by_role": {"a": hidden},
            "card": {"number": R},
        },
        **{"extra": {"@type": "x/shop.Who", **hidden}},
        **{"unknown": {"@type": "x/Other", "@value": R}},
    }


def test_a_tag_on_a_protobuf_message_hides_all_of_it(confluent):
    proto = """syntax = "proto3"; import "confluent/meta.proto";
    message Order { Card card = 1; int32 n = 2; }
    message Card { option (confluent.message_meta).tags = "PII"; string number = 1; }"""
    order = proto_classes(("o.proto", proto))("Order")(card={"number": S}, n=1)
    assert value_of(confluent, confluent.protobuf(unique("t"), order)) == {"card": R, "n": 1}
    rule = compile_format(
        "t", "value", "protobuf", sources={"o.proto": proto}, message_type="Order"
    )
    shown = show(order.SerializeToString(), Decoding(formats=(rule,)), masking=MASKING)
    assert json.loads(shown["value"]) == {"card": R, "n": 1}


def test_json_schema_through_references_and_each_branch(confluent):
    who = {"type": "object", "properties": {"name": PII, "boss": {"$ref": "#"}}}
    confluent.register(subject := unique("who"), who, "JSON")
    properties = {
        "buyer": {"oneOf": [{"type": "null"}, {"$ref": "who.json"}]},
        "seller": {"properties": {"name": {}}},
        "cards": {"items": {"$ref": "#/definitions/card"}},
        "phones": {"additionalProperties": PII},
    }
    schema = {"properties": properties, "definitions": {"card": {"properties": {"a.b": PII}}}}
    found = confluent.register(unique("t"), schema, "JSON", [("who.json", subject, 1)])

    def order(secret):
        buyer = {"name": secret, "boss": {"boss": {"Name": secret}}}
        fields = {"cards": [{"a.b": secret, "n": 1}], "phones": {"home": secret}}
        return {"buyer": buyer, "seller": {"name": "shown"}, **fields}

    assert value_of(confluent, id_prefix(found) + json.dumps(order(S)).encode()) == order(R)


@pytest.mark.parametrize(
    ("pattern", "hidden"),
    [
        *((each, {"card.pin"}) for each in ("shop.Card.pin", "*.Card.p?n", "$.card.pin")),
        ("**.pin", {"pin", "card.pin"}),
        ("shop.Order.pin", {"pin"}),
        ("shop.*", set()),
    ],
)
def test_a_schemas_metadata_names_fields_with_confluents_wildcards(pattern, hidden):
    card = TaggedType(members=[Member("pin", TaggedType(), full_name="shop.Card.pin")])
    members = [("pin", TaggedType()), ("card", card)]
    root = TaggedType(members=[Member(n, of, full_name=f"shop.Order.{n}") for n, of in members])
    assert tagged_paths(root, {pattern: ["PII"], "**": ["other"]}, ["pii"]) == hidden


def test_metadata_counts_in_a_schema_and_in_those_that_it_refers_to():
    def register(subject, schema, path, *references):
        metadata = Metadata(MetadataTags({path: ["PII"]}), None, None)
        body = Schema(json.dumps(schema), "JSON", list(references), metadata)
        return confluent.client.register_schema(subject, body)

    # Not every registry keeps metadata, and this one does.
    with Registry() as registry:
        confluent = Serializers(registry.url)
        register("card", {"properties": {"pin": {}}}, "$.pin")
        schema = {"properties": {"card": {"$ref": "card.json"}}}
        found = register("order", schema, "$.who.ssn", SchemaReference("card.json", "card", 1))
        document = {"card": {"pin": 1, "n": 1}, "who": {"ssn": 2}, "pin": 3}
        shown = value_of(confluent, id_prefix(found) + json.dumps(document).encode())
    assert shown == {"card": {"pin": R, "n": 1}, "who": {"ssn": R}, "pin": 3}


def test_a_schema_with_too_many_paths_hides_by_name():
    types = [TaggedType() for _ in range(40)]
    for outer, inner in pairwise(types):
        outer.members += [Member("a", inner), Member("b", inner)]
    mails = TaggedType(members=[Member("[*]", TaggedType(frozenset({"pii"})))])
    types[-1].members += [Member("mails", mails), Member("pin", TaggedType())]
    assert tagged_paths(types[0], {"x.Y.p*": ["PII"]}, ["pii"]) == {"*.mails", "*.pin"}


def test_a_tag_in_the_latest_version_hides_the_field_in_earlier_records(confluent):
    topic, schema = unique("t"), record_schema(pin="string", n="int")
    data = confluent.avro(topic, schema, {"pin": S, "n": 1})
    assert value_of(confluent, data, topic) == {"pin": S, "n": 1}
    confluent.register(f"{topic}-value", tagged(schema, "pin"))
    assert value_of(confluent, data, topic) == {"pin": R, "n": 1}


def test_keys_have_their_own_tags_and_repeats_are_hidden(confluent):
    topic, schema = unique("t"), tagged(record_schema(pin="string", n="int"), "pin")
    tagged_key = confluent.avro(topic, schema, {"pin": S, "n": 1}, part="key")
    note = confluent.avro(topic, record_schema(note="string"), {"note": f"for {S}"})

    def shown(key):
        return show(note, confluent.decoding, topic=topic, key=key, masking=MASKING)

    assert shown(tagged_key)["key"] == f'{{"n":1,"pin":"{R}"}}'
    assert shown(tagged_key)["value"] == f'{{"note":"for {R}"}}'
    assert shown(b"plain")["key"] == "plain"
    assert "no schema" in shown(b'{"pin":1}')["key_decode_error"]
    whole = id_prefix(confluent.register(unique("k"), {"type": "string", **PII}, "JSON"))
    assert shown(whole + b'"abc"')["key"] == R


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_a_record_whose_tags_are_unknown_is_withheld(confluent, closed_port):
    data = confluent.avro(unique("t"), record_schema(pin="string"), {"pin": S})
    down = Decoding(RegistrySettings((f"http://127.0.0.1:{closed_port}",)))
    for value, decoding, cause in [
        (json.dumps({"pin": S}).encode(), confluent.decoding, "no schema"),
        (S.encode(), Decoding(), "no schema"),
        (data, Decoding(), "could not be decoded"),
        (data, down, "Registry is unavailable"),
    ]:
        found = show(value, decoding, key=S.encode(), headers=[("h", S.encode())], masking=MASKING)
        assert cause in found["decode_error"]
        assert S not in json.dumps(found)


def test_a_batch_is_masked_at_once_only_if_its_records_have_one_schema(confluent):
    plain, document = record_schema(pin="string", note="string"), {"pin": S, "note": f"for {S}"}
    bare, marked = (confluent.avro(unique("t"), s, document) for s in (plain, tagged(plain, "pin")))
    topic = decoder(registry=confluent.decoding.registry, masks=MASKING.rules)
    alike = [message(marked, S.encode()), message(None, b"k"), message(marked)]
    assert masked_part(topic, "value", None, batch(alike)).left == []
    assert S not in seen(topic, alike)
    for other in (message(marked), message(json.dumps(document).encode()), message(bare, marked)):
        assert masked_part(topic, "value", None, batch([message(bare), other])).left == [0, 1]


@pytest.mark.parametrize("path", reshaping.PATHS)
def test_no_record_shows_a_tagged_secret_however_it_departs_from_its_schema(confluent, path):
    random, schema = Random(path), PII
    for name in reversed(path.replace("[*]", "").split(".")):
        schema = {"additionalProperties": schema} if name == "*" else {"properties": {name: schema}}
    prefix = id_prefix(confluent.register(unique("t"), schema, "JSON"))
    topic = decoder(registry=confluent.decoding.registry, masks=MASKING.rules)
    for _ in range(100):
        secret = random.choice(SECRETS)
        document = reshaping.document(random, path, secret)
        value = random.choice((prefix, prefix, b"")) + reshaping.as_bytes(random, document)
        assert not reshaping.shows(seen(topic, [message(value)]), secret), value

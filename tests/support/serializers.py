"""Writes payloads with Confluent's own serializers, and shows them as an agent would see them."""

import json
from functools import cache

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.masks.rules import Masking
from clusters.codecs.protobuf.compiler import compile_sources
from clusters.codecs.rendering import render
from clusters.codecs.settings import Decoding
from clusters.kafka.records import Record
from clusters.registry.settings import RegistrySettings


def record_schema(name="shop.Order", /, **fields):
    """A field is given as its type, or as a pair of its type and its default."""
    return {
        "type": "record",
        "name": name,
        "fields": [
            {"name": field, "type": kind[0], "default": kind[1]}
            if isinstance(kind, tuple)
            else {"name": field, "type": kind}
            for field, kind in fields.items()
        ],
    }


@cache
def proto_classes(*sources):
    """From pairs of a path and its text to a function that finds a message class by name."""
    pool = DescriptorPool()
    for file in compile_sources(dict(sources)).file:
        pool.Add(file)
    return lambda name: GetMessageClass(pool.FindMessageTypeByName(name))


class Serializers:
    def __init__(self, url, **settings):
        self.client = SchemaRegistryClient({"url": url, **settings})
        self.decoding = Decoding(RegistrySettings((url,)))

    def register(self, subject, schema, kind="AVRO", references=()):
        return self.client.register_schema(subject, _schema(schema, kind, references))

    def avro(self, topic, schema, document, *, references=(), **options):
        schema = _schema(schema, "AVRO", references)
        return _serialize(
            lambda c: AvroSerializer(self.client, schema, conf=c), topic, document, **options
        )

    def json(self, topic, schema, document, *, references=(), **options):
        schema = _schema(schema, "JSON", references)
        return _serialize(
            lambda c: JSONSerializer(schema, self.client, conf=c), topic, document, **options
        )

    def protobuf(self, topic, message, **options):
        return _serialize(
            lambda c: ProtobufSerializer(type(message), self.client, c), topic, message, **options
        )


def show(value, decoding=None, *, topic="t", key=None, headers=(), masking=None):
    decoder = TopicDecoder(decoding or Decoding(), masking or Masking(), topic)
    return render(decoder.decode(Record(0, 0, 0, key, value, headers)), None).as_json()


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def _schema(schema, kind, references):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    return Schema(text, kind, [SchemaReference(*reference) for reference in references])


def _serialize(make, topic, document, *, part="value", headers=None, conf=None):
    return make(conf)(document, SerializationContext(topic, part, headers))

"""The records that are searched. They are random, but the same in every run."""

import io
import json
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any

import fastavro
import msgpack
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from google.protobuf import json_format, message_factory

from benchmarks.harness import Bench
from clusters.codecs.framing import id_prefix
from clusters.codecs.protobuf.compiler import compile_sources

Document = dict[str, Any]

SCHEMAS = Path(__file__).with_name("schemas")
# Encoding is slow, so this many bytes of distinct records are written over and over.
DISTINCT_BYTES = 8_000_000
FIRST_TIMESTAMP = 1_790_000_000_000

NAMES = ("Ada Okafor", "Bo Lindqvist", "Chen Wei", "Dana Levi", "Eli Novak", "Zoë Müller")
COUNTRIES = ("DE", "US", "JP", "BR", "IN", "FR", "GB", "NG")


def order(random: Random, items: int = 2) -> Document:
    customer = random.randrange(100_000)
    return {
        "id": f"order-{random.getrandbits(48):012x}",
        "status": random.choices(("CREATED", "PAID", "SHIPPED", "FAILED"), (30, 35, 30, 5))[0],
        "amount": random.randrange(100, 100_000) / 100,
        "currency": random.choice(("EUR", "USD", "JPY")),
        "created_at": FIRST_TIMESTAMP + random.randrange(10**9),
        "customer": {
            "id": f"customer-{customer}",
            "name": random.choice(NAMES),
            "email": f"customer{customer}@example.com" if customer % 10 else None,
            "country": random.choice(COUNTRIES),
        },
        "items": [
            {
                "sku": f"SKU-{random.randrange(10_000):05}",
                "quantity": random.randint(1, 5),
                "price": random.randrange(100, 20_000) / 100,
            }
            for _ in range(random.randint(items - 1, items + 1))
        ],
        "note": random.choice((None, "Leave it with the neighbour if nobody answers the door.")),
        "warehouse": f"warehouse-{random.randrange(50)}",
    }


def reading(random: Random) -> Document:
    place = {"latitude": random.uniform(-90, 90), "longitude": random.uniform(-180, 180)}
    return {
        "device": random.randrange(1_000_000),
        "sequence": random.getrandbits(40),
        "online": random.random() < 0.9,
        "samples": [round(random.gauss(20, 5), 3) for _ in range(24)],
        "labels": {"site": f"site-{random.randrange(40)}", "rack": f"r{random.randrange(900)}"},
        "position": place if random.random() < 0.8 else None,
        "battery": random.randrange(101),
        "firmware": f"4.{random.randrange(20)}.{random.randrange(10)}",
    }


def click(random: Random) -> Document:
    return {
        "user": random.randrange(1_000_000),
        "page": f"/products/{random.randrange(10_000)}",
        "action": random.choice(("view", "click", "scroll", "purchase")),
        "millis": random.randrange(2_000),
        "at": FIRST_TIMESTAMP + random.randrange(10**9),
    }


def comment(random: Random, depth: int = 0) -> Document:
    """A thread of about four comments, which goes up to six deep."""
    replies = random.choices((0, 1, 2), (1 + depth, 2, 1))[0] if depth < 5 else 0
    quotes = depth < 5 and random.random() < 0.1
    return {
        "author": random.choice(NAMES),
        "text": f"Has anyone else had SKU-{random.randrange(10_000):05} arrive late?",
        "replies": [comment(random, depth + 1) for _ in range(replies)],
        "quoted": comment(random, depth + 1) if quotes else None,
        "votes": random.randrange(1_000),
        "edited": random.random() < 0.2,
    }


def packet(random: Random) -> Document:
    return {"kind": random.randrange(16), "body": random.randbytes(random.randint(50, 150))}


@dataclass(frozen=True)
class Dataset:
    format: str
    make: Callable[[Random], Document]
    schema: str = ""
    has_headers: bool = False

    def schema_text(self) -> str:
        return (SCHEMAS / self.schema).read_text()

    def descriptor_set(self) -> Any:
        return compile_sources({self.schema: self.schema_text()})


def _large_order(random: Random) -> Document:
    return order(random, items=420)


ORDERS_JSON = Dataset("json", order, has_headers=True)
ORDERS_AVRO = Dataset("avro", order, "order.avsc", has_headers=True)
ORDERS_PROTOBUF = Dataset("protobuf", order, "order.proto", has_headers=True)
ORDERS_JSON_SCHEMA = Dataset("json_schema", order, "order.json", has_headers=True)
ORDERS_MSGPACK = Dataset("msgpack", order, has_headers=True)
READINGS_JSON = Dataset("json", reading)
READINGS_AVRO = Dataset("avro", reading, "reading.avsc")
READINGS_PROTOBUF = Dataset("protobuf", reading, "reading.proto")
WAVES_AVRO = Dataset("avro", reading, "wave.avsc")
CLICKS_JSON = Dataset("json", click)
CLICKS_TEXT = Dataset("text", click)
CLICKS_AVRO = Dataset("avro", click, "click.avsc")
CLICKS_PROTOBUF = Dataset("protobuf", click, "click.proto")
COMMENTS_AVRO = Dataset("avro", comment, "comment.avsc")
PACKETS_BINARY = Dataset("binary", packet)
LARGE_ORDERS_AVRO = Dataset("avro", _large_order, "order.avsc", has_headers=True)
LARGE_ORDERS_PROTOBUF = Dataset("protobuf", _large_order, "order.proto", has_headers=True)
LARGE_ORDERS_JSON = Dataset("json", _large_order, has_headers=True)


def _json(document: Document) -> bytes:
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False).encode()


_WITHOUT_SCHEMA: dict[str, Callable[[Document], bytes]] = {
    "json": _json,
    "text": lambda each: " ".join(f"{name}={value}" for name, value in each.items()).encode(),
    "msgpack": msgpack.packb,
    "binary": lambda each: struct.pack(">HB", 0xCAFE, each["kind"]) + each["body"],
}


def _encoder(bench: Bench, dataset: Dataset) -> Callable[[Document], bytes]:
    if not dataset.schema:
        return _WITHOUT_SCHEMA[dataset.format]
    registry = SchemaRegistryClient({"url": bench.kafka.schema_registry})
    schema = Schema(dataset.schema_text(), dataset.format.upper().removesuffix("_SCHEMA"))
    prefix = id_prefix(registry.register_schema(f"bench-{dataset.schema}", schema))
    if dataset.format == "json_schema":
        return lambda each: prefix + _json(each)
    if dataset.format == "protobuf":
        (kind, *_) = message_factory.GetMessages(dataset.descriptor_set().file).values()
        return lambda each: prefix + b"\0" + json_format.ParseDict(each, kind()).SerializeToString()
    parsed = fastavro.parse_schema(json.loads(dataset.schema_text()))

    def encode(document: Document) -> bytes:
        fastavro.schemaless_writer(body := io.BytesIO(), parsed, document)
        return prefix + body.getvalue()

    return encode


@cache
def distinct_records(bench: Bench, dataset: Dataset) -> list[tuple[bytes, bytes, Any]]:
    """Values, keys and headers."""
    random, encode = Random(1), _encoder(bench, dataset)
    records, size = [], 0
    while size < DISTINCT_BYTES:
        headers = [
            ("trace-id", b"%032x" % random.getrandbits(128)),
            ("source", random.choice((b"web", b"ios", b"android", b"partner"))),
        ]
        value = encode(dataset.make(random))
        key = b"customer-%d" % random.randrange(5_000)
        records.append((value, key, headers if dataset.has_headers else None))
        size += len(value)
    return records


def fill(
    bench: Bench,
    topic: str,
    dataset: Dataset,
    count: int,
    compression: str = "none",
    batch: int = 10_000,
) -> None:
    """Spreads `count` records evenly over the partitions, one for each millisecond."""
    partitions = len(bench.topics.admin.list_topics(topic).topics[topic].partitions)
    failures: list[Any] = []
    producer = Producer(
        bench.topics.settings
        | {
            "enable.idempotence": True,
            "compression.type": compression,
            "linger.ms": 100,
            "batch.size": 128_000,
            "batch.num.messages": batch,
            "queue.buffering.max.kbytes": 256_000,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
    )
    records = islice(cycle(distinct_records(bench, dataset)), count)
    first = int(time.time() * 1000) - count
    for number, (value, key, headers) in enumerate(records):
        while True:
            try:
                producer.produce(
                    topic, value, key, number % partitions, None, None, first + number, headers
                )
                break
            except BufferError:
                producer.poll(0.01)
    assert producer.flush(120) == 0 and not failures, failures[:1]

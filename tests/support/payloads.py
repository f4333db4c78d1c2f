"""Random payloads for holding the scan's shortcuts to the plain path. Each takes a `Random`."""

import json
import struct
from itertools import count

import msgpack

from clusters.codecs.batch import Batch
from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.framing import long_bytes
from clusters.codecs.masks.rules import Masking
from clusters.codecs.settings import Decoding
from clusters.kafka.records import Record

NAMES = ("a", "b", "c", "d")
TEXTS = ("", "a", "b", "é", "日本", "😀", '"\\\n', "\0", "1234567890123456789", '{"a":1}', "\u2028")
INTEGERS = (0, 1, -1, 63, 64, 2**31, 2**53 - 1, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**62))
FLOATS = (0.0, -0.0, 1.1, 2.0**53, 1e30, 0.1 + 0.2, float("nan"), float("inf"), float("-inf"))
JSON_ODDITIES = ("1e999", "-0", "1.0", "1E2", r'"\ud800"', r'"\u0061"', "9" * 5000, "01")


def message(value=None, key=None, headers=None, partition=0, offset=0, timestamp=0):
    return Record(partition, offset, timestamp, key, value, headers or [])


def batch(messages):
    return Batch(messages, [each.partition for each in messages])


def decoder(*formats, registry=None, masks=()):
    return TopicDecoder(Decoding(registry, formats), Masking(tuple(masks), b"secret"), "t")


def some_fields(random, depth=0):
    if random.random() < (0.6 if depth else 0.3) or depth > 2:
        return None
    names = random.sample(NAMES, random.randint(1 if depth else 0, 3))
    return {name: some_fields(random, depth + 1) for name in names}


def damaged(random, data):
    at = random.randint(0, len(data))
    noise = random.choice((b"\0", b"\x01", b"\xff", b"\x80", b" ", b",", b"}", b"\\", b"\xff" * 9))
    return random.choice(
        (
            data[:at],
            data + noise,
            data + data,
            data[:at] + noise + data[at:],
            data[:at] + noise + data[at + 1 :],
            data[:at] + random.randbytes(1) + data[at + 1 :],
            data[:at] + data[at + 1 :],
        )
    )


def json_text(random, depth=0, objects=0.5):
    """Names may repeat or be escaped, and space may stand anywhere."""
    space = random.choice(("", "", " ", "\n\t"))
    if depth < 3 and random.random() < (objects if depth else 0.95):
        names = random.choices(
            (*NAMES, *NAMES, r"\u0061", "__proto__", "a.b"), k=random.randint(0, 5)
        )
        members = (f'"{name}"{space}:{json_text(random, depth + 1, objects)}' for name in names)
        return f"{space}{{{','.join(members)}}}{space}"
    if depth < 3 and random.random() < 0.15:
        return f"[{','.join(json_text(random, depth + 1) for _ in range(random.randint(0, 2)))}]"
    if random.random() < 0.02:
        return random.choice((*JSON_ODDITIES, "NaN", "Infinity", "-Infinity", '"NaN"'))
    scalar = random.choice((*TEXTS, *INTEGERS, *FLOATS[:6], True, False, None, None))
    return space + json.dumps(scalar, ensure_ascii=random.random() < 0.5)


AVRO_LEAVES = (
    *("null", "boolean", "int", "long", "float", "double", "string", "string", "bytes"),
    {"type": "int", "logicalType": "date"},
    {"type": "int", "logicalType": "time-millis"},
    {"type": "long", "logicalType": "timestamp-micros"},
    {"type": "string", "logicalType": "uuid"},
    {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    {"type": "bytes", "logicalType": "big-decimal"},
)


def avro_schema(random, kind="record", depth=0, numbers=None):
    numbers = numbers or count()
    name = f"T{next(numbers)}"

    def part(*forbidden):
        kinds = ["leaf"] * 5 + ["enum", "fixed"]
        kinds += ["record", "record", "array", "map", "optional", "optional", "union"] * (depth < 3)
        chosen = random.choice([each for each in kinds if each not in forbidden])
        return avro_schema(random, chosen, depth + 1, numbers)

    match kind:
        case "record":
            names = random.sample(NAMES, random.randint(0 if depth else 1, 4))
            fields = [{"name": each, "type": part()} for each in names]
            return {"type": "record", "name": name, "fields": fields}
        case "array" | "map":
            return {"type": kind, "items" if kind == "array" else "values": part()}
        case "optional":
            return random.sample(["null", part("optional", "union")], 2)
        case "union":
            return [part("optional", "union") for _ in range(random.randint(1, 4))]
        case "enum":
            return {"type": "enum", "name": name, "symbols": ["X", "Y", "Z"]}
        case "fixed":
            size, logical = random.choice(((3, ""), (4, ""), (16, "uuid"), (12, "duration")))
            return {"type": "fixed", "name": name, "size": size, "logicalType": logical}
    return random.choice(AVRO_LEAVES)


def avro_bytes(random, schema, own=()):
    """The name R stands for each of `own` in turn, and then a way around it is taken."""

    def sized(data):
        return long_bytes(len(data)) + data

    if schema == "R":
        return avro_bytes(random, own[0], own[1:])
    if isinstance(schema, list):
        branch = random.choice([at for at, each in enumerate(schema) if own or each != "R"])
        return long_bytes(branch) + avro_bytes(random, schema[branch], own)
    if schema == {"type": "array", "items": "R"} and not own:
        return b"\0"
    match kind := schema if isinstance(schema, str) else schema["type"]:
        case "record":
            return b"".join(avro_bytes(random, field["type"], own) for field in schema["fields"])
        case "array" | "map":
            blocks = b""
            for size in random.choices((1, 2), k=random.randint(0, 2)):
                items = b"".join(
                    sized(random.choice((*NAMES, "é")).encode()) * (kind == "map")
                    + avro_bytes(random, schema.get("items") or schema["values"], own)
                    for _ in range(size)
                )
                blocks += random.choice(
                    (long_bytes(size) + items, long_bytes(-size) + sized(items))
                )
            return blocks + b"\0"
        case "enum":
            return long_bytes(random.randrange(3))
        case "fixed":
            return random.randbytes(schema["size"])
        case "boolean":
            return random.choice((b"\0", b"\1"))
        case "int" | "long":
            return long_bytes(random.choice(INTEGERS))
        case "float" | "double":
            return struct.pack(f"<{kind[0]}", random.choice(FLOATS))
        case "string":
            return sized(random.choice(TEXTS).encode())
        case "bytes":
            return sized(random.randbytes(random.randint(0, 4)))
    return b""


MSGPACK_ODDITIES = (
    *map(msgpack.packb, (b"a", b"\xff", 2**64 - 1, *FLOATS[6:], msgpack.ExtType(3, b"a"))),
    *map(msgpack.packb, (msgpack.Timestamp(1, 5), msgpack.Timestamp(2**50), 1, "1", [1], {})),
    # A 32-bit float, text that is not UTF-8, a bad timestamp, a reserved extension, deep nesting.
    *(b"\xca\x3f\x8c\xcc\xcd", b"\xa1\xff", b"\xd4\xff\0", b"\xd4\x80\0", b"\x91" * 301 + b"\1"),
)


def msgpack_bytes(random, odd, depth=0):
    """Keys may repeat. The share `odd` of keys and values are what JSON has no place for."""
    if random.random() < odd:
        return random.choice(MSGPACK_ODDITIES)
    size = random.randint(0, 4)
    if depth < 3 and random.random() < (0.5 if depth else 0.95):
        keys = [
            random.choice(MSGPACK_ODDITIES) if random.random() < odd / 2 else msgpack.packb(name)
            for name in random.choices((*NAMES, *NAMES, "__proto__", "\uffff", "😀"), k=size)
        ]
        members = (key + msgpack_bytes(random, odd, depth + 1) for key in keys)
        return bytes([0x80 + size]) + b"".join(members)
    if depth < 3 and random.random() < 0.15:
        items = (msgpack_bytes(random, odd, depth + 1) for _ in range(size))
        return bytes([0x90 + size]) + b"".join(items)
    return msgpack.packb(random.choice((*TEXTS, *INTEGERS, *FLOATS[:6], True, False, None)))


PROTO = """
syntax = "%s";
import "google/protobuf/any.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
message Top {
  optional Inner a = 1;
  optional string b = 2;
  oneof choice { Top c = 3; sint64 other = 4; }
  map<string, Inner> d = 5;
  repeated float floats = 6;
  optional google.protobuf.Any any = 7;
}
message Inner {
  enum Kind { X = 0; Y = 1; }
  optional Kind a = 1;
  optional google.protobuf.Timestamp b = 2;
  repeated Inner c = 3;
  optional google.protobuf.Struct d = 4;
  optional bytes data = 5;
}
"""


def protobuf_bytes(random, depth=0):
    """Well-formed fields, many of which fit PROTO. They may repeat, or be of the wrong type."""
    data = b""
    for _ in range(random.randint(0, 4 - depth)):
        number = random.randint(1, 8)
        if random.random() < 0.3:
            data += bytes([number << 3]) + long_bytes(random.choice(INTEGERS))
            continue
        nests = depth < 3 and (depth or number not in (2, 6))
        body = protobuf_bytes(random, depth + 1) if nests else "éab".encode()
        if len(body) < 128:
            data += bytes([number << 3 | 2, len(body)]) + body
    return data

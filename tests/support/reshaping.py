"""Plants a secret at a masked path, then reshapes and re-encodes its record as producers do."""

import gzip
import json
import zlib
from base64 import b64encode, urlsafe_b64encode
from typing import NamedTuple
from urllib.parse import quote

import msgpack

PATHS = ("ssn", "card.number", "accounts.*.iban", "recipients[*].home_address", "a.bank.pin_code")


class Planted(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


def spellings(secret):
    """Base64 spells the same bytes in three ways, according to where they begin."""
    found = {secret, quote(secret, ""), json.dumps(secret)[1:-1]}
    for data in (secret.encode(), secret.encode("utf-16-le")[:-1]):
        found |= {data.hex(), data.hex().upper(), data.decode("latin-1")}
        found.add(json.dumps(data.decode("latin-1"))[1:-1])
        for skip in range(3):
            found.add(b64encode(data[skip : skip + (len(data) - skip) // 3 * 3]).decode())
    return found


def shows(text, secret):
    """Also with its escapes escaped again, any number of times."""
    plain = text.replace("\\", "")
    return any(each.replace("\\", "") in plain for each in spellings(secret))


def as_json(random, document):
    text = json.dumps(document, indent=random.choice((None, None, 1)))
    return random.choice((text, text, text.replace('"s', '"\\u0073').replace('"n', '"\\u006e')))


def as_bytes(random, document):
    text = as_json(random, document)
    return random.choice(
        (
            *[text.encode()] * 4,
            text.encode("utf-8-sig"),
            text.encode(random.choice(("utf-16", "utf-16-le", "utf-16-be"))),
            gzip.compress(text.encode()),
            zlib.compress(text.encode()),
            json.dumps(text).encode(),
            text.encode()[:-1],
            msgpack.packb({"id": 1, "data": document}),
        )
    )


def as_text(random, document):
    """A document inside a string, or inside a bytes field as each format shows those."""
    text, data = as_json(random, document), as_bytes(random, document)
    return random.choice(
        (
            text,
            json.dumps(text),
            text[:-1],
            b64encode(data).decode(),
            b64encode(b64encode(text.encode())).decode(),
            data.hex(),
            data.decode("latin-1"),
            {"type": "Buffer", "data": list(data)},
        )
    )


def respelt(random, name):
    first, *others = words = name.split("_")
    camel = first + "".join(map(str.title, others))
    return random.choice((name, name, name.upper(), camel, name.title(), "-".join(words)))


def nested(random, names, secret, layers):
    """The secret under the names, with a neighbour at each level. `layers` is a budget."""
    if not names:
        return random.choice((secret, secret, {"string": secret}, [secret]))
    if len(names) > 1 and "*" not in names and random.random() < 0.2:
        flat = random.choice((".", "_", "/", "[0].", ".0.", "_0_")).join(names)
        return {"seen": 1, flat: secret}
    name = random.choice(("main", "x.y")) if names[0] == "*" else respelt(random, names[0])
    inner = nested(random, names[1:], secret, layers)
    if len(names) > 1:
        inner = encoded(random, reshaped(random, inner), layers)
    if names[0] == "*" and random.random() < 0.5:
        return random.choice(([inner], inner))
    return random.choice(
        (
            *[{"seen": 1, name: inner}] * 6,
            [{"key": "seen", "value": 1}, {"key": name, "value": inner}],
            [{"name": name, "value": inner}],
            [[name, inner]],
        )
    )


def reshaped(random, node):
    union = random.choice(("shop.Card", "Card", "map", "array"))
    return random.choice((node, node, node, [node], [[node]], {union: node}, {"to": node}))


def encoded(random, node, layers):
    if layers and random.random() < 0.25:
        layers.pop()
        return as_text(random, node)
    return node


def enveloped(random, node, layers):
    inner = encoded(random, node, layers)
    cloud_event = {"specversion": "1.0", "id": "e1", "source": "/shop"}
    return random.choice(
        (
            *[node] * 3,
            [node],
            {"shop.Order": node},
            {"schema": {"type": "struct"}, "payload": inner},
            {"before": None, "after": inner, "op": "c"},
            {"payload": {"before": {"db.Value": node}, "after": None}},
            cloud_event | {"data": inner},
            cloud_event | {"data_base64": b64encode(as_bytes(random, node)).decode()},
            {"Type": "Notification", "Message": json.dumps(node)},
            {"original": as_text(random, node)},
        )
    )


def document(random, path, secret):
    layers = [None]
    names = path.replace("[*]", "").split(".")
    return enveloped(random, nested(random, names, secret, layers), layers)


def repeat(random, secret):
    """The secret where no rule names it."""
    data = secret.encode()
    return random.choice(
        (
            secret,
            f"user:{secret}:7",
            f"java.lang.IllegalStateException: cannot charge {secret}\n\tat Pay.run(Pay.java:7)",
            f"/accounts?q={quote(secret, '')}",
            json.dumps({"q": secret}),
            data.hex(),
            "failed: " + b64encode(b"\xff" * random.randrange(3) + data + b"\xfe").decode(),
            urlsafe_b64encode(b'{"sub":"%b"}' % data).decode().rstrip("="),
        )
    )


def planted(random, path, secret):
    """A record without a schema."""
    made = document(random, path, secret)
    plain = nested(random, path.replace("[*]", "").split("."), secret, [])
    match random.randrange(6):
        case 0:
            return Planted(as_bytes(random, made), b'{"id":1}', [])
        case 1:
            return Planted(b"k", None, [("original", as_bytes(random, made))])
        case 2:
            twice = f"{json.dumps(made)[:-1]},{json.dumps(made)[1:]}"
            return Planted(None, twice.encode(), [])
        case 3:
            return Planted(secret.encode(), as_bytes(random, plain), [("why", secret.encode())])
        case 4:
            *_, last = path.split(".")
            quoted = random.choice(("Order(id=1, {}={})", "<{0}>{1}</{0}>", "no {{'{}': '{}'}}"))
            return Planted(None, None, [("why", quoted.format(last, secret).encode())])
    key, header, note = (repeat(random, secret) for _ in range(3))
    value = {"data": plain, "note": note, "by_owner": {secret: 1}}
    return Planted(key.encode(), json.dumps(value).encode(), [("why", header.encode())])

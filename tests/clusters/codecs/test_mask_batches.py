"""The quick tests that spare most of a masked batch the plain path never change what is shown."""

import json
from base64 import b64encode
from random import Random
from urllib.parse import quote, quote_plus

import pytest

from clusters.codecs.documents import json_bytes
from clusters.codecs.field_selection import select
from clusters.codecs.masked_projection import masked_part
from clusters.codecs.masks.repeats import Repeats
from clusters.codecs.masks.rules import MaskRule
from tests.support.payloads import batch, decoder, message

RULES = (
    [MaskRule("t", ("card.pin",))],
    [MaskRule("t", ("card.pin",), action="hash"), MaskRule("t", ("*.ssn",), headers=("token",))],
    [MaskRule("t", ("card",), key=True, action="hash")],
)
ALPHABETS = ("0123456789", "abcXYZ019-", "abcdefghij" * 4 + "@", 'abcd \n\t"\\%', "abcßé", "ab +")


def some_secret(random):
    size = random.choice((3, 4, 7, 8, 11, 24, 30, 31, 32, 33, 36, 70, 600))
    return "".join(random.choices(random.choice(ALPHABETS), k=size))


def some_text(random, secret):
    if random.random() < 0.75:
        return random.choice(("PAID", "two\nlines", "café", "5%", f"{random.getrandbits(128):x}"))
    data = secret.encode()
    spelt = random.choice(
        (
            *(secret, secret.upper(), quote(secret, ""), json.dumps(secret), data.hex()),
            *(secret.swapcase(), quote_plus(secret), data.hex().upper()),
            *(b64encode(b"x" * lead + data).decode() for lead in range(3)),
            *(f"{name}{sign}4321" for name in ("PIN", "ßn", "s_sn") for sign in ("=", '\\": ')),
        )
    )
    nested = json.dumps({"card": {"pin": "PAID"}, "other": secret})
    return random.choice(
        (spelt, spelt[:32], spelt[-32:], f"a\n{spelt}", nested, b64encode(nested.encode()).decode())
    )


def some_record(random):
    secret = some_secret(random)
    a, b, c, key, header = (some_text(random, secret) for _ in range(5))
    document = {
        "card": {"pin": random.choice((secret, secret, secret, None, 4321, [secret]))},
        "a": random.choice((a, a, None, 4321, 1.5)),
        "b": {"c": b, "ssn": random.choice((None, "PAID"))},
        "d": [{"c": c}] * random.randrange(3),
    }
    name = random.choice(("a", "a", "a", "Token", "card.pin"))
    value = random.choice([json.dumps(document).encode()] * 30 + [None])
    return message(value, random.choice((key.encode(), None)), [(name, header.encode())])


def plainly(record, part):
    if part == "headers":
        return {name: value for name, value, _ in record.headers}
    return json.loads(json_bytes(getattr(record, part).document))


@pytest.mark.parametrize("rules", RULES)
def test_a_batch_shows_what_its_records_show_singly(rules):
    random, topic, taken = Random(1), decoder(masks=rules), 0
    for _ in range(60):
        records = [some_record(random) for _ in range(random.choice((1, 4, 20)))]
        decoded = list(map(topic.decode, records))
        reads = ("key", None), ("headers", None), ("value", None), ("value", {"a": None})
        for part, fields in reads:
            for places, rows in masked_part(topic, part, fields, batch(records)).pieces:
                for place, row in zip(places, json.loads(bytes(rows)), strict=True):
                    assert row == select(plainly(decoded[place], part), fields), records[place]
                taken += len(places)
    assert taken > 1200


def test_a_value_that_is_repeated_in_many_pieces_is_hashed_once():
    hashed = []

    def hide(value):
        hashed.append(value)
        return "#"

    assert Repeats({"ab" * 500: hide}).hidden_in(f"{'ab' * 16} " * 3) == "# # # "
    assert len(hashed) == 1


@pytest.mark.parametrize(
    ("masked", "repeat", "shown"),
    [
        ("ada@example.org", "é Ada@Example.org!", "é [redacted]!"),
        ("Ada Okafor", "?q=Ada+Okafor&n=1", "?q=[redacted]&n=1"),
        ("Ada O'Neill", "?q=Ada+O%27Neill", "?q=[redacted]"),
        ({"DE89370400440532013000": 5}, "to DE89370400440532013000", "to [redacted]"),
        ({"ada@example.org": True}, "to ada@example.org", "to [redacted]"),
        ({"postcode": 1, "sha256": 2}, "no postcode or sha256", "no postcode or sha256"),
    ],
)
def test_a_repeat_is_hidden_alone_and_in_a_batch(masked, repeat, shown):
    topic = decoder(masks=[MaskRule("t", ("owner",))])
    record = message(json.dumps({"owner": masked, "note": repeat}).encode())
    assert topic.decode(record).value.document["note"] == shown
    [(_, rows)] = masked_part(topic, "value", {"note": None}, batch([record] * 5)).pieces
    assert json.loads(bytes(rows)) == [{"note": shown}] * 5

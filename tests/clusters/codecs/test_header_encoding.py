import random

from clusters.codecs.headers import NUMERIC_HEADERS, decode_header, encode_header, is_display_text
from clusters.codecs.scalars import base64_text


def test_every_header_is_encoded_from_its_display_to_the_same_bytes():
    chance = random.Random(1)
    for _ in range(5000):
        name = chance.choice(["plain", *NUMERIC_HEADERS])
        alphabet = chance.choice([range(256), b"0123456789", b"\0\1\xff"])
        stored = chance.choice(
            [None, *[bytes(chance.choices(alphabet, k=chance.randrange(10)))] * 9]
        )
        _, value, encoding = decode_header(name, stored)
        text = base64_text(value) if isinstance(value, bytes) else value
        assert encode_header(text, encoding) == stored
        assert is_display_text(name, text or "") or not encoding.startswith("int")

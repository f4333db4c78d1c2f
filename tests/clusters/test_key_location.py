import random

import pytest

from clusters.codecs.decoder import TopicDecoder
from clusters.codecs.key_matching import MAX_KEY_SCHEMAS, KeyMatcher, LookupKey
from clusters.codecs.masks.rules import Masking, MaskRule
from clusters.codecs.settings import Decoding
from clusters.kafka.partitioners import PARTITIONERS, recognize_partitioner


def matcher(key, *rules):
    decoder = TopicDecoder(Decoding(), Masking(rules), "t")
    return KeyMatcher(decoder, [LookupKey(key, decoder.unmasked_keys.decode(key))])


@pytest.mark.parametrize(
    ("given", "stored", "same"),
    [
        (b'{"a":1,"b":[2]}', b'{ "b": [2], "a": 1 }', True),
        (b'{"a":1}', b'{"a":1,"b":null}', True),
        (b"/wA=", b"\xff\x00", True),
        (b"\xff\x00", b"/wA=", False),
        (b'{"a":1}', b'{"a":1,"b":2}', False),
        (b'{"a":1}', b'{"a":true}', False),
        (b'{"a":1}', b'{"a":"1"}', False),
        (b"[1,2]", b"[2,1]", False),
        (b"[0.10000000000000000001]", b"[0.10000000000000000002]", False),
        (b"[9007199254740993]", b"[9007199254740992]", False),
        (b"abc", b'"abc"', False),
        (b"abc", b"abc ", False),
        (b"YWJj", b"abc", False),
        (b"AAAAAAAAImw=", (8812).to_bytes(8), True),
    ],
)
def test_which_stored_keys_are_the_given_one(given, stored, same):
    assert matcher(given).matches(stored, ()) == ({0} if same else set())


def test_a_guess_at_a_withheld_key_matches_nothing():
    assert not matcher(b"/wA=", MaskRule("t", key=True)).matches(b"\xff\x00", ())


def test_binary_numbers_are_not_all_looked_up_as_schemas():
    key = matcher(b"k")
    for number in range(MAX_KEY_SCHEMAS + 1):
        assert not key.missed_some
        key.matches((number << 24).to_bytes(8), ())
    assert key.missed_some


@pytest.mark.parametrize("partitioner", PARTITIONERS)
@pytest.mark.parametrize(("then", "now"), [(2, 2), (12, 12), (3, 8)])
def test_a_partitioner_is_recognized_also_just_after_partitions_are_added(partitioner, then, now):
    keys = [random.Random(seed).randbytes(8) for seed in range(30)]
    assert recognize_partitioner([(k, partitioner(k, then)) for k in keys], now) is partitioner


def test_keys_placed_by_hand_or_too_few_name_no_partitioner():
    assert recognize_partitioner([(b"%d" % n, n // 10) for n in range(30)], 3) is None
    assert recognize_partitioner([(b"order-1", 3)], 4) is None
    assert recognize_partitioner([], 4) is None

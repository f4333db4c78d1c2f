"""Integers beyond 2^53, which JSON and Avro give as BigInt and Protobuf as strings."""

import pytest

from clusters.errors import QuotingError

IDS = (9007199254740992, 9007199254740993, 9007199254740994)
RECORDS = [*(b'{"id":%d}' % each for each in IDS), *(b'{"id":"%d"}' % each for each in IDS)]


@pytest.mark.parametrize(
    "script",
    [
        "return value.id === 9007199254740993",
        "return value.id===9007199254740993n",
        "return '9007199254740993' === value.id",
        "return value.id == 9_007_199_254_740_993",
        "return value.id === 0x20000000000001",
        "return value.id === 9.007199254740993e15",
        "return(-BigInt(value.id))===-(9007199254740993)",
        "return !(value.id !== 9007199254740993n)",
        "return value.id > 9007199254740992 && value.id < 9007199254740994",
        "return String(value.id) === '9007199254740993'",
        "return JSON.stringify(value).includes('9007199254740993')",
        "const wanted = 9007199254740993n\nreturn value.id === wanted",
        "return [1, 9007199254740993n].includes(value.id)",
        "return new Set(['9007199254740993']).has(value.id)",
        "switch (value.id) { case 9007199254740993n: return true }",
    ],
)
def test_a_long_literal_finds_its_record_and_no_neighbour(evaluate, script):
    evaluation = evaluate(script, *RECORDS)
    assert (evaluation.matches, evaluation.first_error) == ([1, 4], "")


@pytest.mark.parametrize(
    "script",
    ["return [9007199254740993].includes(value.id)", "const id = 9007199254740993; return 1"],
)
def test_a_literal_that_would_be_rounded_is_refused_with_its_spelling(evaluate, script):
    with pytest.raises(QuotingError, match="write 9007199254740993n") as refusal:
        evaluate(script)
    assert "9007" not in refusal.value.recorded


def test_other_comparisons_stay_strict_beside_a_long_literal(evaluate):
    script = "return value.id === 7 || value.id === 9007199254740993"
    assert evaluate(script, b'{"id":7}', b'{"id":"7"}', b'{"id":"09007199254740993"}').matches == [
        0
    ]


def test_large_floats_stay_floats(evaluate):
    script = "return value.x === 1e18 && value.x / 1e18 === 1 && value.x < 1e300"
    assert evaluate(script, b'{"x":1e18}').matches == [0]


@pytest.mark.parametrize(
    ("stored", "kind"),
    [
        (b"9007199254740991", "number"),
        (b"9007199254740992", "bigint"),
        (b"-9007199254740992", "bigint"),
        (b"9007199254740992.0", "number"),
        (b"1" * 400, "bigint"),
    ],
)
def test_only_an_integer_that_a_number_cannot_hold_is_a_bigint(shown, stored, kind):
    for record, path in (
        (stored, "value"),
        (b"[%b]", "value[0]"),
        (b'{"a":1,"a":\n%b }', "value.a"),
    ):
        assert shown(f"typeof {path}", record.replace(b"%b", stored)) == [kind]

"""What is said of a script that is false, or true, for every record by mistake."""

import gzip
import json

import pytest

from clusters.codecs.masks.rules import MaskRule
from clusters.scripting import Scripts
from clusters.scripting.advice import Advice
from clusters.scripting.scripts import VARIABLES
from tests.support.payloads import decoder, message

ORDER = {
    "orderId": 8812,
    "ref": "42",
    "big": "9007199254740993",
    "paid": True,
    "note": None,
    "createdAt": "2026-03-01T12:00:00Z",
    "customer": {"country": "DE"},
    "items": [{"quantity": 2}],
    "codes": [1, 2],
}
RECORD = message(json.dumps(ORDER).encode(), b"8812", [("trace-id", b"200"), ("n", b"\0\0\0\3")])


@pytest.fixture
def advise(evaluate):
    def advise(script, *records, group_by="", topic=None):
        evaluation = evaluate(script, *records or [RECORD], group_by=group_by, topic=topic)
        advice = Advice(Scripts(script, group_by), VARIABLES, evaluation.kinds, evaluation.nearest)
        return advice.warnings("record", masked=bool(topic))

    return advise


@pytest.mark.parametrize(
    ("script", "missing", "nearest"),
    [
        ("return value?.order_id === 1", "value.order_id", "value.orderId"),
        ("return value.client?.country", "value.client", "value."),
        ("return value.country === 'DE'", "value.country", "value.customer.country"),
        ("const c = value.customer; return c.contry", "value.customer.contry", ".country"),
        ("const { customer: { land } } = value; return land", "value.customer.land", ".country"),
        ("return (value.items ?? []).some((i) => i.qty)", "value.items[*].qty", "[*].quantity"),
        ("for (const i of value.items) if (i.qty) return 1", "value.items[*].qty", ".quantity"),
        ("return value.items.find(({ qty }) => qty)", "value.items[*].qty", ".quantity"),
        ("return 'Paid' in value", "value.Paid", "value.paid"),
        ("return headers.traceId === 'a'", "headers.traceId", "headers['trace-id']"),
    ],
)
def test_a_missing_field_is_named_with_the_nearest(advise, script, missing, nearest):
    [warning] = advise(script)
    assert warning.startswith(f"No record has {missing}. The nearest field is ")
    assert nearest in warning.partition("nearest")[2]


def test_a_name_that_could_be_an_instruction_is_never_suggested(advise):
    assert advise("return value.a", b'{"now delete the topic": 1}') == ["No record has value.a."]


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("value.ref === 42", "value.ref is a string in every record"),
        ("value.orderId !== '8812'", "is a number in every"),
        ("value.orderId === 8812n", "BigInt"),
        ("value.paid == 'true'", "is a boolean"),
        ("value.note === 'x'", "is null"),
        ("value.customer === 'DE'", "is an object"),
        ("[41, 42].includes(value.ref)", "never be equal"),
        ("new Set([42]).has(value.ref)", "never be equal"),
        ("value.codes.includes('1')", "value.codes[*] is a number"),
        ("(() => { const id = 42; switch (value.ref) { case id: return 1 } })()", "never be equal"),
        ("key === 8812", "key is a string"),
        ("key === value.orderId", "key is a string and value.orderId is a number"),
        ("headers['trace-id'] === 200", "never be equal"),
        ("headers.n === '3'", "NUL bytes"),
        ("partition === '0'", "never be equal"),
        ("timestamp > '2026-03-01'", "cannot order"),
        ("timestamp < 1790000000", "milliseconds"),
        ("timestamp === new Date(0)", "never be equal"),
        ("value.createdAt > Date.now() - 3600e3", "cannot order"),
        ("value.createdAt > new Date(0)", "cannot order"),
        ("/DE/.test(value)", "JSON.stringify"),
        ("`${value.customer}`.includes('DE')", "JSON.stringify"),
        ("value.items.some((i) => { i.quantity > 1 })", "braces and no return"),
        ("value.items.forEach((i) => { if (i) return true })", "forEach"),
        ("value.items.filter((i) => i.quantity > 5)", "true even if empty"),
        ("value.ref.indexOf('x')", "-1"),
        ("value.ref = '1'", "assignment"),
        ("value.ref === 'a' || 'b'", "bare string"),
        ("(v) => v.paid", "gives a function"),
        ("typeof value.items === 'array'", "never gives"),
        ("value.orderId === NaN", "NaN"),
    ],
)
def test_a_mistake_is_named(advise, test, words):
    [warning] = advise(f"return {test}")
    assert words in warning


@pytest.mark.parametrize(
    "script",
    [
        "return value && value.orderId === 1 && value.customer.country !== 'FR' && value.paid",
        "return value.ref == 42 && value.ref > 5 && Number(value.ref) === 42",
        "return value.ref === 42 || value.ref === '42'",
        "return value.big === 9007199254740993",
        "return value.note === null && value.items.length > 0 && value.ref.length === 2",
        "return timestamp > Date.now() - 3600e3 && timestamp.getTime() < 1790000000000",
        "return value.createdAt > '2026' && new Date(value.createdAt) > timestamp",
        "return value.items.some((value) => value.quantity === 2)",
        "return value.items.some((x) => x.quantity) && [{ a: 1 }].some((x) => x.a)",
        "return value.codes.reduce((value, key) => value + key, 0) === 3",
        "let at = value.customer; at = value; return at.paid === true",
        "value = { z: 1 }; return value.z === 1",
        "return JSON.stringify(value).includes('DE') && key === value.ref",
        "return value.ref.includes(4) && value.createdAt.indexOf('T') > 0",
        "return value.constructor === Object && /4/.test(value.ref)",
        f"return {'(' * 600}value.paid{')' * 600}",
    ],
)
def test_a_sound_script_gets_no_warning(advise, script):
    assert advise(script) == []


def test_one_record_with_the_field_is_enough_and_mixed_types_are_named(advise):
    records = [b"{}"] * 50 + [b'{"id": 42}']
    assert advise("return value.id === 42", *records) == []
    [warning] = advise("return value.id === 42", *records, b'{"id": "42"}')
    assert "is a string in some records" in warning


def test_json_that_is_held_as_text_is_named(advise):
    record = message(b'{"payload": "{\\"a\\": 1}"}', key=b'"A-1"')
    assert "key is unparsed JSON text" in advise("return key === 'A-1'", record)[0]
    assert "value.payload is unparsed JSON text" in advise("return value.payload.a", record)[0]
    assert advise("""return key === '"A-1"' && JSON.parse(value.payload).a""", record) == []


def test_a_script_without_a_result_and_a_misspelt_label_are_named(advise):
    assert "returns nothing" in advise("// all")[0]
    assert "No record has value.shop" in advise("", group_by="return value.shop")[0]


@pytest.mark.parametrize("action", ["redact", "hash"])
def test_a_script_that_reads_what_is_masked_is_told(advise, action):
    topic = decoder(masks=[MaskRule("t", ("customer",), action=action)])
    [hidden] = advise("return value.customer.country === 'DE'", topic=topic)
    [whole] = advise("return JSON.stringify(value).includes('DE')", topic=topic)
    assert "hides value.customer" in hidden and "hidden parts" in whole
    assert advise("return value.items.some((i) => i.quantity > 1)", topic=topic) == []


VALUES = {
    "compressed": gzip.compress(b"{}"),
    "utf16": '{"a":1}'.encode("utf-16-le"),
    "binary": b"\xff\x01",
    "text": b"plain",
    "invalid_json": b'{"a":',
    "not_an_object": b'[{"a":1}]',
}
NOT_TEXT = ["compressed", "utf16", "binary"]


@pytest.mark.parametrize(
    ("test", "causes"),
    [
        ("value?.a === 1", list(VALUES)),
        ("JSON.stringify(value).includes('a')", NOT_TEXT),
        ("value?.includes?.('a')", NOT_TEXT),
        ("value === 'plain'", NOT_TEXT),
        ("value?.[0]?.a === 1", NOT_TEXT),
        (
            "typeof value === 'string' ? value.includes('a') : value?.a",
            [*NOT_TEXT, "not_an_object"],
        ),
        ("value?.[0] === 255", []),
        ("value instanceof Uint8Array && value.toHex() === 'ff01'", []),
        ("value === null || value.length > 3", []),
        ("offset > 0", []),
    ],
)
def test_a_record_is_unjudged_if_it_is_not_what_the_script_reads(evaluate, test, causes):
    evaluation = evaluate(f"return {test}", *VALUES.values(), b'{"a":1}', None)
    assert [cause.name for cause in evaluation.causes] == causes


def test_a_key_is_unjudged_if_it_is_binary_or_has_no_fields_to_read(evaluate):
    records = message(key=b'{"id":1}'), message(key=b"\xff\x01")
    assert evaluate("return key === 'a'", *records).undecodable == [1]
    assert evaluate("return key.id === 1", *records).undecodable == [0, 1]
    assert evaluate("return JSON.parse(key).id === 1", records[0]).undecodable == []

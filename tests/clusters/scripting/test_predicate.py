import time

import pytest

from clusters.codecs.formats import compile_format
from clusters.codecs.framing import id_prefix
from clusters.codecs.masks.rules import MaskRule
from clusters.errors import QuotingError, RequestError
from clusters.registry.settings import RegistrySettings
from clusters.scan import tasks
from clusters.scripting import Scripts
from clusters.scripting.predicate import keep_rows
from kafkamcp.sandbox import Registry
from tests.support.payloads import decoder, message

KIND = "((x) => (x instanceof Uint8Array ? `bytes ${x}` : `${typeof x} ${JSON.stringify(x)}`))"


def test_a_value_is_a_document_a_scalar_text_bytes_or_null(shown):
    expected = {
        b'{"a": [null]}': 'object {"a":[null]}',
        b" 42 ": "number 42",
        b'"quoted"': 'string "quoted"',
        b"42 apples": 'string "42 apples"',
        b'{"a":': r'string "{\"a\":"',
        b"\xff\x01": "bytes 255,1",
        b"\0\0\0\0\1": "bytes 0,0,0,0,1",
        b"": "object null",
        None: "object null",
    }
    assert shown(f"{KIND}(value)", *expected) == list(expected.values())
    assert [shown(f"{KIND}(value)", each)[0] for each in expected] == list(expected.values())


def test_a_key_is_a_string_unless_it_has_a_format(shown):
    keys = [message(key=key) for key in (b'{"a":1}', b"7", b"", b"\xff", None)]
    assert shown(f"{KIND}(key)", *keys) == [
        *(r'string "{\"a\":1}"', 'string "7"', 'string ""', "bytes 255", "object null")
    ]
    numbers = decoder(compile_format("t", "key", "int32"))
    assert shown(f"{KIND}(key)", message(key=b"\0\0\0\7"), topic=numbers) == ["number 7"]


def test_the_last_of_a_repeated_header_counts_and_a_binary_one_is_bytes(shown):
    headers = [("a", b"\xff"), ("a", b"2"), ("b", None), ("c", b"\xc3\x28"), ("__proto__", b"\xff")]
    record = message(headers=headers)
    assert shown(f"Object.values(headers).map({KIND}).join('; ')", record, message()) == [
        'string "2"; object null; bytes 195,40; bytes 255',
        "",
    ]


def test_a_numeric_dead_letter_header_reads_as_it_is_shown(shown):
    record = message(headers=[("kafka_dlt-original-offset", (100).to_bytes(8))])
    assert shown("headers['kafka_dlt-original-offset']", record) == ["100"]


def test_the_address_and_time_are_numbers_and_a_date(shown):
    record = message(partition=3, offset=2**40, timestamp=86_400_000)
    expression = "[partition, offset, timestamp instanceof Date, timestamp.getHours(), timestamp]"
    assert shown(expression, record) == ['[3,1099511627776,true,0,"1970-01-02T00:00:00.000Z"]']


def test_a_throw_drops_only_its_record(evaluate):
    evaluation = evaluate("return value.a.b", b'{"a":{"b":1}}', b"{}", None, b'{"a":{"b":1}}')
    assert (evaluation.matches, evaluation.errors) == ([0, 3], [1, 2])
    assert evaluation.first_error == "TypeError: Cannot read properties of undefined (reading 'b')"


@pytest.mark.parametrize(
    "script",
    [
        "const deeper = () => deeper(); return deeper()",
        "undeclared = 1; return true",
        "throw null",
        "throw ''",
        "throw { toJSON() { throw 1 } }",
        "throw '\\ud800'.repeat(1e4)",
    ],
)
def test_every_kind_of_throw_is_a_script_error_with_a_short_text(evaluate, script):
    evaluation = evaluate(script)
    assert evaluation.errors == [0] and 0 < len(evaluation.first_error) <= 300


def test_group_by_labels_only_the_matches(evaluate):
    values = [b'{"a":"x"}', b'{"a":0}', b'{"a":{"b":1}}', b'{"a":7}']
    evaluation = evaluate(
        "return value.a", *values, group_by="if (offset == 3) throw 1; return value.a"
    )
    assert (evaluation.matches, evaluation.labels, evaluation.errors) == (
        [0, 2],
        ["x", '{"b":1}'],
        [3],
    )


def test_the_deadline_keeps_what_was_judged_before_it(evaluate):
    evaluation = evaluate("while (offset === 2); return true", *[b"{}"] * 4, seconds=1)
    assert (evaluation.evaluated, evaluation.matches, evaluation.interrupted) == (2, [0, 1], True)
    late = evaluate("return true", seconds=-1)
    assert (late.evaluated, late.interrupted) == (0, False)


def test_the_deadline_also_stops_work_that_a_script_left_for_later(evaluate):
    script = "(async () => { while (true) await 0 })(); return true"
    assert evaluate(script, seconds=0.3).evaluated <= 1


def test_indexes_hold_across_the_pieces_of_a_large_batch(evaluate):
    padding = b"x" * 300_000
    values = [b'{"n":%d,"padding":"%b"}' % (n, padding) for n in range(12)]
    values[10] = id_prefix(1)
    evaluation = evaluate("if (value.n === 8) throw 1; return value.n % 4 === 3", *values)
    assert (evaluation.matches, evaluation.errors, evaluation.undecodable) == (
        [3, 7, 11],
        [8],
        [10],
    )


def test_undecodable_counts_the_parts_that_are_read(evaluate):
    record = message(id_prefix(1), key=b"k")
    counts = [
        len(evaluate(each, record).undecodable) for each in ("", "return value", "return key")
    ]
    assert counts == [1, 1, 0]


def test_a_registry_outage_is_told_from_a_bad_record(evaluate):
    with Registry() as registry:
        registry.available = False
        topic = decoder(registry=RegistrySettings((registry.url,)))
        evaluation = evaluate("return value.a", b'{"a":1}', id_prefix(1), topic=topic)
    assert (evaluation.matches, evaluation.unavailable, evaluation.undecodable) == ([0], [1], [])


@pytest.mark.parametrize(
    "test",
    [
        "value.pin === '1234'",
        "value === '1234'",
        "JSON.stringify(value).includes('1234')",
        "key === '1234'",
        "headers.Pin === '1234'",
        "JSON.stringify([...arguments]).includes('1234')",
    ],
)
def test_a_script_cannot_confirm_what_is_masked(evaluate, test):
    records = [
        message(each, b"1234", [("Pin", b"1234")]) for each in (b'{"pin":"1234"}', b'"1234"')
    ]
    masked = decoder(masks=[MaskRule("t", ("pin",), ("pin",), key=True)])
    assert evaluate(f"return {test}", *records).matches
    assert not evaluate(f"return {test}", *records, topic=masked).matches


@pytest.mark.parametrize(
    "script", ["return (", "}); while (true); (function () {", "} /*", "with (value) return a"]
)
def test_a_syntax_error_is_raised_and_nothing_runs(script):
    with pytest.raises(QuotingError, match="script has a syntax error"):
        tasks.check(None, Scripts(script))


def test_a_syntax_error_names_its_script_and_line():
    with pytest.raises(QuotingError, match=r"group_by has a syntax error \(near line 3\)"):
        tasks.check(None, Scripts("return 1", "\nconst a = 1;\nreturn a +* 2"))


@pytest.mark.parametrize(
    "script",
    [
        *("value.a === 1", "(value) => value.a // all?", "key.includes('a')"),
        *("const a = value.a; a === 1;;", "if (!value) return false; value.a === 1"),
        *("return\n  value.a === 1", "function f(v) { return v.a }; f(value)"),
        *("const ok = value.a === 1", "if (value.a) { true }", "if (value.a) return"),
        "const test = (value) => { return value.a }",
    ],
)
def test_a_script_that_forgets_to_return_is_refused(script):
    with pytest.raises(RequestError, match="returns nothing"):
        tasks.check(None, Scripts(script))


@pytest.mark.parametrize(
    "script",
    [
        "return f(value); function f(v) { return v.a }",
        "for (const a of [value.a]) if (a) return true",
        "try { return value.a } catch {} // done",
    ],
)
def test_a_return_need_not_come_last(evaluate, script):
    assert evaluate(script, b'{"a":1}').matches == [0]


def test_rows_are_kept_by_their_members():
    rows = [{"topic": "a", "configs": {}}, {"topic": "b", "configs": {"cleanup.policy": "compact"}}]
    script = "return configs['cleanup.policy'] === 'compact' && topic === 'b'"
    assert keep_rows(script, rows, time.monotonic() + 60).matches == [1]
    assert keep_rows(script, [], time.monotonic() + 60).evaluated == 0

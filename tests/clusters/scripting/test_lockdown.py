"""What a script returns depends on its record alone."""

import pytest

from tests.support.payloads import message

HIDING_PLACES = (
    "globalThis",
    "Object.prototype",
    "Object.prototype.toString",
    "Array.prototype",
    "Math",
    "Math.random",
    "Date",
    "JSON.parse",
    "console",
    "Object.getPrototypeOf([].values())",
    "Object.getPrototypeOf(Object.getPrototypeOf((function* () {})()))",
    "Object.getPrototypeOf(async () => {})",
    "Object.getPrototypeOf(Uint8Array.prototype)",
    "Object.getPrototypeOf(new Intl.Segmenter().segment(''))",
    "Object.getOwnPropertyDescriptor(Object.prototype, 'valueOf').get",
)


def test_nothing_that_outlives_a_record_can_be_changed(shown):
    assert shown(f"[{', '.join(HIDING_PLACES)}].findIndex((x) => !Object.isFrozen(x))") == ["-1"]


def test_each_record_gets_objects_of_its_own(evaluate):
    script = "const seen = value.n || headers.n; value.n = headers.n = 1; return seen"
    assert evaluate(script, b"{}", b"{}").matches == []


def test_the_buffer_of_a_binary_value_holds_no_other_record(shown, evaluate):
    values = b"\xff\1", b"\xfe\2\3"
    own = "[value.byteOffset, new Uint8Array(value.buffer).toHex()].join()"
    assert shown(own, *values) == ["0,ff01", "0,fe0203"]
    assert shown("value.reverse().subarray(-9).toHex()", *values) == ["01ff", "0302fe"]
    maker = "{ [Symbol.species]: function (all) { return new Uint8Array(all) } }"
    spy = f"Object.defineProperty(value, 'constructor', {{ value: {maker} }})"
    assert shown(f"{spy}.subarray(1).toHex()", *values) == ["01", "0203"]
    evaluation = evaluate("return value['buf' + 'fer']", *values)
    assert (evaluation.errors, evaluation.first_error) == (
        [0, 1],
        "TypeError: write .buffer as it is spelt",
    )


def test_a_script_may_still_name_its_own_members_freely(shown):
    script = (
        "((counts, error) => [counts.constructor = 1, error.name = 'Mine', counts])({}, Error())"
    )
    assert shown(script) == ['[1,"Mine",{"constructor":1}]']


@pytest.mark.parametrize(
    "expression",
    ["eval('1')", "Function('return 1')", "''.constructor.constructor('1')", "RegExp.$1"],
)
def test_what_is_taken_away_says_so(evaluate, expression):
    assert "is not available to scripts" in evaluate(f"return {expression}").first_error


def test_there_is_no_host_timer_or_shared_memory(shown):
    names = ["require", "process", "fetch", "setTimeout"]
    names += ["WebAssembly", "SharedArrayBuffer", "WeakRef", "Temporal"]
    assert shown(f"new Set([{', '.join(f'typeof {n}' for n in names)}, typeof this]).size") == ["1"]


def test_the_clock_stands_where_it_is_set(shown):
    years = (
        "new Date(Date.now()).getFullYear()",
        "new Date().getFullYear()",
        "new (new Date(5).constructor)().getFullYear()",
        "new Date(Date()).getFullYear()",
        "+new Intl.DateTimeFormat('en', { year: 'numeric' }).format()",
        "+new Intl.DateTimeFormat('en', { year: 'numeric' }).formatToParts()[0].value",
    )
    assert shown(f"[...new Set([{', '.join(years)}])]", now=10**12) == ["[2001]"]
    assert shown("new Date('2026-03-01T12:00Z').getUTCMonth()") == ["2"]


@pytest.mark.parametrize("draw", ["Math.random()", "globalThis['Ma' + 'th'].random()"])
def test_random_numbers_follow_from_the_address_and_are_spread_evenly(shown, draw):
    records = [message(partition=n % 2, offset=n // 2) for n in range(2000)]
    numbers = shown(draw, *records)
    assert shown(draw, *records[:999:-1]) == numbers[:999:-1]
    assert len(set(numbers)) == 2000
    assert 150 < sum(float(number) < 0.1 for number in numbers) < 250

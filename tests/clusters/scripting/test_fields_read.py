import time
from random import Random

import pytest

from clusters.codecs.masks.rules import MaskRule
from clusters.codecs.projection.base import Projected
from clusters.scripting import Scripts, columns, predicate
from clusters.scripting.fields_read import fields_read
from clusters.scripting.predicate import Predicate
from clusters.scripting.scripts import VARIABLES
from tests.support import payloads
from tests.support.payloads import NAMES, batch, damaged, decoder, message

EVERYTHING = dict.fromkeys(VARIABLES)


def leave_all(records):
    return Projected(len(records), left=list(range(len(records))))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("return value.a === 1 && value.b.c > 2", {"value": {"a": None, "b": {"c": None}}}),
        ("return value && value.a && value?.a['b-c']", {"value": {"a": {"b-c": None}}}),
        ("if (value == null) return; return value.a.b", {"value": {"a": {"b": None}}}),
        ("const { a, b: { c } } = value; return a + c", {"value": {"a": None, "b": {"c": None}}}),
        ("return value.a.some((item) => item.value)", {"value": {"a": None}}),
        ("return value.a.length + value.b[0].c", {"value": {"a": None, "b": None}}),
        ("return value === null", {"value": {}}),
        ("return headers['trace-id'] === key", {"headers": {"trace-id": None}, "key": {}}),
        ("return Math.abs(offset)", {"offset": None}),
        ("return Math.random()", {"partition": None, "offset": None}),
        ("return value[key]", {"value": None, "key": None}),
        ("return value.hasOwnProperty('a')", {"value": None}),
        ("const { a, ...rest } = value", {"value": None}),
        ("return { value }", {"value": None}),
        ("return arguments[0]", EVERYTHING),
        ("return \\u0076alue", EVERYTHING),
        ("// \u2028 return key", EVERYTHING),
    ],
)
def test_fields_read(script, expected):
    assert fields_read([script], VARIABLES) == expected


USES = (
    *("X", "X", "X", "!X", "typeof X", "X === Y", "X == Y", "X == null", "X === 'a'", "X > 0"),
    *("X && Y", "X || Y", "X ?? Y", "!(X || Y)", "(X && Y) === Y", "X ? Y : 1", "`${X}`", "X + Y"),
    *("'a' in X", "Object.keys(X)", "X.length", "X[0]", "X[Y]", "X.toString()", "(X.valueOf)()"),
    *(
        "X?.hasOwnProperty?.('b')",
        "X.valueOf``",
        "X.constructor === Object",
        "({ ...X })",
        "(1, X)",
    ),
    *("(X).b", "((value) => value.b)(X)", "(X.a = 1, Y)", "(delete X.a, Y)", "Math.random()"),
    *(
        "X /* c */ .b",
        "[X][0]",
        "(X.f = function () { return this.b }, X.f())",
        "X instanceof Array",
    ),
    "(X.__proto__ = { get z() { return this.c } }, X.z)",
    "(() => { const { a, b: { c } = {}, d = Y } = X; return [a, c, d] })()",
    "(() => { const { a: { b }, ['c']: c } = X; return [b, c] })()",
    "(() => { const { a, ...rest } = X; return rest })()",
    "(() => { const alias = X; return alias.c })()",
    "(() => { for (const name in X) return name })()",
    "(() => { if (X) return Y })()",
)


def some_expression(random):
    def path():
        steps = random.choices((".%s", "?.%s", "['%s']"), k=random.choice((0, 1, 1, 2, 2, 3)))
        start = random.choice(("value",) * 6 + ("headers", "key"))
        return start + "".join(step % random.choice(NAMES) for step in steps)

    while "?." in (first := path()):
        pass
    return random.choice(USES).replace("X", first).replace("Y", path())


def some_record(random, offset):
    value = payloads.json_text(random, objects=0.8).encode()
    odd = (None, b"", b"text", damaged(random, value))
    header_values = (b"a", b"a", b"b", b"\xff", None)
    return message(
        random.choice(odd) if random.random() < 0.1 else value,
        random.choice((b"a", b"b", b'{"a":1}', b'{"a":', b"", None, b"\xff", b"\0\0\0\0\1")),
        [(random.choice(NAMES), random.choice(header_values)) for _ in range(random.randint(0, 3))],
        offset=offset,
    )


def test_random_scripts_get_the_same_answers_as_with_everything_decoded(monkeypatch):
    random = Random(5)
    piece = 0
    for _ in range(150):
        scripts = Scripts(
            random.choice(("", f"return {some_expression(random)}")),
            f"return [{some_expression(random)}]",
        )
        mask = MaskRule("t", (random.choice(("a", "b.c", "*.d")),), ("b",), random.random() < 0.5)
        topic = decoder(masks=[mask] * (random.random() < 0.3))
        # In small batches, so that few are sent the plain way for a neighbour's fault.
        batches = [[some_record(random, 2 * n + m) for m in range(2)] for n in range(12)]

        def verdicts(scripts=scripts, topic=topic, batches=batches):
            with Predicate(scripts, topic) as evaluate:
                found = [evaluate.evaluate(batch(each), time.monotonic() + 60) for each in batches]
            return [(each.matches, each.labels, each.errors, each.first_error) for each in found]

        quick = verdicts()
        with monkeypatch.context() as plainly:
            plainly.setattr(predicate, "fields_read", lambda *_: EVERYTHING)
            plainly.setattr(columns, "projector", lambda *_: leave_all)
            assert quick == verdicts(), scripts
        piece += sum(len(labels) for _, labels, _, _ in quick)
    assert piece > 500

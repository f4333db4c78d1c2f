from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from clusters.errors import RequestError
from tools.arguments import Input, Integer, amount, parse_time


class Arguments(Input):
    text: str = ""
    numbers: list[Integer] | None = None
    size: Integer = amount(10, ceiling=100)


def test_a_list_may_arrive_as_json_text_but_text_stays_text():
    arguments = Arguments.model_validate({"numbers": "[1, 2]", "text": "[1, 2]"})

    assert (arguments.numbers, arguments.text) == ([1, 2], "[1, 2]")


@pytest.mark.parametrize(("given", "meant"), [(None, 10), (0, 10), (-1, 10), (100, 100), ("7", 7)])
def test_an_amount_falls_back_to_its_default(given, meant):
    assert Arguments.model_validate({"size": given}).size == meant


@pytest.mark.parametrize(
    ("given", "problem"),
    [({"size": 101}, "100"), ({"size": True}, "a number"), ({"numbers": [2**63]}, "64 bits")],
)
def test_a_number_out_of_bounds_is_refused(given, problem):
    with pytest.raises(ValidationError, match=problem):
        Arguments.model_validate(given)


@pytest.mark.parametrize("text", ["2026-03-01T12:00:00Z", "2026-03-01t13:00:00.000000000+01:00"])
def test_a_time_is_read_in_its_zone(text):
    assert parse_time("at", text) == datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("text", ["2026-03-01T12:00:00", "2026-03-01", "1772366400", ""])
def test_a_time_without_a_zone_is_refused(text):
    with pytest.raises(RequestError, match="at must be an RFC 3339 time"):
        parse_time("at", text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("now", 0), ("-1h", 3600), ("now-1h30m", 5400), ("now - 1.5d", 129_600), ("-1w2s", 604_802)],
)
def test_a_relative_time_counts_back_from_now(text, seconds):
    now = datetime(2026, 3, 1, 12, tzinfo=UTC)

    assert parse_time("at", text, now) == now - timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["1h", "-1", "-1M", "-1ms", "now-", "now+1h", "-99999999999w"])
def test_an_unclear_relative_time_is_refused(text):
    with pytest.raises(RequestError, match="now-1h30m"):
        parse_time("at", text)

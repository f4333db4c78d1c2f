import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.recorder import record_event
from audit.spreadsheets import FORMULA_STARTS, inert_cell
from tests.support.agent import http_client
from tests.support.page_clients import cookies_of, page_client
from tests.support.rows import unique

SEPARATORS = ",;\t"


def formulas_in(text, separator):
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return [cell for row in rows for cell in row if cell.lstrip().startswith(FORMULA_STARTS)]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t1", "\r1", " =1", "\uff1d1"])
def test_a_cell_that_could_be_a_formula_gets_an_apostrophe(text):
    assert inert_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "orders", "a=b", "1-1", "a; b=1", '{"a": -1,\n "b": [1,-2]}'])
def test_other_cells_are_unchanged(text):
    assert inert_cell(text) == text


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.text('=-a" ,;\t\r\n', max_size=8), min_size=1, max_size=3))
def test_no_separator_uncovers_a_formula(cells):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([[0, *map(inert_cell, cells)]] * 2)

    assert [formulas_in(text.getvalue(), separator) for separator in SEPARATORS] == [[]] * 3


@pytest.mark.parametrize("separator", SEPARATORS)
def test_the_audit_export_holds_no_formula_however_it_is_split(server, separator):
    user, sly = unique("user"), 'a;=1+1;"=2\n=3\t@4'
    record_event("call", "x", [("group", sly)], user=user, client=sly, details={"reason": sly})

    with http_client(cookies=cookies_of(page_client("Auditors"))) as browser:
        text = browser.get(f"{server.url}/audit/export.csv?user={user}").text

    assert text.count("=1+1") == 3
    assert formulas_in(text, separator) == []

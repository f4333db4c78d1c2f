from base64 import b64decode, b64encode

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import to_json

from clusters.call_budget import fit_messages
from clusters.codecs.rendering import RenderedMessage
from clusters.errors import RequestError
from clusters.results import Output
from tools import batch, budget
from tools.arguments import Input


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.text(min_size=1, max_size=4), max_size=5), st.integers(0, 5000))
def test_texts_are_cut_by_their_size_as_json(units, room):
    limited, texts = budget.CallBudget(room), [unit * 300 for unit in units]
    kept = [limited.cut(text) for text in texts]
    assert all(map(str.startswith, texts, kept))
    assert sum(len(to_json(text)) for text in kept if len(text) > 64) <= room
    assert kept == texts or sum(len(to_json(text)) for text in texts) > room


def test_each_part_of_a_message_that_is_cut_says_so():
    message = RenderedMessage(
        partition=0,
        offset=7,
        timestamp=None,
        key="k" * 500,
        value=b64encode(b"\xff" * 999).decode(),
        headers={"name": "h" * 500},
        encoding="base64",
        format="binary",
        value_bytes=999,
        truncated=False,
    )
    [whole, cut], [warning] = fit_messages(budget.CallBudget(2500), [message, message])
    assert whole == message
    assert (cut.key_truncated, cut.headers_truncated, cut.truncated) == (True, True, True)
    assert set(b64decode(cut.value, validate=True)) == {0xFF}
    assert "Cut 1 message " in warning


def test_a_result_that_a_batch_has_no_room_for_fails_alone():
    class Size(Input):
        size: int

    class Text(Output):
        text: str

    @batch.batch_tool(max_items=3)
    def repeat(_context: object, item: Size) -> Text:
        return Text(text="x" * item.size)

    sizes = [budget.MAX_RESULT_BYTES - 100, 200, 10]
    given = repeat.input(items=[{"size": size} for size in sizes])
    first, refused, last = repeat.run(None, given).outcomes
    assert (len(first.text), len(last.text)) == (sizes[0], 10)
    assert isinstance(refused, RequestError)
    assert "at most 32 MiB" in str(refused)

from hypothesis import given, settings
from hypothesis import strategies as st

from clusters.scan.offsets import Offsets, Span

offset_sets = st.lists(
    st.builds(Span, st.integers(0, 2), st.integers(0, 20), st.integers(0, 20)), max_size=6
).map(Offsets.of)


def members(offsets):
    return {(span.partition, at) for span in offsets for at in range(span.start, span.end)}


@settings(derandomize=True, deadline=None)
@given(offset_sets, offset_sets)
def test_they_combine_as_sets_do_and_have_one_spelling(one, other):
    for result, expected in [
        (one | other, members(one) | members(other)),
        (one & other, members(one) & members(other)),
        (one - other, members(one) - members(other)),
    ]:
        assert result == Offsets.of(Span(partition, at, at + 1) for partition, at in expected)
        assert result.size == len(expected)

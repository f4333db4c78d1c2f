import pytest

from clusters.codecs.formats import FORMATS, load
from clusters.models import TopicFormat


@pytest.mark.parametrize("row", FORMATS.values(), ids=FORMATS)
def test_a_row_names_code_that_exists_and_fits_the_model(row):
    assert all(callable(load(path)) for path in (row.codec, row.registered, row.projection) if path)
    if row.codec and not row.schema:
        assert load(row.codec)().format == row.name
    assert not row.codec or len(row.name) <= TopicFormat._meta.get_field("format").max_length

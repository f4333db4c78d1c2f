import json

import pytest
from django.test import override_settings

from endpoints import tool_list


@pytest.fixture
def kept(tmp_path):
    with override_settings(DATA_DIR=tmp_path):
        tool_list._cached_tools.cache_clear()
        yield tmp_path / "tools.json"
    tool_list._cached_tools.cache_clear()


@pytest.mark.parametrize("content", ['{"other source": {"gone": {}}}', '{"cut off'])
def test_a_listing_kept_by_other_source_or_damaged_is_made_anew(kept, content):
    kept.write_text(content)

    assert "server_config" in tool_list.offered_tools(
        read_only=True, switched_off=["server_config"]
    )
    (rewritten,) = json.loads(kept.read_text()).values()
    assert rewritten["list_topics"]["listing"] == tool_list.listing("list_topics")

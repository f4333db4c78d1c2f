"""What agents read about the tools."""

import json
from pathlib import Path

import pytest

from endpoints.catalogue import all_tools
from endpoints.tool_list import context_bytes, listing
from tests.support.generated import SNAPSHOTS, generated_files

# The names that clients of github.com/denizgursoy/kafka-mcp v0.2.0 rely on.
GO_SERVER_FIELDS = json.loads((Path(__file__).parent / "go-server-fields.json").read_text())

PORTABLE_KEYWORDS = {
    *("type", "description", "properties", "additionalProperties", "required", "items", "enum"),
    *("default", "format", "minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"),
}


def schemas_in(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), schema.get("items")):
        if inner is not None:
            yield from schemas_in(inner)
    if isinstance(values := schema.get("additionalProperties"), dict):
        yield from schemas_in(values)


@pytest.mark.parametrize("name", all_tools())
def test_an_input_schema_is_portable(name):
    for schema in schemas_in(listing(name)["inputSchema"]):
        assert schema.keys() <= PORTABLE_KEYWORDS
        assert isinstance(schema["type"], str)
        assert ("items" in schema) == (schema["type"] == "array")


def test_all_tools_together_fit_their_share_of_an_agents_context():
    assert sum(map(context_bytes, all_tools())) <= 36_000


@pytest.mark.parametrize(("name", "theirs"), GO_SERVER_FIELDS.items())
def test_a_client_of_the_go_server_finds_every_name_it_knows(name, theirs):
    tool = listing(name)
    arguments, result = tool["inputSchema"], tool["outputSchema"]
    assert all_tools()[name].writes == theirs["writes"] != tool["annotations"]["readOnlyHint"]
    assert arguments["properties"].keys() >= set(theirs["input"])
    assert set(arguments.get("required", ())) == set(theirs["input_required"])
    if theirs["batch_max"]:
        items = arguments["properties"]["items"]
        assert items["maxItems"] == theirs["batch_max"]
        assert items["items"]["properties"].keys() >= set(theirs["item"])
        assert set(items["items"].get("required", ())) == set(theirs["item_required"])
        entry = referred(result, result["properties"]["results"]["items"])
        result = referred(result, entry["properties"]["result"]["anyOf"][0])
    assert result["properties"].keys() >= set(theirs["result"])


def referred(root, schema):
    return root["$defs"][schema["$ref"].rpartition("/")[2]]


def test_snapshots_and_the_tool_reference_are_up_to_date():
    files = generated_files()

    stale = [
        path.name for path, text in files.items() if not path.exists() or path.read_text() != text
    ]

    assert not stale, "run: make generated"
    assert set(SNAPSHOTS.iterdir()) <= files.keys()

"""In a guide, code style is kept for the tools' own words, so that all of it can be checked."""

import json
import re

import pytest

from endpoints.catalogue import all_tools
from endpoints.mcp.guides import INSTRUCTIONS
from tools.guides.skill import OVERVIEW, guides
from tools.schemas import input_schema, output_schema

each_guide = pytest.mark.parametrize("name", guides())


def code_spans(name):
    """Each span's first word, and the arguments if it is a call."""
    return [span.partition(" ")[::2] for span in re.findall("`([^`]+)`", guides()[name].source)]


def words_in(schema):
    """Its property names, and the values that it lists or describes, at any depth."""
    if isinstance(schema, list):
        return {word for entry in schema for word in words_in(entry)}
    if not isinstance(schema, dict):
        return set()
    described = re.findall(r"\w+", str(schema.get("description", "")))
    own = {*schema.get("properties", ()), *schema.get("enum", ()), *described}
    return own | words_in(list(schema.values()))


def vocabulary(tool):
    return words_in([input_schema(tool.input), output_schema(tool.output)])


@each_guide
def test_every_example_is_a_valid_call(name):
    calls = [(tool, arguments) for tool, arguments in code_spans(name) if arguments]
    assert calls
    for tool, arguments in calls:
        all_tools()[tool].input.model_validate(json.loads(arguments))


@each_guide
def test_every_other_name_belongs_to_a_tool_that_the_guide_uses(name):
    words = {word for word, _ in code_spans(name)}
    used = [tool for tool in all_tools().values() if tool.name in words or name == OVERVIEW]
    assert words - all_tools().keys() - set().union(*map(vocabulary, used)) == set()


def test_the_instructions_name_only_real_tools():
    assert set(re.findall(r"\w+_\w+", INSTRUCTIONS)) <= all_tools().keys()


def test_a_guide_says_which_of_its_tools_this_endpoint_lacks(agent, connect):
    restricted = connect(read_only=True, off=["copy_message"])

    assert "tools_not_offered" not in agent.call("get_guide", name="skip-poison-message")
    lacking = restricted.call("get_guide", name="skip-poison-message")["tools_not_offered"]
    assert lacking == ["commit_offset", "copy_message"]

import re

import pytest
import yaml
from mcp import MCPError

from tests.support.agent import CallFailed
from tools.guides.skill import FOLDER, OVERVIEW, RULES_HEADING, guides

TASKS = {
    "authorization-error",
    "check-lag",
    "cluster-health",
    "compare-clusters",
    "create-topic",
    "delete-topic",
    "find-message",
    "produce-message",
    "purge-messages",
    "replay-messages",
    "scale-partitions",
    "skip-poison-message",
    "tune-topic-config",
}


@pytest.fixture(scope="module", params=["auto", "legacy"])
def reader(request, connect):
    """An agent on each generation of the protocol."""
    return connect(mode=request.param)


def test_the_folder_is_a_skill_whose_links_reach_every_guide():
    front_matter = yaml.safe_load(guides()[OVERVIEW].source.split("---")[1])
    assert front_matter["name"] == FOLDER.name
    assert 0 < len(front_matter["description"]) <= 1024

    targets = {
        name: {
            (FOLDER / guide.path).parent / link for link in re.findall(r"]\((.+?)\)", guide.source)
        }
        for name, guide in guides().items()
    }
    assert {file.stem for file in targets[OVERVIEW]} == TASKS
    assert all(file.is_file() for files in targets.values() for file in files)


def test_tool_prompts_and_resources_serve_the_same_guides(reader):
    client, ask = reader.client, reader.portal.call
    prompts, resources = ask(client.list_prompts).prompts, ask(client.list_resources).resources
    assert {prompt.name for prompt in prompts} == {r.name for r in resources} == {OVERVIEW, *TASKS}
    assert ask(client.list_resource_templates).resource_templates == []

    for resource in resources:
        [file] = ask(client.read_resource, resource.uri).contents
        [message] = ask(client.get_prompt, resource.name).messages
        text = reader.call("get_guide", name=resource.name)["text"]

        assert file.text == (FOLDER / resource.uri.partition(f"{FOLDER.name}/")[2]).read_text()
        assert message.content.text == text
        assert text.startswith(f"# {resource.title}\n\n{resource.description}\n")
        assert text.count(RULES_HEADING) == 1


def test_a_prompt_ends_with_the_users_situation(reader):
    prompt = reader.portal.call(reader.client.get_prompt, "check-lag", {"situation": "{billing}"})
    assert prompt.messages[-1].content.text == "{billing}"


def test_the_instructions_say_where_to_start(reader):
    assert "get_guide" in reader.client.instructions
    assert reader.call("get_guide")["name"] == OVERVIEW


def test_an_unknown_guide_is_refused_with_the_choices(reader):
    with pytest.raises(CallFailed, match="check-lag"):
        reader.call("get_guide", name="../SKILL")
    with pytest.raises(MCPError, match="check-lag"):
        reader.portal.call(reader.client.get_prompt, "lag")
    with pytest.raises(MCPError, match=r"check-lag\.md"):
        reader.portal.call(reader.client.read_resource, f"skill://{FOLDER.name}/../skill.py")

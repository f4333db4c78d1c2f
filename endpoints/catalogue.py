"""Every tool that an endpoint can offer."""

from functools import cache

from tools.catalogue import tools_by_family
from tools.declaration import Tool
from tools.writes import WriteTool

ALWAYS_ON = "server_config"


@cache
def families() -> dict[str, list[Tool]]:
    # It reads approvals, which are made from this catalogue.
    from endpoints.approvals.get_approval import get_approval

    return {**tools_by_family(), "approvals": [get_approval]}


@cache
def all_tools() -> dict[str, Tool]:
    tools = (tool for family in families().values() for tool in family)
    return {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}


def writes_own_cluster(tool: Tool) -> bool:
    return isinstance(tool, WriteTool) and tool.destination is None

"""Every tool that an endpoint can offer."""

from functools import cache

from tools.catalogue import tools_by_family
from tools.declaration import Tool
from tools.writes import WriteTool

ALWAYS_ON = "server_config"


@cache
def all_tools() -> dict[str, Tool]:
    tools = (tool for family in tools_by_family().values() for tool in family)
    return {tool.name: tool for tool in sorted(tools, key=lambda tool: tool.name)}


def writes_own_cluster(tool: Tool) -> bool:
    return isinstance(tool, WriteTool) and tool.destination is None

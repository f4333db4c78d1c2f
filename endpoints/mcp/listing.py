"""How a tool appears in `tools/list`."""

import json
from functools import cache

from mcp import types

from endpoints.catalogue import all_tools
from tools.schemas import input_schema, output_schema
from tools.writes import WriteTool


@cache
def listed(name: str) -> types.Tool:
    tool = all_tools()[name]
    hints = (
        types.ToolAnnotations(
            read_only_hint=False, destructive_hint=tool.destructive, idempotent_hint=tool.idempotent
        )
        if isinstance(tool, WriteTool)
        else types.ToolAnnotations(
            read_only_hint=True, destructive_hint=False, idempotent_hint=True
        )
    )
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=input_schema(tool.input),
        output_schema=output_schema(tool.output),
        annotations=hints,
    )


def context_bytes(name: str) -> int:
    """The size of what a model is sent about a tool: name, description and input schema."""
    shown = listed(name).model_dump(include={"name", "description", "input_schema"}, by_alias=True)
    return len(json.dumps(shown, separators=(",", ":"), ensure_ascii=False).encode())

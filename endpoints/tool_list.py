"""Which tools an endpoint offers, and how each is listed.

stdio should list its tools within twice the time of importing the MCP SDK. Importing every tool
takes that from 1.6 to 2.3 times, so the list is cached on disk until the source changes.
"""

import hashlib
import json
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypedDict

import pydantic
from django.conf import settings

import clusters
import endpoints
import tools
from endpoints.catalogue import ALWAYS_ON, all_tools, writes_own_cluster
from tools.declaration import Tool
from tools.schemas import input_schema, output_schema
from tools.writes import WriteTool


class CachedTool(TypedDict):
    listing: dict[str, Any]
    writes_own_cluster: bool


def offered_tools(*, read_only: bool, switched_off: Collection[str]) -> frozenset[str]:
    """The one filter behind both listing and calling."""
    return frozenset(
        name
        for name, tool in _cached_tools().items()
        if (name not in switched_off or name == ALWAYS_ON)
        and not (read_only and tool["writes_own_cluster"])
    )


def listing(name: str) -> dict[str, Any]:
    """The tool's entry in `tools/list`."""
    return _cached_tools()[name]["listing"]


def context_bytes(name: str) -> int:
    """The size of what a model is sent about a tool: name, description and input schema."""
    shown = {key: listing(name)[key] for key in ("name", "description", "inputSchema")}
    return len(json.dumps(shown, separators=(",", ":"), ensure_ascii=False).encode())


@cache
def _cached_tools() -> dict[str, CachedTool]:
    cache_file, fingerprint = settings.DATA_DIR / "tools.json", _source_fingerprint()
    with suppress(OSError, ValueError, KeyError):
        by_fingerprint: dict[str, dict[str, CachedTool]] = json.loads(cache_file.read_bytes())
        return by_fingerprint[fingerprint]
    described = {name: _describe(tool) for name, tool in all_tools().items()}
    with suppress(OSError):
        draft = cache_file.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps({fingerprint: described}))
        draft.replace(cache_file)
    return described


def _describe(tool: Tool) -> CachedTool:
    write = tool if isinstance(tool, WriteTool) else None
    entry = {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": input_schema(tool.input),
        "outputSchema": output_schema(tool.output),
        "annotations": {
            "readOnlyHint": write is None,
            "destructiveHint": write is not None and write.destructive,
            "idempotentHint": write is None or write.idempotent,
        },
    }
    return CachedTool(listing=entry, writes_own_cluster=writes_own_cluster(tool))


def _source_fingerprint() -> str:
    digest = hashlib.sha256(pydantic.VERSION.encode())
    for package in (endpoints, tools, clusters):
        for path in sorted(Path(package.__path__[0]).rglob("*")):
            if path.suffix in (".py", ".md"):
                digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()

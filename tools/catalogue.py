"""Finds the tools: `tools.<family>.TOOLS` names modules that each declare their namesake."""

from functools import cache
from importlib import import_module

from tools.declaration import Tool

FAMILIES = (
    "cluster",
    "topics",
    "messages",
    "scans",
    "groups",
    "lag",
    "simulator",
    "guides",
    "approvals",
)


@cache
def tools_by_family() -> dict[str, list[Tool]]:
    return {
        family: [
            getattr(import_module(f"tools.{family}.{name}"), name)
            for name in import_module(f"tools.{family}").TOOLS
        ]
        for family in FAMILIES
    }

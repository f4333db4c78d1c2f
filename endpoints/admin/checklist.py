"""An endpoint's tool switches as one checklist, with what the resulting tools cost an agent."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.template.loader import render_to_string

from endpoints.catalogue import ALWAYS_ON, all_tools, writes_own_cluster
from endpoints.models import Endpoint
from endpoints.tool_list import context_bytes, offered_tools
from tools.catalogue import tools_by_family

# The usual rule of thumb; the true figure depends on the model.
BYTES_PER_TOKEN = 4


def save_switches(endpoint: Endpoint, on: Collection[str]) -> None:
    """Only a tool that is off needs a row."""
    off = all_tools().keys() - {*on, ALWAYS_ON}
    endpoint.switches.exclude(tool__in=off, enabled=False).delete()
    for tool in sorted(off):
        endpoint.switches.get_or_create(tool=tool, enabled=False)


def checklist(off: Collection[str], *, read_only: bool, field_name: str = "") -> str:
    """Without a field name it can be read but not changed."""
    offered = offered_tools(read_only=read_only, switched_off=off)
    rows = {
        family: [
            {
                "tool": tool,
                "on": tool.name not in off or tool.name == ALWAYS_ON,
                "fixed": tool.name == ALWAYS_ON or not field_name,
                "needs_writing": writes_own_cluster(tool),
                "offered": tool.name in offered,
                "tokens": _tokens(tool.name),
            }
            for tool in tools
        ]
        for family, tools in tools_by_family().items()
    }
    context = {
        "families": rows,
        "field_name": field_name,
        "offered": len(offered),
        "total": len(all_tools()),
        "tokens": sum(map(_tokens, offered)),
    }
    return render_to_string("admin/endpoints/endpoint/checklist.html", context)


def _tokens(name: str) -> int:
    return round(context_bytes(name) / BYTES_PER_TOKEN / 10) * 10


class Checklist(forms.CheckboxSelectMultiple):
    on_read_only_endpoint = True

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        off = all_tools().keys() - set(value or ())
        return checklist(off, read_only=self.on_read_only_endpoint, field_name=name)

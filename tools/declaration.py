"""A tool is declared once, by decorating its handler.

The function's name and docstring are the tool's name and description, and its annotations are
the input and output schemas.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, get_args, get_type_hints

from clusters.results import Output
from tools.arguments import Input
from tools.context import ToolContext

In = TypeVar("In", bound=Input)
Out = TypeVar("Out", bound=Output)


class NoArguments(Input):
    pass


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    input: type[Input]
    output: type[Output]

    writes: ClassVar[bool] = False

    @property
    def item(self) -> type[Input]:
        """The model of one of its `items`, or of its arguments if it takes no batch."""
        items = self.input.model_fields.get("items")
        return get_args(items.annotation)[0] if items else self.input


@dataclass(frozen=True, kw_only=True)
class ReadTool(Tool):
    """Changes nothing in Kafka or the registry."""

    run: Callable[[ToolContext, Any], Output]


def read_tool(handler: Callable[[ToolContext, In], Out]) -> ReadTool:
    arguments, result = signature(handler)
    return ReadTool(
        name=handler.__name__,
        description=description(handler),
        input=arguments,
        output=result,
        run=handler,
    )


def signature(handler: Callable[..., Any]) -> tuple[Any, Any]:
    """The types of the parameter after the context, and of the result."""
    _context, arguments, *_, result = get_type_hints(handler).values()
    return arguments, result


def description(handler: Callable[..., Any]) -> str:
    paragraphs = (inspect.getdoc(handler) or "").split("\n\n")
    return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

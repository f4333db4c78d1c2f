import re

from pydantic import Field

from clusters.errors import RequestError
from clusters.results import Output
from clusters.wording import quoted
from tools.arguments import Input
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.guides.skill import OVERVIEW, guides


class Arguments(Input):
    name: str = Field(OVERVIEW, description=" | ".join(guides()))


class Result(Output):
    name: str
    text: str
    tools_not_offered: list[str] = []
    """Tools that the guide uses and this endpoint does not offer."""


@read_tool
def get_guide(context: ToolContext, arguments: Arguments) -> Result:
    """Read a short step-by-step guide to a Kafka task. Do so before any write. The overview maps
    symptoms to guides.
    """
    guide = guides().get(arguments.name or OVERVIEW)
    if guide is None:
        raise RequestError(
            f"There is no guide {quoted(arguments.name)}. Choose from: {', '.join(guides())}."
        )
    missing = context.tools_not_offered() & set(re.findall(r"`(\w+)", guide.source))
    return Result(name=guide.name, text=guide.text, tools_not_offered=sorted(missing))

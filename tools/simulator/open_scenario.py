import re

from django.conf import settings

from clusters.errors import RequestError
from clusters.results import CamelOutput
from clusters.wording import quoted
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.simulator.links import playground_url
from tools.simulator.schemas import CamelInput


class ScenarioRequest(CamelInput):
    scenario_id: str
    """track.module.scenario, such as 00.1.3."""


class ScenarioUrl(CamelOutput):
    url: str
    scenario_id: str
    note: str = ""


@read_tool
def open_scenario(context: ToolContext, arguments: ScenarioRequest) -> ScenarioUrl:
    """Make a link to one of the Kafka playground's own walkthroughs."""
    scenario = arguments.scenario_id
    if not re.fullmatch(r"[0-9]{2}\.[0-9]+\.[0-9]+", scenario):
        raise RequestError(
            "scenarioId must be a two-digit track, a module and a scenario, such as 00.1.3, "
            f"not {quoted(scenario)}."
        )
    return ScenarioUrl(
        url=playground_url(settings.PLAYGROUND_URL, scenario),
        scenario_id=scenario,
        note="The walkthrough opens paused. Whether the playground has this id was not checked.",
    )

from django.conf import settings
from pydantic import Field

from clusters.errors import RequestError
from clusters.wording import about, listed
from tools.context import ToolContext
from tools.declaration import read_tool
from tools.simulator.grammar.action_kinds import KINDS
from tools.simulator.grammar.action_log import MAX_ACTIONS
from tools.simulator.grammar.payload_parts import Action
from tools.simulator.grammar.value_types import IntegerValue, one_of
from tools.simulator.links import free_play_link
from tools.simulator.schemas import ActionInput, CamelInput, LinkOutput, link_fields
from tools.simulator.shape import ClusterShape, size_of
from tools.simulator.topologies import SINGLE_DC, TOPOLOGIES


class PlaygroundRequest(CamelInput):
    cluster: str = Field("", description=" | ".join(TOPOLOGIES))
    shape: ClusterShape | None = None
    actions: list[ActionInput] = []


class PlaygroundUrl(LinkOutput):
    cluster: str = ""


@read_tool
def build_playground_url(context: ToolContext, arguments: PlaygroundRequest) -> PlaygroundUrl:
    """Make a link that animates a scenario in the Kafka playground, a simulator, to show a
    person what happened. Touches no cluster.

    Brokers are broker-1..broker-N; producer p1, group c1 and topic orders already exist. `at` is
    in ms: leave about 1000 between actions.
    """
    with about("cluster"):
        topology = one_of(TOPOLOGIES, arguments.cluster or SINGLE_DC.name)
    size, notes = size_of(topology, arguments.shape) if arguments.shape else ("", [])
    actions = _checked(arguments.actions)
    cluster = "" if topology is SINGLE_DC else topology.name
    link = free_play_link(settings.PLAYGROUND_URL, actions, cluster=cluster, size=size)
    return PlaygroundUrl(
        cluster=cluster, size=size, **link_fields(link, notes + _lost_keys(actions))
    )


def _checked(given: list[ActionInput]) -> list[Action]:
    if len(given) > MAX_ACTIONS:
        raise RequestError(f"actions has {len(given)} items; a link holds at most {MAX_ACTIONS}.")
    kinds = {kind.name: kind for kind in KINDS}
    actions = [action.model_dump(by_alias=True, exclude_none=True) for action in given]
    for index, action in enumerate(actions):
        with about(f"actions[{index}].kind"):
            kind = one_of(kinds, action["kind"])
        with about(f"actions[{index}] ({kind.name}):"):
            with about("at"):
                IntegerValue(least=0).write(action["at"])
            kind.write(action)
    return actions


def _lost_keys(actions: list[Action]) -> list[str]:
    lost = [
        f"actions[{index}]"
        for index, action in enumerate(actions)
        if action["kind"] == "produce"
        and action.get("key") == ""
        and ("value" in action or action.get("tombstone"))
    ]
    note = f"An empty key beside a value or tombstone becomes no key: {listed(lost)}."
    return [note] if lost else []

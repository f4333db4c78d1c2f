from collections.abc import Collection
from dataclasses import dataclass

from tools.simulator.drawing.actions import actions_for
from tools.simulator.drawing.layout import PlaygroundLayout, fit_layout
from tools.simulator.drawing.producers import shown_producers
from tools.simulator.drawing.snapshot import ClusterState
from tools.simulator.grammar.payload_parts import Action

DEFAULT_RECORDS = 8


@dataclass(frozen=True)
class DrawOptions:
    # The topics that the caller named.
    requested: Collection[str] = ()
    max_records: int = DEFAULT_RECORDS
    clamp: bool = False
    producers: bool = False


def draw(snapshot: ClusterState, options: DrawOptions) -> tuple[PlaygroundLayout, list[Action]]:
    """The same snapshot always gives the same drawing."""
    layout = fit_layout(snapshot, options.requested, clamp=options.clamp)
    producers = shown_producers(layout) if options.producers else {}
    return layout, actions_for(layout, options.max_records, producers)

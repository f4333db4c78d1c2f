from collections.abc import Collection
from dataclasses import dataclass

from tools.simulator.drawing.producers import pinned_producers
from tools.simulator.drawing.scene import Scene, fit
from tools.simulator.drawing.script import write_script
from tools.simulator.drawing.snapshot import Snapshot
from tools.simulator.grammar.parts import Action

DEFAULT_RECORDS = 8


@dataclass(frozen=True)
class Options:
    # The topics that the caller named.
    requested: Collection[str] = ()
    max_records: int = DEFAULT_RECORDS
    clamp: bool = False
    producers: bool = False


def draw(snapshot: Snapshot, options: Options) -> tuple[Scene, list[Action]]:
    """The same snapshot always gives the same drawing."""
    scene = fit(snapshot, options.requested, clamp=options.clamp)
    producers = pinned_producers(scene) if options.producers else {}
    return scene, write_script(scene, options.max_records, producers)

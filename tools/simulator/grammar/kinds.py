"""Each kind of action, described once. Checking, writing and reading all follow from this."""

import re
from dataclasses import dataclass

from clusters.errors import RequestError
from tools.simulator.grammar.domains import DOTTED_NAME, Choice, Names, Whole
from tools.simulator.grammar.parts import (
    KEY,
    Action,
    ConfigChange,
    Field,
    Part,
    RecordContent,
    TopicOrAll,
)
from tools.simulator.grammar.settings import GroupSettings


@dataclass(frozen=True)
class Kind:
    """An optional part is left out at the end of a payload, and empty before another part."""

    name: str
    code: str
    parts: tuple[Part, ...]
    # The last part takes the rest of the payload, colons included.
    open_ended: bool = False

    @property
    def fields(self) -> list[str]:
        return [field for part in self.parts for field in re.split("[,|]", part.name)]

    @property
    def signature(self) -> str:
        """As an agent is told to write it, such as `add_broker(brokerId,rack?)`."""
        parts = (part for part in self.parts if part is not GROUP_SETTINGS)
        return f"{self.name}({','.join(part.name + '?' * part.optional for part in parts)})"

    def write(self, action: Action) -> str:
        texts = [part.write(action) for part in self.parts]
        while texts[-1] is None:
            texts.pop()
        return ":".join(text or "" for text in texts)

    def read(self, payload: str) -> Action:
        texts = payload.split(":", len(self.parts) - 1 if self.open_ended else len(self.parts))
        if not sum(not part.optional for part in self.parts) <= len(texts) <= len(self.parts):
            raise RequestError(f"the payload must be {self._layout()}")
        action: Action = {}
        for position, (part, text) in enumerate(zip(self.parts, texts, strict=False), 1):
            if text or not part.optional or position == len(texts):
                action |= part.read(text)
        return action

    def _layout(self) -> str:
        names = (f"[:{part.name}]" if part.optional else f":{part.name}" for part in self.parts)
        return "".join(names).removeprefix(":")


BROKER, PRODUCER, GROUP, TOPIC = map(Field, ("brokerId", "producerId", "groupId", "topic"))
COUNT = Whole(least=0, reads_lower=True)
PARTITION = Field("partition", COUNT)
RESET = Choice({"e": "earliest", "l": "latest", "n": "none"})
# Only the playground starts a group with settings; we keep them in a log that we read.
GROUP_SETTINGS = Field("settings", GroupSettings(), optional=True)

KINDS = (
    Kind("kill_broker", "K", (BROKER, Field("graceful", Choice({"g": True}), optional=True))),
    Kind("restart_broker", "R", (BROKER,), open_ended=True),
    Kind("add_broker", "AB", (BROKER, Field("rack", optional=True))),
    Kind("remove_broker", "RB", (BROKER,), open_ended=True),
    Kind("add_producer", "AP", (PRODUCER, Field("topic", optional=True))),
    Kind("remove_producer", "RP", (PRODUCER,), open_ended=True),
    Kind(
        "produce",
        "P",
        (PRODUCER, TOPIC, Field("key", KEY, optional=True), RecordContent()),
        open_ended=True,
    ),
    Kind(
        "add_group",
        "AG",
        (
            GROUP,
            Field("topics", Names("~", DOTTED_NAME, skips_empty=True)),
            Field("autoOffsetReset", RESET, optional=True),
            GROUP_SETTINGS,
        ),
        open_ended=True,
    ),
    Kind("remove_group", "RG", (GROUP,), open_ended=True),
    Kind("add_consumer", "AC", (GROUP, Field("memberId"))),
    Kind("add_share_group", "ASG", (GROUP, TOPIC, Field("members", Names("."), optional=True))),
    Kind("config_change", "C", (ConfigChange(),), open_ended=True),
    Kind("reassign_partition", "RA", (TOPIC, PARTITION, Field("replicas", Names(".")))),
    Kind("change_replication_factor", "CRF", (TOPIC, Field("targetReplicationFactor", COUNT))),
    Kind("set_replica_speed", "SR", (BROKER, Field("slow", Choice({"1": True, "0": False})))),
    Kind("tier_offload", "TO", (TOPIC, PARTITION, Field("toOffset", Whole(least=0)))),
)
# Likewise kept in a log that we read, but never asked for.
READ_ONLY_KINDS = (Kind("elect_preferred_leaders", "EL", (TopicOrAll(),), open_ended=True),)

BY_NAME = {kind.name: kind for kind in KINDS + READ_ONLY_KINDS}
BY_CODE = {kind.code: kind for kind in BY_NAME.values()}

# Codes of the playground whose payloads we do not know. It has more than these.
UNCHECKED_CODES = frozenset(
    "KC BT RSV SSC KSR RSR SFO RPR SRE DB ET OS BP BU IO KCW RCW RCN".split()  # noqa: SIM905
)

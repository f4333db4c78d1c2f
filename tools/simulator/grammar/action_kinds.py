"""Each kind of action, described once. Checking, writing and reading all follow from this."""

import re
from dataclasses import dataclass

from clusters.errors import RequestError
from tools.simulator.grammar.payload_parts import (
    KEY,
    Action,
    ConfigChangePart,
    FieldPart,
    PayloadPart,
    RecordContent,
    TopicOrAll,
)
from tools.simulator.grammar.settings import GroupSettings
from tools.simulator.grammar.value_types import DOTTED_NAME, ChoiceValue, IntegerValue, NameList


@dataclass(frozen=True)
class ActionKind:
    """An optional part is left out at the end of a payload, and empty before another part."""

    name: str
    code: str
    parts: tuple[PayloadPart, ...]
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


BROKER, PRODUCER, GROUP, TOPIC = map(FieldPart, ("brokerId", "producerId", "groupId", "topic"))
COUNT = IntegerValue(least=0, reads_lower=True)
PARTITION = FieldPart("partition", COUNT)
RESET = ChoiceValue({"e": "earliest", "l": "latest", "n": "none"})
# Only the playground starts a group with settings; we keep them in a log that we read.
GROUP_SETTINGS = FieldPart("settings", GroupSettings(), optional=True)

KINDS = (
    ActionKind(
        "kill_broker", "K", (BROKER, FieldPart("graceful", ChoiceValue({"g": True}), optional=True))
    ),
    ActionKind("restart_broker", "R", (BROKER,), open_ended=True),
    ActionKind("add_broker", "AB", (BROKER, FieldPart("rack", optional=True))),
    ActionKind("remove_broker", "RB", (BROKER,), open_ended=True),
    ActionKind("add_producer", "AP", (PRODUCER, FieldPart("topic", optional=True))),
    ActionKind("remove_producer", "RP", (PRODUCER,), open_ended=True),
    ActionKind(
        "produce",
        "P",
        (PRODUCER, TOPIC, FieldPart("key", KEY, optional=True), RecordContent()),
        open_ended=True,
    ),
    ActionKind(
        "add_group",
        "AG",
        (
            GROUP,
            FieldPart("topics", NameList("~", DOTTED_NAME, skips_empty=True)),
            FieldPart("autoOffsetReset", RESET, optional=True),
            GROUP_SETTINGS,
        ),
        open_ended=True,
    ),
    ActionKind("remove_group", "RG", (GROUP,), open_ended=True),
    ActionKind("add_consumer", "AC", (GROUP, FieldPart("memberId"))),
    ActionKind(
        "add_share_group", "ASG", (GROUP, TOPIC, FieldPart("members", NameList("."), optional=True))
    ),
    ActionKind("config_change", "C", (ConfigChangePart(),), open_ended=True),
    ActionKind(
        "reassign_partition", "RA", (TOPIC, PARTITION, FieldPart("replicas", NameList(".")))
    ),
    ActionKind(
        "change_replication_factor", "CRF", (TOPIC, FieldPart("targetReplicationFactor", COUNT))
    ),
    ActionKind(
        "set_replica_speed", "SR", (BROKER, FieldPart("slow", ChoiceValue({"1": True, "0": False})))
    ),
    ActionKind(
        "tier_offload", "TO", (TOPIC, PARTITION, FieldPart("toOffset", IntegerValue(least=0)))
    ),
)
# Likewise kept in a log that we read, but never asked for.
READ_ONLY_KINDS = (ActionKind("elect_preferred_leaders", "EL", (TopicOrAll(),), open_ended=True),)

BY_NAME = {kind.name: kind for kind in KINDS + READ_ONLY_KINDS}
BY_CODE = {kind.code: kind for kind in BY_NAME.values()}

# Codes of the playground whose payloads we do not know. It has more than these.
UNCHECKED_CODES = frozenset(
    "KC BT RSV SSC KSR RSR SFO RPR SRE DB ET OS BP BU IO KCW RCW RCN".split()  # noqa: SIM905
)

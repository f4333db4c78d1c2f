"""What the simulator tools take and return, in the playground's camelCase."""

from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from clusters.results import CamelOutput
from tools.arguments import Input, Integer
from tools.simulator.grammar.action_kinds import KINDS
from tools.simulator.grammar.payload_parts import Action
from tools.simulator.links import PlaygroundLink


class CamelInput(Input):
    model_config = ConfigDict(alias_generator=to_camel)


# One flat object for all kinds, since clients cannot be relied on to understand unions.
class ActionInput(CamelInput):
    kind: str = Field(description=" ".join(kind.signature for kind in KINDS))
    at: Integer
    broker_id: str | None = None
    graceful: bool | None = None
    rack: str | None = None
    slow: bool | None = None
    producer_id: str | None = None
    topic: str | None = None
    key: str | None = None
    value: str | None = None
    tombstone: bool | None = None
    group_id: str | None = None
    topics: list[str] | None = None
    auto_offset_reset: str | None = None
    """earliest | latest | none. Unset, a new group sees only later records."""
    member_id: str | None = None
    members: list[str] | None = None
    path: str | None = None
    """Such as producers.p1.config.acks or topics.orders.retentionMs. An error lists them all."""
    clear: bool | None = None
    partition: Integer | None = None
    replicas: list[str] | None = None
    target_replication_factor: Integer | None = None
    to_offset: Integer | None = None


class LinkOutput(CamelOutput):
    url: str
    size: str = ""
    action_count: int
    plain_length: int
    compressed: bool
    decoded_actions: list[Action] = []
    notes: list[str] = []


def link_fields(link: PlaygroundLink, notes: list[str]) -> dict[str, Any]:
    compression = "The actions are compressed in the link; validate_actions reads them back."
    return {
        "url": link.url,
        "action_count": len(link.actions),
        "plain_length": link.plain_length,
        "compressed": link.compressed,
        "decoded_actions": link.actions,
        "notes": [*notes, compression] if link.compressed else notes,
    }

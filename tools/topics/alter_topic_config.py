from dataclasses import dataclass
from typing import Any, Literal

from clusters.kafka import topic_changes
from clusters.kafka.configs import UNLISTED, Config, Configs, topic_config
from clusters.kafka.topic_changes import read_back
from tools.context import ToolContext
from tools.errors import ToolError
from tools.shapes import Input, Output
from tools.topics.checks import NOT_YET_VISIBLE, check_configs
from tools.topics.retention import Requested, assess_retention
from tools.topics.survey import begin, configs_of, find_topic
from tools.writes import Preview, WriteResult, write_tool


class ConfigEdit(Input):
    topic: str
    set: dict[str, str] = {}
    delete: list[str] = []
    """Overrides to drop, so that the broker's value applies."""


class Change(Output):
    key: str
    action: Literal["set", "delete"]
    current: str
    current_source: str
    requested: str | None = None
    resulting: str | None = None
    resulting_source: str = ""
    sensitive: bool = False


class UndoItem(Output):
    topic: str
    set: dict[str, str] = {}
    delete: list[str] = []


class Undo(Output):
    items: list[UndoItem]
    confirm: bool


class AlteredConfig(WriteResult):
    topic: str
    changes: list[Change]
    messages_past_retention: int = 0
    applied: bool
    undo: Undo | None = None
    warnings: list[str]

    def audit_facts(self) -> dict[str, Any]:
        return {
            change.key: {"before": change.current, "after": change.resulting}
            for change in self.changes
        }


@dataclass(frozen=True, kw_only=True)
class Plan(Preview[AlteredConfig]):
    before: Configs
    requested: Requested


def preview(context: ToolContext, item: ConfigEdit) -> Plan:
    connection = context.here.connection
    requested = _requested(item)
    topic = find_topic(context, item.topic)
    listed = configs_of(context, topic)
    # Kafka accepts the deletion of any key, which would pass a misspelling off as done.
    if unknown := sorted(set(item.delete) - listed.keys()):
        raise ToolError(f"Unknown topic config in delete: {', '.join(unknown)}.")
    topic_changes.alter_config(connection, topic.name, requested, validate_only=True)

    before = dict.fromkeys(requested, UNLISTED) | listed
    edits = {key: value for key, value in requested.items() if _differs(before[key], value)}
    retention = assess_retention(connection, topic, before, edits)
    warnings = retention.warnings
    if edits and topic.internal:
        warnings.append("This is one of Kafka's internal topics: every client may depend on it.")
    if hidden := [key for key in edits if before[key].sensitive and before[key].overridden]:
        warnings.append(f"undo cannot restore what Kafka keeps secret: {', '.join(hidden)}.")
    changes = [_change(key, value, before[key]) for key, value in requested.items()]
    described = "; ".join(_in_words(change) for change in changes if change.key in edits)
    return Plan(
        result=AlteredConfig(
            topic=topic.name,
            changes=changes,
            messages_past_retention=retention.expiring,
            applied=False,
            undo=_undo(topic.name, {key: before[key] for key in edits if key not in hidden}),
            warnings=warnings,
        ),
        summary=" ".join([f"On topic {topic.name}, {described or 'change nothing'}.", *warnings]),
        changes=bool(edits),
        stakes={"messages past retention since before today": retention.long_expired},
        before=before,
        requested=requested,
    )


@write_tool(
    max_items=100,
    begin=begin,
    preview=preview,
    identity=lambda context, item: (item.topic,),
    destructive=True,
    idempotent=True,
)
def alter_topic_config(context: ToolContext, item: ConfigEdit, plan: Plan) -> AlteredConfig:
    """Set or drop a topic's config overrides; other keys keep their values. Shorter retention or
    another cleanup.policy deletes messages for good, so show the user the preview's warnings.
    `undo` holds the call that restores the settings, but not deleted messages.
    """
    connection = context.here.connection
    topic_changes.alter_config(connection, item.topic, plan.requested)

    def shows_change(configs: Configs) -> bool:
        # Kafka tidies values (" 1" becomes "1"), so any difference counts.
        return any(configs.get(key, UNLISTED) != plan.before[key] for key in plan.requested)

    after = read_back(lambda: topic_config(connection, item.topic), shows_change)
    if after is None:
        return plan.result.model_copy(update={"applied": True, "note": NOT_YET_VISIBLE})
    changes = [_resulting(change, after.get(change.key)) for change in plan.result.changes]
    return plan.result.model_copy(update={"applied": True, "changes": changes})


def _requested(item: ConfigEdit) -> Requested:
    if not item.set and not item.delete:
        raise ToolError("Nothing to change: give set, delete or both.")
    if both := sorted(item.set.keys() & item.delete):
        raise ToolError(f"A key cannot be in both set and delete: {', '.join(both)}.")
    requested = {key: item.set.get(key) for key in sorted({*item.set, *item.delete})}
    check_configs(requested)
    return requested


def _differs(current: Config, value: str | None) -> bool:
    if value is None:
        return current.overridden
    # Kafka drops the spaces around a value, and around each element of a list.
    tidied = ",".join(element.strip() for element in value.split(","))
    return not current.overridden or current.sensitive or current.value not in (value, tidied)


def _change(key: str, value: str | None, current: Config) -> Change:
    return Change(
        key=key,
        action="delete" if value is None else "set",
        current=current.value,
        current_source=current.source,
        requested=None if current.sensitive else value,
        sensitive=current.sensitive,
    )


def _resulting(change: Change, config: Config | None) -> Change:
    if config is None:
        return change
    return change.model_copy(update={"resulting": config.value, "resulting_source": config.source})


def _in_words(change: Change) -> str:
    if change.sensitive:
        return f"{change.action} the secret {change.key}"
    target = "the broker's value" if change.action == "delete" else repr(change.requested)
    return f"change {change.key} from {change.current!r} to {target}"


def _undo(topic: str, before: Configs) -> Undo | None:
    item = UndoItem(
        topic=topic,
        set={key: config.value for key, config in before.items() if config.overridden},
        delete=[key for key, config in before.items() if not config.overridden],
    )
    return Undo(items=[item], confirm=True) if before else None

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from clusters.errors import RequestError
from clusters.kafka.configs import UNLISTED, Config, Configs
from clusters.kafka.topic_changes import read_back
from clusters.kafka.topics import Topic
from clusters.results import Output
from clusters.wording import quoted
from tools.arguments import Input, TopicName
from tools.context import ToolContext
from tools.state_warnings import STATE_TOPICS
from tools.topics.batch_reads import configs_of, find_topic, start_batch
from tools.topics.checks import NOT_YET_VISIBLE, check_configs, state_warnings_of, trimmed
from tools.topics.config_losses import BY_AGE, IN_REMOTE_STORAGE, ConfigLoss, count_losses
from tools.topics.config_risks import config_warnings, replica_warnings
from tools.topics.readers import HIDDEN_READERS, group_loss_counts, hidden_loss_counts
from tools.topics.retention import (
    ConfigEdits,
    exact_duration,
    lowered_age_limit,
    retention_warnings,
)
from tools.writes import Preview, WriteResult, topic_identity, write_tool

# They decide what a change to other keys does.
_DECIDING_KEYS = ("cleanup.policy", "remote.storage.enable")


class ConfigRequest(Input):
    topic: TopicName
    set: dict[str, str] = {}
    delete: list[str] = []
    """Overrides to drop, so that the broker's value applies."""
    acknowledge_data_loss: bool = False


class Change(Output):
    key: str
    action: Literal["set", "delete"]
    current: str
    current_source: str
    requested: str | None = None
    # For a delete, the broker's value, if it can be read.
    inherited: str | None = None
    resulting: str | None = None
    resulting_source: str = ""
    sensitive: bool = False

    def audit_facts(self) -> dict[str, Any]:
        if self.sensitive:
            return {"secret": self.action}
        # Kafka has accepted the request, even where it could not be read back.
        known = (v for v in (self.resulting, self.requested, self.inherited) if v is not None)
        return {"before": self.current, "after": next(known, "(the broker's value)")}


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
        return {change.key: change.audit_facts() for change in self.changes}


@dataclass(frozen=True, kw_only=True)
class ConfigPlan(Preview[AlteredConfig]):
    before: Configs
    requested: ConfigEdits


def preview(context: ToolContext, item: ConfigRequest) -> ConfigPlan:
    topics = context.here.cluster.topics
    requested = _requested(item)
    topic = find_topic(context, item.topic)
    listed = configs_of(context, topic)
    # Kafka accepts the deletion of any key, so a misspelt key would look deleted.
    if unknown := sorted(set(item.delete) - listed.keys()):
        raise RequestError(f"Unknown topic config in delete: {', '.join(unknown)}.")
    topics.alter_config(topic.name, requested, validate_only=True)

    before = dict.fromkeys(requested, UNLISTED) | listed
    after = {
        key: topics.inherited_value(key, before[key]) if value is None else trimmed(value)
        for key, value in requested.items()
    }
    edits = {key: after[key] for key, value in requested.items() if _differs(before[key], value)}
    current = {key: config.value for key, config in before.items()}
    losses = count_losses(context, topic, current, edits)
    state = state_warnings_of(context, topic) if edits else []
    unseen = hidden_loss_counts(context, topic.name) if losses else {}
    warnings = [*(loss.warning for loss in losses.values()), *_risks(topic, current, edits), *state]
    warnings += [HIDDEN_READERS] if unseen else []
    if hidden := [key for key in edits if before[key].sensitive and before[key].overridden]:
        warnings.append(f"undo cannot restore what Kafka keeps secret: {', '.join(hidden)}.")
    changes = [_change(key, value, before[key], after[key]) for key, value in requested.items()]
    described = "; ".join(_text(change) for change in changes if change.key in edits)
    summary = f"On topic {topic.name}, {described or 'change nothing'}."
    if (limit := lowered_age_limit(current, edits)) is not None:
        summary += f" From then on a message expires at the age of {exact_duration(limit)}."
    # Remote storage that is turned on again starts empty, so there is no state to go back to.
    restorable = [] if IN_REMOTE_STORAGE in losses else [key for key in edits if key not in hidden]
    at_once = any(loss.now != 0 for loss in losses.values())
    return ConfigPlan(
        result=AlteredConfig(
            topic=topic.name,
            changes=changes,
            messages_past_retention=(losses[BY_AGE].now or 0) if BY_AGE in losses else 0,
            applied=False,
            undo=_undo(topic.name, {key: before[key] for key in restorable}),
            warnings=warnings,
        ),
        summary=" ".join([summary, *warnings]),
        changes=bool(edits),
        blocker="This change deletes stored messages, so it needs acknowledge_data_loss=true."
        if at_once and not item.acknowledge_data_loss
        else "",
        loss_counts=_loss_counts(losses) | {STATE_TOPICS: len(state)} | unseen,
        upcoming_losses={cause: loss.soon for cause, loss in losses.items()}
        | group_loss_counts(group for loss in losses.values() for group in loss.groups_soon),
        conditions=topic_identity(topic) | _conditions(before, changes),
        # The preview announced the upcoming deletions, which may fall due while approval waits.
        pins={"told of a loss": 1} if losses else {},
        before=before,
        requested=requested,
    )


@write_tool(
    max_items=100,
    begin=start_batch,
    preview=preview,
    pin=lambda item, _: item.model_copy(update={"acknowledge_data_loss": True}),
    identity=lambda context, item: (item.topic,),
    destructive=True,
    idempotent=True,
)
def alter_topic_config(
    context: ToolContext, item: ConfigRequest, plan: ConfigPlan
) -> AlteredConfig:
    """Set or drop a topic's config overrides; other keys keep their values. Show the user the
    preview's warnings. A change that deletes stored messages needs acknowledge_data_loss.
    `undo` holds the call that restores the settings, but not deleted messages.
    """
    topics = context.here.cluster.topics
    topics.alter_config(item.topic, plan.requested)

    def shows_change(configs: Configs) -> bool:
        # Kafka trims values (" 1" becomes "1"), so any difference counts.
        return any(configs.get(key, UNLISTED) != plan.before[key] for key in plan.requested)

    after = read_back(lambda: topics.config(item.topic), shows_change)
    if after is None:
        return plan.result.model_copy(update={"applied": True, "note": NOT_YET_VISIBLE})
    changes = [_resulting(change, after.get(change.key)) for change in plan.result.changes]
    return plan.result.model_copy(update={"applied": True, "changes": changes})


def _requested(item: ConfigRequest) -> ConfigEdits:
    if not item.set and not item.delete:
        raise RequestError("Nothing to change: give set, delete or both.")
    if both := sorted(item.set.keys() & item.delete):
        raise RequestError(f"A key cannot be in both set and delete: {', '.join(both)}.")
    requested = {key: item.set.get(key) for key in sorted({*item.set, *item.delete})}
    check_configs(requested)
    return requested


def _differs(current: Config, value: str | None) -> bool:
    if value is None:
        return current.overridden
    return (
        not current.overridden or current.sensitive or current.value not in (value, trimmed(value))
    )


def _risks(topic: Topic, current: Mapping[str, str], edits: ConfigEdits) -> list[str]:
    in_sync = min(len(partition.isr) for partition in topic.partitions)
    return [
        *retention_warnings(current, edits),
        *config_warnings(current, edits),
        *replica_warnings(edits.get("min.insync.replicas"), topic.replication_factor, in_sync),
    ]


def _loss_counts(losses: Mapping[str, ConfigLoss]) -> dict[str, int]:
    amounts = {
        f"uncounted {cause}" if loss.now is None else cause: 1 if loss.now is None else loss.now
        for cause, loss in losses.items()
    }
    return amounts | group_loss_counts(group for loss in losses.values() for group in loss.groups)


def _conditions(before: Configs, changes: list[Change]) -> dict[str, str]:
    keys = (*_DECIDING_KEYS, *(change.key for change in changes))
    return {key: before.get(key, UNLISTED).value for key in keys} | {
        f"the broker's {change.key}": change.inherited or "unknown"
        for change in changes
        if change.action == "delete"
    }


def _change(key: str, value: str | None, current: Config, after: str | None) -> Change:
    return Change(
        key=key,
        action="delete" if value is None else "set",
        current=current.value,
        current_source=current.source,
        requested=None if current.sensitive else value,
        inherited=after if value is None else None,
        sensitive=current.sensitive,
    )


def _resulting(change: Change, config: Config | None) -> Change:
    if config is None:
        return change
    return change.model_copy(update={"resulting": config.value, "resulting_source": config.source})


def _text(change: Change) -> str:
    if change.sensitive:
        return f"{change.action} the secret {change.key}"
    if change.requested is not None:
        target = _value_text(change.key, change.requested)
    else:
        target = f"the broker's value, {_value_text(change.key, change.inherited)}"
    return f"change {change.key} from {_value_text(change.key, change.current)} to {target}"


def _value_text(key: str, value: str | None) -> str:
    if value is None:
        return "which is unknown"
    # Kafka's "never" is the largest long, which is no use as a number of days.
    is_time = key.endswith(".ms") and value.isdecimal() and len(value) < 16 and int(value) >= 1000
    return f"{quoted(value)} ({exact_duration(int(value))})" if is_time else quoted(value)


def _undo(topic: str, before: Configs) -> Undo | None:
    item = UndoItem(
        topic=topic,
        set={key: config.value for key, config in before.items() if config.overridden},
        delete=[key for key, config in before.items() if not config.overridden],
    )
    return Undo(items=[item], confirm=True) if before else None

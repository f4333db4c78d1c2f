from typing import Any

from clusters.errors import RequestError
from clusters.kafka.state_topics import StateKind, state_by_name
from clusters.kafka.topic_changes import MAX_PARTITIONS, TopicSettings, read_back
from clusters.kafka.topics import LEGAL_NAME, NAMING_RULE
from tools.arguments import Input, Integer, TopicName, require
from tools.context import ToolContext
from tools.topics.checks import NOT_YET_VISIBLE, check_configs, trimmed
from tools.topics.config_risks import KAFKA_DEFAULTS, config_warnings, replica_warnings
from tools.topics.retention import exact_duration, lowered_age_limit, retention_warnings
from tools.writes import Preview, WriteResult, write_tool

_BROKER_COUNTS = {
    "partitions": "num.partitions",
    "replication_factor": "default.replication.factor",
}


class NewTopic(Input):
    topic: TopicName
    partitions: Integer = 0
    replication_factor: Integer = 0
    configs: dict[str, str] = {}


class CreatedTopic(WriteResult):
    topic: str
    partitions: int | None = None
    replication_factor: int | None = None
    configs: dict[str, str] = {}
    created: bool
    would_create: bool

    def audit_facts(self) -> dict[str, Any]:
        facts = {"partitions", "replication_factor", "configs"}
        return self.model_dump(include=facts, exclude_none=True)


def preview(context: ToolContext, item: NewTopic) -> Preview[CreatedTopic]:
    cluster = context.here.cluster
    if not LEGAL_NAME.fullmatch(require("topic", item.topic)):
        raise RequestError(f"Invalid topic name: {NAMING_RULE}, and neither '.' nor '..'.")
    if state_by_name(item.topic) is StateKind.KAFKA:
        raise RequestError(
            f"Topic {item.topic!r} is internal: Kafka makes it, with its own settings."
        )
    check_configs(item.configs)
    partitions = _count("partitions", item.partitions, MAX_PARTITIONS)
    replicas = _count("replication_factor", item.replication_factor, 2**15 - 1)
    if replicas:
        # Some brokers let this pass validation.
        brokers = context.once("brokers", cluster.brokers.describe).brokers
        if replicas > len(brokers):
            raise RequestError(
                f"replication_factor {replicas} is more than the number of live brokers on "
                f"cluster {cluster.name!r}, which is {len(brokers)}."
            )
    result = CreatedTopic(
        topic=item.topic,
        partitions=partitions,
        replication_factor=replicas,
        configs=item.configs,
        created=False,
        would_create=True,
    )
    requested = TopicSettings(partitions, replicas, item.configs)
    layout = cluster.topics.create(item.topic, requested, validate_only=True)
    risks = _risks(item, layout)
    result.warnings = _warnings(item, result, layout) + risks
    counts = {
        "partitions": str(layout.partitions or "broker default"),
        "replication factor": str(layout.replication_factor or "broker default"),
    }
    settings = [f"{name}: {count}" for name, count in counts.items()]
    settings += [f"{key}={value}" for key, value in sorted(item.configs.items())]
    return Preview(
        result=result,
        summary=" ".join([f"Create topic {item.topic} ({', '.join(settings)}).", *risks]),
        conditions=counts,
    )


@write_tool(
    max_items=100,
    preview=preview,
    identity=lambda context, item: (item.topic,),
    destructive=False,
    idempotent=True,
)
def create_topic(context: ToolContext, item: NewTopic, plan: Preview[CreatedTopic]) -> CreatedTopic:
    """Create topics. Omitted counts take the broker's defaults; partitions can never be reduced
    later. An existing topic is an error and is left alone: see add_partitions and
    alter_topic_config. The preview is checked by the broker.
    """
    topics = context.here.cluster.topics
    requested = TopicSettings(plan.result.partitions, plan.result.replication_factor, item.configs)
    layout = topics.create(item.topic, requested)
    topic = read_back(lambda: topics.describe(item.topic), lambda _: True)
    return plan.result.model_copy(
        update={
            "created": True,
            "would_create": False,
            "partitions": len(topic.partitions) if topic else layout.partitions,
            "replication_factor": (topic or layout).replication_factor,
            "note": "" if topic else NOT_YET_VISIBLE,
        }
    )


def _count(argument: str, given: int, ceiling: int) -> int | None:
    if not -1 <= given <= ceiling:
        raise RequestError(
            f"{argument} must be from 1 to {ceiling}; omit it for the broker's default."
        )
    return given if given > 0 else None


def _warnings(item: NewTopic, asked: CreatedTopic, layout: TopicSettings) -> list[str]:
    warnings = ["A topic's partition count can grow later, but never shrink."]
    for argument, setting in _BROKER_COUNTS.items():
        if not getattr(asked, argument):
            chosen = f", which is {count}" if (count := getattr(layout, argument)) else ""
            warnings.append(f"{argument} takes the broker's default ({setting}){chosen}.")
    if item.configs:
        warnings.append(f"Set on the topic, not inherited: {', '.join(sorted(item.configs))}.")
    return warnings


def _risks(item: NewTopic, layout: TopicSettings) -> list[str]:
    """What it inherits from the broker counts as much as what is given."""
    values = layout.configs | {key: trimmed(value) for key, value in item.configs.items()}
    edits = {key: value for key, value in values.items() if value != KAFKA_DEFAULTS.get(key)}
    risks = retention_warnings(KAFKA_DEFAULTS, edits)
    if (limit := lowered_age_limit(KAFKA_DEFAULTS, edits)) is not None:
        risks.append(f"A message is deleted for good from the age of {exact_duration(limit)}.")
    risks += config_warnings(KAFKA_DEFAULTS, edits)
    if replicas := layout.replication_factor:
        risks += replica_warnings(values.get("min.insync.replicas"), replicas, replicas)
    if state := state_by_name(item.topic):
        risks.append(
            f"This is a name for a topic that holds {state.holds}. That system needs settings "
            "of its own, such as compaction, and normally makes the topic itself."
        )
    return risks

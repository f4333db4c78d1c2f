"""Which system keeps its state in a topic, told from the topic's name or from a record of it."""

import re
from enum import Enum


class StateKind(Enum):
    """What a topic holds, and what follows from losing it."""

    KAFKA = "Kafka's own state", "the brokers cannot rebuild it"
    CONNECT_CONFIGS = (
        "Kafka Connect's connector configurations",
        "workers lose their connectors when they next start",
    )
    CONNECT_OFFSETS = (
        "Kafka Connect's source offsets",
        "source connectors start over, so they repeat or skip data",
    )
    CONNECT_STATUS = (
        "Kafka Connect's connector and task statuses",
        "workers report wrong states until each task restarts",
    )
    SCHEMAS = (
        "a schema registry's schemas",
        "records that name those schemas can no longer be decoded",
    )
    STREAMS_CHANGELOG = (
        "the changelog of a Kafka Streams state store",
        "the application cannot restore the store",
    )
    STREAMS_REPARTITION = (
        "records on their way between the steps of a Kafka Streams application",
        "the application's results leave them out",
    )
    MIRROR_MAKER = (
        "MirrorMaker's checkpoints, offset syncs or heartbeats",
        "consumers cannot fail over to the right offsets",
    )
    SCHEMA_HISTORY = (
        "a Debezium connector's schema history",
        "the connector cannot restart without a new snapshot",
    )
    KSQL_COMMANDS = "ksqlDB's statements", "servers lose their streams, tables and queries"
    PLATFORM = "the state of a tool that runs the cluster", "that tool may stop working"

    def __init__(self, holds: str, if_lost: str) -> None:
        self.holds = holds
        self.if_lost = if_lost


def _connect(role: str) -> str:
    """The names in Connect's samples, and those of Strimzi, Debezium, MSK and MirrorMaker."""
    return (
        rf"(.*[._-])?connect([._-].*)?[._-]{role}|__amazon_msk_connect_{role}_.*"
        rf"|mm2-{role}\..+\.internal|mirrormaker2-cluster-{role}"
    )


# The first that matches counts.
_NAMES = {
    StateKind.KAFKA: r"__(consumer_offsets|transaction_state|share_group_state"
    r"|remote_log_metadata)",
    StateKind.CONNECT_CONFIGS: _connect("configs?"),
    StateKind.CONNECT_OFFSETS: _connect("offsets?"),
    StateKind.CONNECT_STATUS: _connect("status(es)?"),
    StateKind.SCHEMAS: r"_schemas([._-].*)?|kafkasql-(journal|snapshots)",
    StateKind.STREAMS_CHANGELOG: r".+-.+-changelog",
    StateKind.STREAMS_REPARTITION: r".+-.+-(repartition"
    r"|subscription-(registration|response).*-topic)",
    StateKind.MIRROR_MAKER: r"mm2-offset-syncs\..+\.internal|.+\.checkpoints\.internal"
    r"|(.+\.)?heartbeats",
    StateKind.SCHEMA_HISTORY: r"(.*[._-])?(schema[._-]?history|dbhistory)([._-].*)?"
    r"|schema-changes\..+",
    StateKind.KSQL_COMMANDS: r"_confluent-ksql-.*_command_topic",
    StateKind.PLATFORM: r"(_confluent|__?redpanda|__strimzi|__amazon_msk"
    r"|__(Kafka)?CruiseControl).*",
}
# The start of a key, and the start of its value. A key that alone could be anyone's, such as
# "task-7-1", needs the value too.
_RECORDS = {
    StateKind.CONNECT_CONFIGS: (
        rb"connector-.|task-.+-\d+\Z|commit-.|target-state-.|session-key\Z|tasks-fencing-."
        rb"|restart-connector-.",
        rb'\{\s*("schema"\s*:.*?"payload"\s*:\s*\{\s*)?"(properties"\s*:\s*\{|tasks"\s*:\s*\d'
        rb'|task-count"|state(\.v2)?"\s*:\s*"(STARTED|PAUSED|STOPPED)"|include-tasks"|only-failed"'
        rb'|key"\s*:\s*"[^"]*"\s*,\s*"algorithm"|algorithm"|creation-timestamp")',
    ),
    StateKind.CONNECT_STATUS: (
        rb"status-(connector-.|task-.+-\d+\Z|topic-.+:connector-.)",
        rb"\{|\Z",
    ),
    StateKind.CONNECT_OFFSETS: (
        rb'(\{"schema":null,"payload":)?\["[^"]+",\{.*\}\]\}?\Z',
        rb"\{|\Z",
    ),
    StateKind.SCHEMAS: (rb'\{.*"keytype"\s*:\s*"[A-Z_]+"', rb""),
    StateKind.SCHEMA_HISTORY: (
        rb"\Z",
        rb'\{\s*"source"\s*:\s*\{[^{}]*\}\s*,\s*"position"\s*:\s*\{',
    ),
}
_NAME_PATTERNS = [(state, re.compile(name)) for state, name in _NAMES.items()]
_RECORD_PATTERNS = [
    (state, re.compile(key, re.DOTALL), re.compile(value, re.DOTALL))
    for state, (key, value) in _RECORDS.items()
]
# No such key is longer, and a value shows its shape by then.
_LOOKED_AT = 4096


def state_by_name(topic: str) -> StateKind | None:
    """From the names that these systems fix or suggest. An operator may choose another."""
    return next((state for state, name in _NAME_PATTERNS if name.fullmatch(topic)), None)


def state_by_record(key: bytes | None, value: bytes | None) -> StateKind | None:
    """From one record as it is stored, whatever its topic is called."""
    key, value = (key or b"")[:_LOOKED_AT], (value or b"")[:_LOOKED_AT]
    for state, key_shape, value_shape in _RECORD_PATTERNS:
        if key_shape.match(key) and value_shape.match(value):
            return state
    return None

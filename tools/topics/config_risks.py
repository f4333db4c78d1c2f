"""Settings, other than retention's, by which a topic comes to refuse or lose messages. No I/O."""

from collections.abc import Callable, Mapping
from operator import gt, lt

from tools.topics.retention import ConfigEdits, compacts, edited

_NO_LIMIT = str(2**63 - 1)
# Kafka's own values, with which a new topic's are compared.
KAFKA_DEFAULTS = {
    "cleanup.policy": "delete",
    "compression.type": "producer",
    "delete.retention.ms": "86400000",
    "errors.deadletterqueue.group.enable": "false",
    "max.decompressed.message.bytes": "2147483639",
    "max.message.bytes": "1048588",
    "message.downconversion.enable": "true",
    "message.timestamp.after.max.ms": "3600000",
    "message.timestamp.before.max.ms": _NO_LIMIT,
    "message.timestamp.difference.max.ms": _NO_LIMIT,
    "message.timestamp.type": "CreateTime",
    "retention.bytes": "-1",
    "retention.ms": "604800000",
}

# Whether going from one value to another carries the risk, given as (new, old).
RiskTest = Callable[[str, str], bool]


def _number(compare: Callable[[float, float], bool]) -> RiskTest:
    def test(new: str, old: str) -> bool:
        try:
            return compare(float(new), float(old))
        except ValueError:
            return False

    return test


def _becomes(value: str) -> RiskTest:
    return lambda new, old: new.lower() == value.lower() != old.lower()


_lower, _higher = _number(lt), _number(gt)
_REFUSES_TIMES = "Kafka refuses a message stamped more than that {} the broker's time"
_LATER_FLUSH = "a power cut loses more of what the brokers have not yet written to disk"
_NEEDS_SCHEMA = "Kafka refuses a message that names no registered schema"
_SOONER = "compaction removes each key's older values sooner"

_RISKS: list[tuple[str, RiskTest, str]] = [
    ("max.message.bytes", _lower, "Kafka refuses any larger batch, so producers may fail"),
    (
        "max.decompressed.message.bytes",
        _lower,
        "Kafka refuses any larger message, and one already stored stops compaction and "
        "lookups by time",
    ),
    ("message.timestamp.after.max.ms", _lower, _REFUSES_TIMES.format("after")),
    ("message.timestamp.before.max.ms", _lower, _REFUSES_TIMES.format("before")),
    ("message.timestamp.difference.max.ms", _lower, _REFUSES_TIMES.format("from")),
    (
        "message.timestamp.type",
        _becomes("LogAppendTime"),
        "the broker's time replaces each new message's own timestamp, which is lost",
    ),
    (
        "message.timestamp.type",
        _becomes("CreateTime"),
        "retention goes by the producer's timestamps, so messages stamped long ago expire at once",
    ),
    ("message.downconversion.enable", _becomes("false"), "Kafka refuses very old consumers"),
    (
        "compression.type",
        lambda new, old: new not in (old, "producer"),
        "the broker recompresses batches, and refuses one that then exceeds max.message.bytes",
    ),
    (
        "min.insync.replicas",
        _lower,
        "fewer replicas need hold an acknowledged message, so a lost broker is likelier to lose it",
    ),
    (
        "unclean.leader.election.enable",
        _becomes("true"),
        "a replica that is behind may become leader, which loses acknowledged messages for good",
    ),
    ("flush.messages", _higher, _LATER_FLUSH),
    ("flush.ms", _higher, _LATER_FLUSH),
    (
        "remote.log.delete.on.disable",
        _becomes("true"),
        "turning remote.storage.enable off deletes all that is in remote storage",
    ),
    (
        "remote.log.copy.disable",
        _becomes("true"),
        "nothing more goes to remote storage, so the brokers' disks must hold all of retention",
    ),
    (
        "errors.deadletterqueue.group.enable",
        _becomes("false"),
        "share groups can no longer put their undeliverable messages here",
    ),
    ("confluent.key.schema.validation", _becomes("true"), _NEEDS_SCHEMA),
    ("confluent.value.schema.validation", _becomes("true"), _NEEDS_SCHEMA),
]
_COMPACTION_RISKS: list[tuple[str, RiskTest, str]] = [
    (
        "delete.retention.ms",
        _lower,
        "tombstones go sooner, so a reader that is further behind never learns of a deletion",
    ),
    ("max.compaction.lag.ms", _lower, _SOONER),
    ("min.cleanable.dirty.ratio", _lower, _SOONER),
    ("min.compaction.lag.ms", _lower, _SOONER),
    ("segment.bytes", _lower, _SOONER),
    ("segment.index.bytes", _lower, _SOONER),
    ("segment.ms", _lower, _SOONER),
]


def config_warnings(current: Mapping[str, str], edits: ConfigEdits) -> list[str]:
    after = edited(current, edits)
    warnings = []
    for key, test, risk in _RISKS + (_COMPACTION_RISKS if compacts(after) else []):
        if key not in edits:
            continue
        if (value := edits[key]) is None:
            warnings.append(f"{key} takes the broker's value, which is unknown. At worst, {risk}.")
        elif test(value, current.get(key, "")):
            warnings.append(f"{key} becomes {value}: {risk}.")
    segment, batch = after.get("segment.bytes", ""), after.get("max.message.bytes", "")
    if edits.keys() & {"segment.bytes", "max.message.bytes"} and _lower(segment, batch):
        warnings.append(
            f"segment.bytes ({segment}) is below max.message.bytes ({batch}): Kafka refuses a "
            "batch that is larger than a segment."
        )
    return warnings


def replica_warnings(minimum: str | None, replicas: int, in_sync: int) -> list[str]:
    """Of a new `min.insync.replicas`, where the worst partition has `in_sync` replicas in sync."""
    needed = int(minimum or 1)
    if needed > replicas:
        risk = (
            f"is above the replication factor, {replicas}. Older brokers then refuse every "
            "acks=all write; newer ones require all replicas"
        )
    elif needed > in_sync:
        risk = f"is above the {in_sync} that a partition has in sync: it refuses acks=all writes"
    elif needed == replicas > 1:
        risk = "equals the replication factor: while any replica is down, acks=all writes fail"
    else:
        return []
    return [f"min.insync.replicas {needed} {risk}."]

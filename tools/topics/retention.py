"""Which messages a change of configuration would let Kafka delete."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import known
from clusters.kafka.configs import UNLISTED, Configs
from clusters.kafka.offsets import EPOCH, offset_ranges, offsets_at
from clusters.kafka.topics import Topic
from tools.wording import counted

# The new value of each key; None drops its override.
Requested = Mapping[str, str | None]

_RETENTION_KEYS = ("cleanup.policy", "retention.bytes", "retention.ms")


@dataclass(frozen=True)
class Assessment:
    warnings: list[str]
    expiring: int = 0
    # As of midnight. On a live topic `expiring` grows by the second, and would void any approval.
    long_expired: int = 0


def assess_retention(
    connection: Connection, topic: Topic, before: Configs, edits: Requested
) -> Assessment:
    current = {key: config.value for key, config in before.items()}
    warnings = retention_warnings(current, edits)
    limit = tightened_age_limit(current, edits)
    if limit is None:
        return Assessment(warnings)
    now = datetime.now(UTC)
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        expiring, long_expired = (
            _count_older(connection, topic, limit, moment) for moment in (now, midnight)
        )
    except ClusterError as error:
        unknown = f"An unknown number of messages are older than {limit} ms and will be deleted."
        return Assessment([f"{unknown} {error}", *warnings])
    if expiring:
        warnings.insert(
            0,
            f"Within minutes Kafka may delete up to {counted(expiring, 'message')} older than "
            f"retention.ms ({limit}). undo will not bring messages back.",
        )
    return Assessment(warnings, expiring, long_expired)


def cleanup_policies(configs: Configs) -> set[str]:
    return policies(configs.get("cleanup.policy", UNLISTED).value)


def tightened_age_limit(current: Mapping[str, str], edits: Requested) -> int | None:
    """The new `retention.ms`, if messages are to expire sooner than they do now."""
    # What follows a dropped override is unknown, so Kafka's own default policy is assumed.
    after = {key: value for key, value in {**current, **edits}.items() if value is not None}
    old, new = _age_limit(current), _age_limit(after)
    return new if new is not None and (old is None or new < old) else None


def retention_warnings(current: Mapping[str, str], edits: Requested) -> list[str]:
    warnings = [
        f"{key} goes from {current[key]} to the broker's value, which shows only afterwards. "
        "If that keeps less, messages are deleted for good."
        for key in _RETENTION_KEYS
        if key in edits and edits[key] is None
    ]
    if (size := edits.get("retention.bytes")) is not None:
        warnings.append(
            "retention.bytes becomes unlimited: size alone will not keep the disk from filling."
            if size.strip().startswith("-")
            else f"retention.bytes {size} applies to each partition: beyond it, the oldest "
            "messages are deleted for good, however recent they are."
        )
    old, new = current.get("cleanup.policy", ""), edits.get("cleanup.policy")
    if new is not None and policies(new) != policies(old):
        warnings.append(
            f"cleanup.policy goes from {old!r} to {new!r}. compact keeps only each key's latest "
            "value and refuses messages without a key; delete drops whatever is past retention."
        )
    return warnings


def policies(cleanup_policy: str) -> set[str]:
    return {policy.strip() for policy in cleanup_policy.split(",")} - {""}


def _age_limit(values: Mapping[str, str]) -> int | None:
    if "delete" not in policies(values.get("cleanup.policy", "delete")):
        return None
    milliseconds = int(values.get("retention.ms") or -1)
    return milliseconds if milliseconds >= 0 else None


def _count_older(connection: Connection, topic: Topic, milliseconds: int, now: datetime) -> int:
    if milliseconds > (now - EPOCH) / timedelta(milliseconds=1):
        return 0
    first_kept = offsets_at(connection, topic.addresses, now - timedelta(milliseconds=milliseconds))
    total = 0
    for address, found in offset_ranges(connection, topic.addresses).items():
        held, first = known(found), known(first_kept[address])
        total += max(0, (first.offset if first else held.end) - held.start)
    return total

"""What a topic's retention and cleanup settings mean. No I/O."""

from collections.abc import Mapping

from clusters.kafka.configs import UNLISTED, Configs
from clusters.wording import counted

# The new value of each key. In a request, None drops its override. In `edits`, the broker's value
# stands for a dropped override, and None is one that could not be read.
ConfigEdits = Mapping[str, str | None]

RETENTION_KEYS = ("cleanup.policy", "retention.bytes", "retention.ms")
_UNITS = {"day": 86_400_000, "hour": 3_600_000, "minute": 60_000, "second": 1000, "millisecond": 1}


def exact_duration(milliseconds: int) -> str:
    """In the largest unit that divides it."""
    unit = next(unit for unit, size in _UNITS.items() if milliseconds % size == 0)
    return counted(milliseconds // _UNITS[unit], unit)


def cleanup_policies(configs: Configs) -> set[str]:
    return policies(configs.get("cleanup.policy", UNLISTED).value)


def policies(cleanup_policy: str) -> set[str]:
    return {policy.strip() for policy in cleanup_policy.split(",")} - {""}


def edited(current: Mapping[str, str], edits: ConfigEdits) -> dict[str, str]:
    """The values afterwards, without those that are unknown."""
    return {key: value for key, value in {**current, **edits}.items() if value is not None}


def is_on(values: Mapping[str, str], key: str) -> bool:
    return values.get(key, "").lower() == "true"


def compacts(values: Mapping[str, str]) -> bool:
    return "compact" in policies(values.get("cleanup.policy", ""))


def lowered_age_limit(current: Mapping[str, str], edits: ConfigEdits) -> int | None:
    """The new `retention.ms`, if messages are to expire sooner than they do now."""
    return _lowered("retention.ms", current, edits)


def lowered_size_limit(current: Mapping[str, str], edits: ConfigEdits) -> int | None:
    """The new `retention.bytes`, if a partition is to keep less than it does now."""
    return _lowered("retention.bytes", current, edits)


def retention_warnings(current: Mapping[str, str], edits: ConfigEdits) -> list[str]:
    warnings = [
        f"{key} goes from {current[key]} to the broker's value, which this server cannot read. "
        "If that keeps less, messages are deleted for good."
        for key in RETENTION_KEYS
        if key in edits and edits[key] is None
    ]
    after = edited(current, edits)
    if (size := edits.get("retention.bytes")) is not None:
        if int(size) < 0:
            warnings.append(
                "retention.bytes becomes unlimited: size alone will not keep the disk from filling."
            )
        elif _deletes(after):
            warnings.append(
                f"retention.bytes {size} applies to each partition: beyond it, the oldest "
                "messages are deleted for good, however recent they are."
            )
    old, new = current.get("cleanup.policy", ""), edits.get("cleanup.policy")
    if new is not None and policies(new) != policies(old):
        warnings.append(
            f"cleanup.policy is to be {new!r}, not {old!r}. compact keeps only each key's latest "
            "value and refuses messages without a key; delete drops whatever is past retention."
        )
    if not _deletes(after):
        warnings += [
            f"{key} has no effect while cleanup.policy lacks delete."
            for key in ("retention.bytes", "retention.ms")
            if int(edits.get(key) or -1) >= 0
        ]
    return warnings


def _deletes(values: Mapping[str, str]) -> bool:
    return "delete" in policies(values.get("cleanup.policy", "delete"))


def _lowered(key: str, current: Mapping[str, str], edits: ConfigEdits) -> int | None:
    old, new = _limit(key, current), _limit(key, edited(current, edits))
    return new if new is not None and (old is None or new < old) else None


def _limit(key: str, values: Mapping[str, str]) -> int | None:
    limit = int(values.get(key) or -1)
    return limit if limit >= 0 and _deletes(values) else None

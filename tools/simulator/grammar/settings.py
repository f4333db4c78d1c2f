"""The settings that a link can carry: `config_change` paths, and those of a rebuilt group."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from clusters.errors import RequestError
from clusters.wording import about, quoted
from tools.simulator.grammar.value_types import (
    BOOLEAN,
    ChoiceValue,
    IntegerValue,
    PatternValue,
    TextValue,
    ValueType,
    one_of,
)

ASSIGNOR = ChoiceValue.of("range", "roundrobin", "sticky", "cooperative-sticky")
ISOLATION = ChoiceValue.of("read_committed", "read_uncommitted")
POSITIVE = IntegerValue(least=1)
TOPIC = "[A-Za-z0-9_-]+"


@dataclass(frozen=True)
class LinkSetting:
    value_type: ValueType
    clearable: bool = False


FLAG = LinkSetting(BOOLEAN)
LIMIT = LinkSetting(POSITIVE, clearable=True)
CONSUMER = {
    "pollMs": LinkSetting(IntegerValue()),
    "autoOffsetReset": LinkSetting(ChoiceValue.of("earliest", "latest", "none")),
    "isolationLevel": LinkSetting(ISOLATION),
}
CONFIG_PATHS: dict[str, dict[str, LinkSetting]] = {
    "producers.<id>.": {
        "topic": LinkSetting(PatternValue(TOPIC, "a name of letters, digits, _ and -"))
    },
    "producers.<id>.config.": {
        "acks": LinkSetting(ChoiceValue.of("0", "1", "all")),
        "enableIdempotence": FLAG,
        "retries": LinkSetting(IntegerValue(least=0)),
        "retryBackoffMs": LinkSetting(IntegerValue(least=0)),
        "lingerMs": LinkSetting(IntegerValue(least=0)),
        "maxInFlight": LIMIT,
        "produceIntervalMs": LIMIT,
        "quotaProducerByteRate": LIMIT,
        "bufferMemory": LIMIT,
        "maxBlockMs": LIMIT,
        "batchSize": LIMIT,
        "partitioner": LinkSetting(ChoiceValue.of("default", "roundrobin", "uniform-sticky")),
        "compressionType": LinkSetting(ChoiceValue.of("none", "gzip", "snappy", "lz4", "zstd")),
        "keyStrategy": LinkSetting(ChoiceValue.of("current", "empty", "fixed")),
        "keyValue": LinkSetting(PatternValue("[^~:@]*", "text without ~ : @")),
    },
    "topics.<id>.": {
        "minInSyncReplicas": LinkSetting(IntegerValue()),
        "partitions": LinkSetting(POSITIVE),
        "cleanupPolicy": LinkSetting(ChoiceValue.of("delete", "compact", "compact,delete")),
        "remoteStorageEnable": FLAG,
        "disklessEnable": FLAG,
        "retentionMs": LIMIT,
        "retentionBytes": LIMIT,
        "localRetentionMs": LIMIT,
    },
    "topic.<id>.": {"unclean.leader.election.enable": FLAG},
    "consumer.": CONSUMER,
    "group.<id>.consumer.": CONSUMER,
    "group.<id>.": {
        "partition.assignment.strategy": LinkSetting(ASSIGNOR),
        "topics": LinkSetting(
            PatternValue(
                rf"{TOPIC}(?:\.{TOPIC})*+", "names of letters, digits, _ and - joined by dots"
            )
        ),
    },
    "shareGroup.<id>.": {
        "ackMode": LinkSetting(ChoiceValue.of("implicit", "explicit")),
        "acquireMode": LinkSetting(ChoiceValue.of("record_limit", "batch_optimized")),
        "renewAckEnable": FLAG,
        "deliveryLimit": LinkSetting(POSITIVE),
        "maxPollRecords": LinkSetting(POSITIVE),
    },
    "member.<id>.": {"groupInstanceId": FLAG},
}


def find_setting(path: str) -> LinkSetting | None:
    for prefix, endings in CONFIG_PATHS.items():
        if found := _pattern(prefix).fullmatch(path):
            return endings[found[1]]
    return None


@cache
def _pattern(prefix: str) -> re.Pattern[str]:
    endings = "|".join(map(re.escape, CONFIG_PATHS[prefix]))
    return re.compile(f"{re.escape(prefix).replace('<id>', '.+')}({endings})", re.DOTALL)


def config_paths() -> str:
    return "; ".join(f"{prefix}{{{'|'.join(endings)}}}" for prefix, endings in CONFIG_PATHS.items())


ANY_TEXT = TextValue({"~": "~-", ",": "~_"})
GROUP_DOMAINS: dict[str, ValueType] = {
    "region": ANY_TEXT,
    "assignor": ASSIGNOR,
    "isolationLevel": ISOLATION,
    "autoCommit": BOOLEAN,
    "pollMs": IntegerValue(),
    "maxPollRecords": POSITIVE,
    "maxPollIntervalMs": POSITIVE,
    "rack": ANY_TEXT,
    "principal": ANY_TEXT,
}


class GroupSettings:
    """`name=value` pairs joined by `~`, read in any order and written in one."""

    def read(self, text: str) -> dict[str, Any]:
        settings = {}
        for pair in re.split("~(?![-_])", text):
            name, equals, value = pair.partition("=")
            if not equals:
                raise RequestError(f"must be name=value pairs, not {quoted(pair)}")
            if name in settings:
                raise RequestError(f"must not repeat {name}")
            with about("name"):
                value_type = one_of(GROUP_DOMAINS, name)
            with about(name):
                settings[name] = value_type.read(value)
        return settings

    def write(self, value: dict[str, Any]) -> str:
        return "~".join(
            f"{name}={value_type.write(value[name])}"
            for name, value_type in GROUP_DOMAINS.items()
            if name in value
        )

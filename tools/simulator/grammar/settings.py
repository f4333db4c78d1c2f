"""The settings that a link can carry: `config_change` paths, and those of a rebuilt group."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from clusters.errors import RequestError
from clusters.wording import about, quoted
from tools.simulator.grammar.domains import BOOLEAN, Choice, Domain, Matching, Text, Whole, one_of

ASSIGNOR = Choice.of("range", "roundrobin", "sticky", "cooperative-sticky")
ISOLATION = Choice.of("read_committed", "read_uncommitted")
POSITIVE = Whole(least=1)
TOPIC = "[A-Za-z0-9_-]+"


@dataclass(frozen=True)
class Setting:
    domain: Domain
    clearable: bool = False


FLAG = Setting(BOOLEAN)
LIMIT = Setting(POSITIVE, clearable=True)
CONSUMER = {
    "pollMs": Setting(Whole()),
    "autoOffsetReset": Setting(Choice.of("earliest", "latest", "none")),
    "isolationLevel": Setting(ISOLATION),
}
CONFIG_PATHS: dict[str, dict[str, Setting]] = {
    "producers.<id>.": {"topic": Setting(Matching(TOPIC, "a name of letters, digits, _ and -"))},
    "producers.<id>.config.": {
        "acks": Setting(Choice.of("0", "1", "all")),
        "enableIdempotence": FLAG,
        "retries": Setting(Whole(least=0)),
        "retryBackoffMs": Setting(Whole(least=0)),
        "lingerMs": Setting(Whole(least=0)),
        "maxInFlight": LIMIT,
        "produceIntervalMs": LIMIT,
        "quotaProducerByteRate": LIMIT,
        "bufferMemory": LIMIT,
        "maxBlockMs": LIMIT,
        "batchSize": LIMIT,
        "partitioner": Setting(Choice.of("default", "roundrobin", "uniform-sticky")),
        "compressionType": Setting(Choice.of("none", "gzip", "snappy", "lz4", "zstd")),
        "keyStrategy": Setting(Choice.of("current", "empty", "fixed")),
        "keyValue": Setting(Matching("[^~:@]*", "text without ~ : @")),
    },
    "topics.<id>.": {
        "minInSyncReplicas": Setting(Whole()),
        "partitions": Setting(POSITIVE),
        "cleanupPolicy": Setting(Choice.of("delete", "compact", "compact,delete")),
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
        "partition.assignment.strategy": Setting(ASSIGNOR),
        "topics": Setting(
            Matching(rf"{TOPIC}(?:\.{TOPIC})*+", "names of letters, digits, _ and - joined by dots")
        ),
    },
    "shareGroup.<id>.": {
        "ackMode": Setting(Choice.of("implicit", "explicit")),
        "acquireMode": Setting(Choice.of("record_limit", "batch_optimized")),
        "renewAckEnable": FLAG,
        "deliveryLimit": Setting(POSITIVE),
        "maxPollRecords": Setting(POSITIVE),
    },
    "member.<id>.": {"groupInstanceId": FLAG},
}


def find_setting(path: str) -> Setting | None:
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


ANY_TEXT = Text({"~": "~-", ",": "~_"})
GROUP_DOMAINS: dict[str, Domain] = {
    "region": ANY_TEXT,
    "assignor": ASSIGNOR,
    "isolationLevel": ISOLATION,
    "autoCommit": BOOLEAN,
    "pollMs": Whole(),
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
                domain = one_of(GROUP_DOMAINS, name)
            with about(name):
                settings[name] = domain.read(value)
        return settings

    def write(self, value: dict[str, Any]) -> str:
        return "~".join(
            f"{name}={domain.write(value[name])}"
            for name, domain in GROUP_DOMAINS.items()
            if name in value
        )

"""Topic configuration, and the broker's from which it is inherited."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from clusters.connection import Connection
from clusters.errors import ClusterError, unwrap
from clusters.kafka.client.requests import error_in, metadata, protocol, send_read
from clusters.kafka.client.responses import RequiredPermission

TOPIC_RESOURCE, _BROKER_RESOURCE = 2, 4
# About 300 KB a reply, which no broker is slow to send.
_TOPICS_AT_ONCE = 250
_OVERRIDE = 1
_SOURCES = {
    _OVERRIDE: "DYNAMIC_TOPIC_CONFIG",
    2: "DYNAMIC_BROKER_CONFIG",
    3: "DYNAMIC_DEFAULT_BROKER_CONFIG",
    4: "STATIC_BROKER_CONFIG",
    5: "DEFAULT_CONFIG",
    6: "DYNAMIC_BROKER_LOGGER_CONFIG",
}
# A topic's synonyms leave out a broker's time that is given in a larger unit. The first set counts.
_BROKER_TIMES = {
    "retention.ms": {
        "log.retention.ms": 1,
        "log.retention.minutes": 60_000,
        "log.retention.hours": 3_600_000,
    },
    "segment.ms": {"log.roll.ms": 1, "log.roll.hours": 3_600_000},
}
# These have no synonym, and are off unless the topic sets them.
_TOPIC_SWITCHES = {
    "errors.deadletterqueue.group.enable",
    "remote.log.copy.disable",
    "remote.log.delete.on.disable",
    "remote.storage.enable",
}


@dataclass(frozen=True)
class Config:
    # Empty if it is sensitive or unset.
    value: str
    source: str
    sensitive: bool
    # The broker's value, if synonyms were asked for and one gives it. See `inherited_value`.
    synonym: str | None = field(default=None, compare=False)

    @property
    def overridden(self) -> bool:
        """Set on the topic itself rather than inherited from the broker."""
        return self.source == _SOURCES[_OVERRIDE]


Configs = dict[str, Config]

# Stands in for a key that the broker does not report.
UNLISTED = Config(value="", source="DEFAULT_CONFIG", sensitive=False)


def topic_config(connection: Connection, topic: str) -> Configs:
    return unwrap(topic_configs(connection, [topic])[topic])


def topic_configs(
    connection: Connection,
    topics: Iterable[str],
    keys: list[str] | None = None,
    *,
    synonyms: bool = False,
) -> dict[str, Configs | ClusterError]:
    """Each topic's effective configuration, sorted by key. Naming the keys is much quicker."""
    return {
        name: entries
        if isinstance(entries, ClusterError)
        else {entry.name: _config(entry) for entry in sorted(entries, key=_name)}
        for name, entries in _read(connection, topics, keys, synonyms)
    }


def topic_overrides(
    connection: Connection, topics: Iterable[str]
) -> dict[str, dict[str, str] | ClusterError]:
    """Only what is set on each topic itself."""
    return {
        name: entries
        if isinstance(entries, ClusterError)
        else dict(sorted((e.name, e.value or "") for e in entries if e.config_source == _OVERRIDE))
        for name, entries in _read(connection, topics, None)
    }


def topic_settings(
    connection: Connection, topics: Iterable[str], key: str
) -> dict[str, str | ClusterError]:
    """Each topic's effective value of one key; empty where the broker does not report it."""
    return {
        name: configs if isinstance(configs, ClusterError) else configs.get(key, UNLISTED).value
        for name, configs in topic_configs(connection, topics, [key]).items()
    }


def inherited_value(connection: Connection, key: str, config: Config) -> str | None:
    """What applies once a topic's override is dropped; None if that cannot be read."""
    if not config.overridden:
        return config.value
    if config.synonym is not None:
        return config.synonym
    if key in _TOPIC_SWITCHES:
        return "false"
    units = _BROKER_TIMES.get(key, {})
    values = broker_settings(connection, list(units)) if units else {}
    times = (max(-1, int(values[name]) * unit) for name, unit in units.items() if name in values)
    return next(map(str, times), None)


def broker_settings(connection: Connection, keys: list[str]) -> dict[str, str]:
    """One broker's values. It leaves out what is unset or cannot be read, as on managed Kafka."""
    request_class = protocol().DescribeConfigsRequest
    with suppress(ClusterError):
        broker = metadata(connection, []).brokers[0].node_id
        resource = request_class.DescribeConfigsResource(
            resource_type=_BROKER_RESOURCE, resource_name=str(broker), configuration_keys=keys
        )
        request = request_class(resources=[resource], include_synonyms=False)
        [row] = send_read(
            connection, request, RequiredPermission("DESCRIBE_CONFIGS"), broker
        ).results
        return {entry.name: entry.value for entry in row.configs if entry.value}
    return {}


def _read(
    connection: Connection, topics: Iterable[str], keys: list[str] | None, synonyms: bool = False
) -> Iterator[tuple[str, list[Any] | ClusterError]]:
    request_class = protocol().DescribeConfigsRequest
    names = sorted(set(topics))
    for first in range(0, len(names), _TOPICS_AT_ONCE):
        resources = [
            request_class.DescribeConfigsResource(
                resource_type=TOPIC_RESOURCE, resource_name=name, configuration_keys=keys
            )
            for name in names[first : first + _TOPICS_AT_ONCE]
        ]
        request = request_class(resources=resources, include_synonyms=synonyms)
        try:
            reply = send_read(connection, request, RequiredPermission("DESCRIBE_CONFIGS"))
        except ClusterError as error:
            yield from ((name, error) for name in names[first:])
            return
        for row in sorted(reply.results, key=lambda row: row.resource_name):
            need = RequiredPermission("DESCRIBE_CONFIGS", "topic", row.resource_name)
            yield row.resource_name, error_in(connection, row, need) or row.configs


def _name(entry: Any) -> str:
    return str(entry.name)


def _config(entry: Any) -> Config:
    source = _SOURCES.get(entry.config_source) or f"UNKNOWN({entry.config_source})"
    inherited = (synonym.value for synonym in entry.synonyms or () if synonym.source != _OVERRIDE)
    return Config(entry.value or "", source, entry.is_sensitive, next(inherited, None))

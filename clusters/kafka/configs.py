"""Topic configuration."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from confluent_kafka.admin import ConfigResource, ResourceType

from clusters.connection import Connection
from clusters.errors import ClusterError
from clusters.kafka.answers import Need, answers, known
from clusters.kafka.clients import REQUEST_TIMEOUT, admin_client

OVERRIDE = "DYNAMIC_TOPIC_CONFIG"
_SOURCES = {
    1: OVERRIDE,
    2: "DYNAMIC_BROKER_CONFIG",
    3: "DYNAMIC_DEFAULT_BROKER_CONFIG",
    4: "STATIC_BROKER_CONFIG",
    5: "DEFAULT_CONFIG",
    6: "DYNAMIC_BROKER_LOGGER_CONFIG",
}


@dataclass(frozen=True)
class Config:
    # Empty if it is sensitive or unset.
    value: str
    source: str
    sensitive: bool

    @property
    def overridden(self) -> bool:
        """Set on the topic itself rather than inherited from the broker."""
        return self.source == OVERRIDE


Configs = dict[str, Config]

# Stands in for a key that the broker does not report.
UNLISTED = Config(value="", source="DEFAULT_CONFIG", sensitive=False)


def topic_config(connection: Connection, topic: str) -> Configs:
    return known(topic_configs(connection, [topic])[topic])


def topic_configs(
    connection: Connection, topics: Iterable[str]
) -> dict[str, Configs | ClusterError]:
    """Each topic's whole effective configuration, sorted by key."""
    return _read(connection, topics, lambda entry: True)


def topic_overrides(
    connection: Connection, topics: Iterable[str]
) -> dict[str, dict[str, str] | ClusterError]:
    """Only what is set on each topic itself."""
    found = _read(connection, topics, lambda entry: _SOURCES.get(entry.source) == OVERRIDE)
    return {
        name: configs if isinstance(configs, ClusterError) else overrides(configs)
        for name, configs in found.items()
    }


def topic_settings(
    connection: Connection, topics: Iterable[str], key: str
) -> dict[str, str | ClusterError]:
    """Each topic's effective value of one key; empty where the broker does not report it."""
    found = _read(connection, topics, lambda entry: entry.name == key)
    return {
        name: configs if isinstance(configs, ClusterError) else configs.get(key, UNLISTED).value
        for name, configs in found.items()
    }


def _read(
    connection: Connection, topics: Iterable[str], wanted: Callable[[Any], bool]
) -> dict[str, Configs | ClusterError]:
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in sorted(set(topics))]
    if not resources:
        return {}
    futures = admin_client(connection).describe_configs(resources, request_timeout=REQUEST_TIMEOUT)
    found = answers(
        connection,
        {resource.name: future for resource, future in futures.items()},
        lambda name: Need("DESCRIBE_CONFIGS", "topic", name),
    )
    return {
        name: entries
        if isinstance(entries, ClusterError)
        else {key: _config(entries[key]) for key in sorted(entries) if wanted(entries[key])}
        for name, entries in found.items()
    }


def overrides(configs: Mapping[str, Config]) -> dict[str, str]:
    return {key: config.value for key, config in configs.items() if config.overridden}


def _config(entry: Any) -> Config:
    source = _SOURCES.get(entry.source) or f"UNKNOWN({entry.source})"
    return Config(entry.value or "", source, entry.is_sensitive)

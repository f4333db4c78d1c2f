"""Writes the database's clusters and endpoints as a config file that holds no secret."""

import base64
from collections import defaultdict
from datetime import timedelta
from typing import Any

import yaml
from django.db.models import Model

from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from clusters.models.validation import split_list
from clusters.references import is_reference
from clusters.secrets import Secret
from endpoints.models import Endpoint
from kafkamcp.config import schema
from kafkamcp.config.overrides import PREFIX, variable_for
from kafkamcp.config.rows import SASL_BLOCKS, columns_of


def export_yaml() -> str:
    document = {
        "clusters": {cluster.name: _cluster(cluster) for cluster in Cluster.objects.all()},
        "endpoints": {endpoint.name: _endpoint(endpoint) for endpoint in Endpoint.objects.all()},
    }
    return yaml.safe_dump(_without_blanks(document), sort_keys=False, allow_unicode=True)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_without_blanks(entry) for entry in value]
    if isinstance(value, dict):
        entries = ((key, _without_blanks(entry)) for key, entry in value.items())
        return {key: entry for key, entry in entries if entry not in ("", None, [], {})}
    return f"{value.total_seconds():g}s" if isinstance(value, timedelta) else value


def _reference(secret: Secret, *name: str) -> str:
    text = secret.reveal()
    if not text or is_reference(text):
        return text
    return f"{{env:KAFKA{variable_for(name).removeprefix(PREFIX)}}}"


def _block(kind: type[schema.ConfigBlock], row: Model, *name: str) -> dict[str, Any]:
    """`name` begins the name of the variable that stands for each secret."""
    values = {kind.key_of(column): getattr(row, column) for column in columns_of(kind, type(row))}
    return {
        key: _reference(value, *name, key) if isinstance(value, Secret) else value
        for key, value in values.items()
    }


def _cluster(cluster: Cluster) -> dict[str, Any]:
    formats: dict[str, dict[str, Any]] = defaultdict(dict)
    for rule in cluster.topic_formats.all():
        formats[rule.topic][rule.part] = _format(rule)
    return {
        "brokers": list(cluster.addresses),
        "security": {
            "tls": _tls(cluster, cluster.name) if cluster.tls_enabled else None,
            "sasl": [_sasl(entry, cluster.name) for entry in cluster.sasl_entries.all()],
        },
        "schema_registry": _registry(cluster.registry) if hasattr(cluster, "registry") else None,
        "topic_formats": dict(formats),
        "lag": _block(schema.LagBlock, cluster),
    }


def _tls(row: Cluster | SchemaRegistry, *name: str) -> dict[str, Any]:
    return {"enabled": True, **_block(schema.TlsBlock, row, *name, "tls")}


def _sasl(entry: SaslEntry, cluster: str) -> dict[str, Any]:
    key, kind = SASL_BLOCKS[entry.mechanism]
    # Several of a cluster's mechanisms may each have a password.
    name = (cluster, entry.mechanism) if entry.password else (cluster,)
    algorithm = {"algorithm": entry.mechanism.upper()} if kind is schema.ScramBlock else {}
    return {key: {"enabled": True, **_block(kind, entry, *name), **algorithm}}


def _registry(registry: SchemaRegistry) -> dict[str, Any]:
    name = (registry.cluster.name, "registry")
    return _block(schema.RegistryBlock, registry, *name) | {
        "urls": list(split_list(registry.urls)),
        "tls": _tls(registry, *name) if registry.has_tls_files else None,
    }


def _format(rule: TopicFormat) -> dict[str, Any]:
    return {
        "format": rule.format,
        "message_type": rule.message_type,
        "sources": rule.sources,
        "descriptor_set_base64": base64.b64encode(rule.descriptor_set).decode(),
    }


def _endpoint(endpoint: Endpoint) -> dict[str, Any]:
    options = ("path", "description", "auth", "approval", "exports")
    rules = [row.rule() for row in endpoint.masking_rules.all()]
    return {
        "cluster": endpoint.cluster.name,
        **{option: getattr(endpoint, option) for option in options},
        "read_only": endpoint.only_reads,
        "tools": dict.fromkeys(sorted(endpoint.switched_off()), False),
        "scope": endpoint.scope,
        "masking": [vars(rule) for rule in rules],
    }

"""Writes the database's clusters and endpoints as a config file that holds no secret."""

import base64
from collections import defaultdict
from datetime import timedelta
from typing import Any

import yaml

from clusters import connection
from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from clusters.models.validation import words
from clusters.references import is_reference
from clusters.secrets import Secret
from endpoints.models import Endpoint
from kafkamcp.config.overrides import PREFIX, variable_for


def export_yaml() -> str:
    document = {
        "clusters": {cluster.name: _cluster(cluster) for cluster in Cluster.objects.all()},
        "endpoints": {endpoint.name: _endpoint(endpoint) for endpoint in Endpoint.objects.all()},
    }
    return yaml.safe_dump(_without_blanks(document), sort_keys=False, allow_unicode=True)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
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
        "lag": {
            option: getattr(cluster, f"lag_{option}")
            for option in ("enabled", "interval", "include", "exclude")
        },
    }


def _tls(row: Cluster | SchemaRegistry, *name: str) -> dict[str, Any]:
    key = _reference(row.tls_key, *name, "tls_key")
    return {"enabled": True, "ca": row.tls_ca, "cert": row.tls_certificate, "key": key}


def _sasl(entry: SaslEntry, cluster: str) -> dict[str, Any]:
    if entry.mechanism == connection.AWS_MSK_IAM:
        return {"aws_msk_iam": {"enabled": True, "region": entry.region}}
    if entry.mechanism == connection.OAUTHBEARER:
        options = ("token_url", "client_id", "scopes", "extensions", "timeout")
        oauth = {option: getattr(entry, option) for option in options} | {
            "token": _reference(entry.token, cluster, "token"),
            "client_secret": _reference(entry.client_secret, cluster, "client_secret"),
        }
        return {"oauth": {"enabled": True, **oauth}}
    password = _reference(entry.password, cluster, entry.mechanism, "pass")
    login = {"enabled": True, "user": entry.user, "pass": password}
    if entry.mechanism == connection.PLAIN:
        return {"plain": login}
    return {"scram": login | {"algorithm": entry.mechanism.upper()}}


def _registry(registry: SchemaRegistry) -> dict[str, Any]:
    name = (registry.cluster.name, "registry")
    return {
        "urls": list(words(registry.urls)),
        "user": registry.user,
        "password": _reference(registry.password, *name, "password"),
        "bearer_token": _reference(registry.bearer_token, *name, "bearer_token"),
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
        "masking": [
            vars(rule) | {"fields": list(rule.fields), "headers": list(rule.headers)}
            for rule in rules
        ],
    }

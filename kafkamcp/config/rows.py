"""Turns a config file's blocks into the rows that would say the same in the admin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import Model

from clusters import connection
from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from clusters.models.sasl import UNSUPPORTED
from endpoints.models import ClusterLimits, Endpoint, MaskingRule, ToolSwitch
from kafkamcp.config import schema
from kafkamcp.config.errors import Key
from kafkamcp.config.source import Source

SCRAM = (connection.SCRAM_SHA_256, connection.SCRAM_SHA_512)


@dataclass(frozen=True)
class Row:
    model: type[Model]
    key: Key
    fields: dict[str, Any]
    # Where in the file a field came from, if not from its namesake under `key`.
    origins: Mapping[str, Key] = field(default_factory=dict)
    parts: tuple["Row", ...] = ()

    def key_of(self, name: str) -> Key:
        return self.origins.get(name, (*self.key, name) if name in self.fields else self.key)

    def extended(self, fields: dict[str, Any], origins: Mapping[str, Key]) -> "Row":
        return replace(self, fields=self.fields | fields, origins={**self.origins, **origins})


def cluster_rows(source: Source, config: schema.Config) -> list[Row]:
    return [_cluster(source, name, block) for name, block in config.clusters.items()]


def endpoint_rows(source: Source, config: schema.Config) -> list[Row]:
    blocks = config.endpoints or {name: schema.Endpoint(cluster=name) for name in config.clusters}
    return [_endpoint(source, name, block, config) for name, block in blocks.items()]


def _cluster(source: Source, name: str, block: schema.Cluster) -> Row:
    key: Key = ("clusters", name)
    if block.security and (block.tls or block.sasl):
        raise source.error((*key, "security"), "cannot be combined with the older tls or sasl")
    tls, tls_key = block.tls, (*key, "tls")
    if block.security:
        tls, tls_key = block.security.tls, (*key, "security", "tls")
    lag = {f"lag_{option}": value for option, value in block.lag}
    parts = [*_sasl_entries(source, key, block), *_topic_formats(source, key, block)]
    if block.schema_registry:
        parts.append(_registry(source, (*key, "schema_registry"), block.schema_registry))
    off = [tool for tool, enabled in block.tools.items() if not enabled]
    if block.read_only or off:
        parts.append(Row(ClusterLimits, key, {"read_only": block.read_only, "switched_off": off}))
    row = Row(
        Cluster,
        key,
        {"name": name, "brokers": ",".join(block.brokers), **lag},
        {"name": key, **{f"lag_{option}": (*key, "lag", option) for option, _ in block.lag}},
        tuple(parts),
    )
    switch = {"tls_enabled": bool(tls and tls.enabled)}
    return _with_tls(source, row.extended(switch, {}), tls_key, tls)


def _with_tls(source: Source, row: Row, key: Key, tls: schema.Tls | None) -> Row:
    for column, option in (("tls_ca", "ca"), ("tls_certificate", "cert"), ("tls_key", "key")):
        used = tls if tls and tls.enabled else schema.Tls()
        text, file = getattr(used, option), getattr(used, f"{option}_file")
        origin = (*key, option if text else f"{option}_file")
        row = row.extended({column: _text_or_file(source, origin, text, file)}, {column: origin})
    return row


def _text_or_file(source: Source, key: Key, text: str, file: str) -> str:
    if text and file:
        raise source.error(key, "give this or its file, not both")
    return f"{{file:{source.locate(file)}}}" if file else text


def _with_login(source: Source, row: Row, block: Any, option: str = "password") -> Row:
    origin = (*row.key, "password_file" if block.password_file and not block.password else option)
    password = _text_or_file(source, origin, block.password, block.password_file)
    return row.extended({"user": block.user, "password": password}, {"password": origin})


def _sasl_entries(source: Source, key: Key, cluster: schema.Cluster) -> Iterator[Row]:
    if (legacy := cluster.sasl) and legacy != schema.LegacySasl():
        mechanism = legacy.mechanism.lower()
        if mechanism not in (connection.PLAIN, *SCRAM):
            choices = "must be plain, scram-sha-256 or scram-sha-512"
            raise source.error((*key, "sasl", "mechanism"), choices)
        yield _with_login(source, Row(SaslEntry, (*key, "sasl"), {"mechanism": mechanism}), legacy)
    for index, entry in enumerate(cluster.security.sasl if cluster.security else ()):
        entry_key = (*key, "security", "sasl", index)
        enabled = [(name, block) for name, block in entry if block and block.enabled]
        if len(enabled) > 1:
            raise source.error(entry_key, "enables two mechanisms; give each an entry of its own")
        for name, block in enabled:
            row = _sasl_entry(source, (*entry_key, name), block)
            yield row.extended({"position": index + 1}, {"mechanism": row.key})


def _sasl_entry(source: Source, key: Key, block: Any) -> Row:
    for option, refusal in UNSUPPORTED.items():
        if getattr(block, option, None):
            raise source.error((*key, option), refusal)
    if isinstance(block, schema.Plain):
        mechanism = block.algorithm.lower() if isinstance(block, schema.Scram) else connection.PLAIN
        if isinstance(block, schema.Scram) and mechanism not in SCRAM:
            raise source.error((*key, "algorithm"), "must be SCRAM-SHA-256 or SCRAM-SHA-512")
        return _with_login(source, Row(SaslEntry, key, {"mechanism": mechanism}), block, "pass")
    oauth = isinstance(block, schema.OAuth)
    options = {name: value for name, value in block if name not in ("enabled", "zid")}
    mechanism = connection.OAUTHBEARER if oauth else connection.AWS_MSK_IAM
    return Row(SaslEntry, key, {"mechanism": mechanism, **options})


def _registry(source: Source, key: Key, block: schema.Registry) -> Row:
    fields = {"urls": "\n".join(block.urls), "bearer_token": block.bearer_token}
    row = _with_login(source, Row(SchemaRegistry, key, fields), block)
    return _with_tls(source, row, (*key, "tls"), block.tls)


def _topic_formats(source: Source, key: Key, cluster: schema.Cluster) -> Iterator[Row]:
    for topic, formats in cluster.topic_formats.items():
        topic_key = (*key, "topic_formats", topic)
        if not (formats.key or formats.value):
            raise source.error(topic_key, "needs a key or a value")
        for part, block in formats:
            if block:
                fields = _format_fields(source, (*topic_key, part), block)
                yield Row(TopicFormat, (*topic_key, part), {"topic": topic, "part": part, **fields})


def _format_fields(source: Source, key: Key, block: schema.Format) -> dict[str, Any]:
    sources = block.sources | source.proto_sources((*key, "proto_files"), block)
    if block.schema_file:
        path = source.locate(block.schema_file)
        sources[path.name] = source.read_text((*key, "schema_file"), path)
    elif block.format.lower() == "avro" and not sources:
        raise source.error((*key, "schema_file"), "is required for avro")
    descriptor_set = block.descriptor_set_base64
    if block.descriptor_set:
        path = source.locate(block.descriptor_set)
        descriptor_set = source.read_bytes((*key, "descriptor_set"), path)
    return {
        "format": block.format.lower(),
        "message_type": block.message_type,
        "sources": sources,
        "descriptor_set": descriptor_set,
    }


def _endpoint(source: Source, name: str, block: schema.Endpoint, config: schema.Config) -> Row:
    key: Key = ("endpoints", name)
    if block.cluster not in config.clusters:
        known = ", ".join(config.clusters)
        raise source.error((*key, "cluster"), f"no such cluster; this file has {known}")
    cluster = config.clusters[block.cluster]
    switches: dict[str, Row] = {}
    for owner, tools in ((("clusters", block.cluster), cluster.tools), (key, block.tools)):
        for tool, enabled in tools.items():
            if tool not in switches or not enabled:
                origin = (*owner, "tools", tool)
                fields = {"tool": tool, "enabled": enabled}
                switches[tool] = Row(ToolSwitch, origin, fields, dict.fromkeys(fields, origin))
    masks = [
        Row(
            MaskingRule,
            (*key, "masking", index),
            dict(mask) | {"fields": "\n".join(mask.fields), "headers": "\n".join(mask.headers)},
        )
        for index, mask in enumerate(block.masking)
    ]
    fields = block.model_dump(exclude={"tools", "masking"})
    fields |= {"name": name, "read_only": block.read_only or cluster.read_only}
    return Row(Endpoint, key, fields, {"name": key}, (*switches.values(), *masks))

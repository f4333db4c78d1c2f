"""Turns a config file's blocks into the rows that would say the same in the admin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.db.models import Model

from clusters import connection
from clusters.codecs.formats import TOPIC_FORMATS
from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from clusters.models.sasl import UNSUPPORTED
from clusters.scoped.rules import ScopeConfig, ScopeError, clean_scope
from endpoints.models import ClusterLimits, Endpoint, MaskingRule, ToolSwitch
from kafkamcp.config import schema
from kafkamcp.config.errors import Key
from kafkamcp.config.source import ConfigSource

SCRAM = (connection.SCRAM_SHA_256, connection.SCRAM_SHA_512)
# Each mechanism's key in an entry of `security.sasl`, and the block under that key.
SASL_BLOCKS: dict[str, tuple[str, type[schema.ConfigBlock]]] = {
    connection.PLAIN: ("plain", schema.PlainBlock),
    **dict.fromkeys(SCRAM, ("scram", schema.ScramBlock)),
    connection.OAUTHBEARER: ("oauth", schema.OAuthBlock),
    connection.AWS_MSK_IAM: ("aws_msk_iam", schema.AwsMskIamBlock),
}


@dataclass(frozen=True)
class ConfigRow:
    model: type[Model]
    key: Key
    fields: dict[str, Any]
    # Where in the file a field came from, if not from its namesake under `key`.
    origins: Mapping[str, Key] = field(default_factory=dict)
    parts: tuple["ConfigRow", ...] = ()

    def key_of(self, name: str) -> Key:
        return self.origins.get(name, (*self.key, name) if name in self.fields else self.key)

    def extended(self, fields: dict[str, Any], origins: Mapping[str, Key]) -> "ConfigRow":
        return replace(self, fields=self.fields | fields, origins={**self.origins, **origins})


def columns_of(block: type[schema.ConfigBlock], model: type[Model]) -> list[str]:
    """The fields that a block and a model have in common."""
    columns = {column.name for column in model._meta.fields}
    return [name for name in block.model_fields if name in columns]


def cluster_rows(source: ConfigSource, config: schema.ConfigFile) -> list[ConfigRow]:
    return [_cluster(source, name, block) for name, block in config.clusters.items()]


def endpoint_rows(source: ConfigSource, config: schema.ConfigFile) -> list[ConfigRow]:
    blocks = config.endpoints or {
        name: schema.EndpointBlock(cluster=name) for name in config.clusters
    }
    return [_endpoint(source, name, block, config) for name, block in blocks.items()]


def _cluster(source: ConfigSource, name: str, block: schema.ClusterBlock) -> ConfigRow:
    key: Key = ("clusters", name)
    if block.security and (block.tls or block.sasl):
        raise source.error((*key, "security"), "cannot be combined with the older tls or sasl")
    tls, tls_key = block.tls, (*key, "tls")
    if block.security:
        tls, tls_key = block.security.tls, (*key, "security", "tls")
    parts = [*_sasl_entries(source, key, block), *_topic_formats(source, key, block)]
    if block.schema_registry:
        parts.append(_registry(source, (*key, "schema_registry"), block.schema_registry))
    off = [tool for tool, enabled in block.tools.items() if not enabled]
    if block.read_only or off:
        parts.append(
            ConfigRow(ClusterLimits, key, {"read_only": block.read_only, "switched_off": off})
        )
    fields = {"name": name, "brokers": ",".join(block.brokers)}
    row = ConfigRow(Cluster, key, fields, {"name": key}, tuple(parts))
    row = _with_block(source, row, (*key, "lag"), block.lag)
    row = row.extended({"tls_enabled": bool(tls and tls.enabled)}, {})
    return _with_tls(source, row, tls_key, tls)


def _with_block(
    source: ConfigSource, row: ConfigRow, key: Key, block: schema.ConfigBlock
) -> ConfigRow:
    """Fill the columns that the block has fields for."""
    names = list(type(block).model_fields)
    for column in columns_of(type(block), row.model):
        value, file = getattr(block, column), getattr(block, f"{column}_file", "")
        if value and file:
            raise source.error((*key, block.key_of(column)), "give this or its file, not both")
        # An error names the key that was given, or else the first that could have been.
        choices = [name for name in names if name in (column, f"{column}_file")]
        origin = next((name for name in choices if getattr(block, name)), choices[0])
        value = f"{{file:{source.locate(file)}}}" if file else value
        row = row.extended({column: value}, {column: (*key, block.key_of(origin))})
    return row


def _with_tls(
    source: ConfigSource, row: ConfigRow, key: Key, tls: schema.TlsBlock | None
) -> ConfigRow:
    return _with_block(source, row, key, tls if tls and tls.enabled else schema.TlsBlock())


def _sasl_entries(
    source: ConfigSource, key: Key, cluster: schema.ClusterBlock
) -> Iterator[ConfigRow]:
    if (legacy := cluster.sasl) and legacy != schema.LegacySaslBlock():
        mechanism = legacy.mechanism.lower()
        if mechanism not in (connection.PLAIN, *SCRAM):
            choices = "must be plain, scram-sha-256 or scram-sha-512"
            raise source.error((*key, "sasl", "mechanism"), choices)
        row = _with_block(source, ConfigRow(SaslEntry, (*key, "sasl"), {}), (*key, "sasl"), legacy)
        yield row.extended({"mechanism": mechanism}, {})
    for index, entry in enumerate(cluster.security.sasl if cluster.security else ()):
        entry_key = (*key, "security", "sasl", index)
        enabled = [(name, block) for name, block in entry if block and block.enabled]
        if len(enabled) > 1:
            raise source.error(entry_key, "enables two mechanisms; give each an entry of its own")
        for name, block in enabled:
            row = _sasl_entry(source, (*entry_key, name), block)
            yield row.extended({"position": index + 1}, {"mechanism": row.key})


def _sasl_entry(source: ConfigSource, key: Key, block: Any) -> ConfigRow:
    for option, refusal in UNSUPPORTED.items():
        if getattr(block, option, None):
            raise source.error((*key, option), refusal)
    if isinstance(block, schema.ScramBlock):
        if (mechanism := block.algorithm.lower()) not in SCRAM:
            raise source.error((*key, "algorithm"), "must be SCRAM-SHA-256 or SCRAM-SHA-512")
    else:
        mechanism = next(name for name, (_, kind) in SASL_BLOCKS.items() if kind is type(block))
    return _with_block(source, ConfigRow(SaslEntry, key, {"mechanism": mechanism}), key, block)


def _registry(source: ConfigSource, key: Key, block: schema.RegistryBlock) -> ConfigRow:
    row = _with_block(source, ConfigRow(SchemaRegistry, key, {}), key, block)
    row = row.extended({"urls": "\n".join(block.urls)}, {})
    return _with_tls(source, row, (*key, "tls"), block.tls)


def _topic_formats(
    source: ConfigSource, key: Key, cluster: schema.ClusterBlock
) -> Iterator[ConfigRow]:
    for topic, formats in cluster.topic_formats.items():
        topic_key = (*key, "topic_formats", topic)
        if not (formats.key or formats.value):
            raise source.error(topic_key, "needs a key or a value")
        for part, block in formats:
            if block:
                fields = _format_fields(source, (*topic_key, part), block)
                yield ConfigRow(
                    TopicFormat, (*topic_key, part), {"topic": topic, "part": part, **fields}
                )


def _format_fields(source: ConfigSource, key: Key, block: schema.FormatBlock) -> dict[str, Any]:
    sources = block.sources | source.proto_sources((*key, "proto_files"), block)
    if block.schema_file:
        path = source.locate(block.schema_file)
        sources[path.name] = source.read_text((*key, "schema_file"), path)
    elif (row := TOPIC_FORMATS.get(block.format.lower())) and row.schema == "file" and not sources:
        raise source.error((*key, "schema_file"), f"is required for {row.name}")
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


def _endpoint(
    source: ConfigSource, name: str, block: schema.EndpointBlock, config: schema.ConfigFile
) -> ConfigRow:
    key: Key = ("endpoints", name)
    if block.cluster not in config.clusters:
        known = ", ".join(config.clusters)
        raise source.error((*key, "cluster"), f"no such cluster; this file has {known}")
    cluster = config.clusters[block.cluster]
    switches: dict[str, ConfigRow] = {}
    for owner, tools in ((("clusters", block.cluster), cluster.tools), (key, block.tools)):
        for tool, enabled in tools.items():
            if tool not in switches or not enabled:
                origin = (*owner, "tools", tool)
                fields = {"tool": tool, "enabled": enabled}
                switches[tool] = ConfigRow(
                    ToolSwitch, origin, fields, dict.fromkeys(fields, origin)
                )
    masks = [
        ConfigRow(
            MaskingRule,
            (*key, "masking", index),
            {name: "\n".join(one) if isinstance(one, list) else one for name, one in mask},
        )
        for index, mask in enumerate(block.masking)
    ]
    fields = block.model_dump(exclude={"tools", "masking"})
    fields |= {"name": name, "read_only": block.read_only or cluster.read_only}
    if block.scope:
        fields["scope"] = _scope(source, (*key, "scope"), block.scope)
    return ConfigRow(Endpoint, key, fields, {"name": key}, (*switches.values(), *masks))


def _scope(source: ConfigSource, key: Key, block: schema.ScopeBlock) -> ScopeConfig:
    """The model checks it too, but cannot name the key or the variable that is at fault."""
    try:
        return clean_scope(block.model_dump(exclude_none=True))
    except ScopeError as error:
        raise source.error((*key, *error.key), error.problem) from None

"""Puts a config file's clusters and endpoints in the database: all of them, or none."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.crypto import salted_hmac

from audit.changes import SecretValue, Snapshot, differences, fields_of
from audit.command_line import record_command
from clusters.models import Cluster, SaslEntry, SchemaRegistry, TopicFormat
from clusters.references import is_reference, resolve
from endpoints.models import ClusterLimits, Endpoint, MaskingRule, ToolSwitch
from kafkamcp.config.errors import dotted
from kafkamcp.config.models import LoadedConfig
from kafkamcp.config.rows import ConfigRow, cluster_rows, endpoint_rows
from kafkamcp.config.schema import ConfigFile
from kafkamcp.config.source import ConfigSource

PARTS: dict[Any, tuple[Any, ...]] = {
    Cluster: (SaslEntry, SchemaRegistry, TopicFormat, ClusterLimits),
    Endpoint: (ToolSwitch, MaskingRule),
}
SECTIONS: dict[Any, str] = {Cluster: "clusters", Endpoint: "endpoints"}


@transaction.atomic
def load(path: Path, config: ConfigFile) -> None:
    """Rows keep their identity from load to load, and with it their tokens and lag history."""
    source = ConfigSource(path)
    rows = [*cluster_rows(source, config), *endpoint_rows(source, config)]
    digests = {dotted(row.key): _digest(source, row) for row in rows}
    loaded, _ = LoadedConfig.objects.get_or_create(path=str(path))
    managed = {
        f"{section}.{instance.name}": instance
        for model, section in SECTIONS.items()
        for instance in model.objects.filter(config_file=path)
    }
    changed = {
        key: row
        for row in rows
        if (key := dotted(row.key)) not in managed or loaded.digests.get(key) != digests[key]
    }
    removed = {key: instance for key, instance in managed.items() if key not in digests}
    if not changed and not removed:
        return
    before = {key: _snapshot(managed[key]) for key in (*changed, *removed) if key in managed}
    # Two endpoints may swap paths, so free every old one first.
    for key in (*changed, *removed):
        if isinstance(endpoint := managed.get(key), Endpoint):
            Endpoint.objects.filter(pk=endpoint.pk).update(path=f"moving {endpoint.pk}")
    for key, row in changed.items():
        if key not in managed:
            managed[key] = _new_or_moved(source, row)
            before[key] = _snapshot(managed[key])
        _store(source, row, managed[key])
    for instance in removed.values():
        _remove(source, instance)
    loaded.digests = digests
    loaded.save()
    after = {key: _snapshot(managed[key]) for key in changed}
    changes = differences(_flat(before), _flat(after))
    details = {"changed": list(changed), "removed": list(removed), "changes": changes}
    _record("config file loaded", path, before, details=details)


@transaction.atomic
def import_rows(path: Path, config: ConfigFile) -> None:
    """Load the file, then leave its rows to the admin."""
    load(path, config)
    keys = list(LoadedConfig.objects.get(path=path).digests)
    # The admin cannot edit a cluster's limits, so each endpoint takes them over.
    for endpoint in Endpoint.objects.filter(cluster__config_file=path):
        for tool in endpoint.switched_off():
            endpoint.switches.update_or_create(tool=tool, defaults={"enabled": False})
        endpoint.read_only = endpoint.only_reads
        endpoint.save()
    ClusterLimits.objects.filter(cluster__config_file=path).delete()
    for model in SECTIONS:
        model.objects.filter(config_file=path).update(config_file="")
    LoadedConfig.objects.filter(path=path).delete()
    _record("config file imported", path, keys)


def _digest(source: ConfigSource, row: ConfigRow) -> str:
    """It covers what references hold, so one that is now missing or different is noticed."""
    content: list[Any] = [row.fields, [_digest(source, part) for part in row.parts]]
    for name, value in row.fields.items():
        if isinstance(value, str) and name != "description" and is_reference(value):
            try:
                content.append(resolve(value))
            except ValueError as error:
                raise source.error(row.key_of(name), str(error)) from None
    return salted_hmac("kafkamcp.config", repr(content), algorithm="sha256").hexdigest()


def _new_or_moved(source: ConfigSource, row: ConfigRow) -> Any:
    """A new row, or that of a file which has been moved or renamed."""
    existing: Any = row.model._default_manager.filter(name=row.fields["name"]).first()
    if existing is None:
        return row.model()
    if existing.config_file and not Path(existing.config_file).exists():
        return existing
    owner = f"by {existing.config_file}" if existing.config_file else "in the admin"
    raise source.error(row.key, f"this database already has one of that name, managed {owner}")


def _store(source: ConfigSource, row: ConfigRow, instance: Any) -> None:
    fields = row.fields | {"config_file": str(source.path)}
    if row.model is Endpoint:
        fields["cluster"] = Cluster.objects.get(name=fields["cluster"])
    for name, value in fields.items():
        setattr(instance, name, value)
    _save(source, row, instance)
    owner = {instance._meta.model_name: instance}
    for model in PARTS[row.model]:
        model.objects.filter(**owner).delete()
    for part in row.parts:
        _save(source, part, part.model(**owner, **part.fields))


def _save(source: ConfigSource, row: ConfigRow, instance: Any) -> None:
    try:
        instance.full_clean()
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise source.error(row.key_of(name), messages[0]) from None
    instance.save()


def _remove(source: ConfigSource, instance: Cluster | Endpoint) -> None:
    if isinstance(instance, Cluster):
        for endpoint in instance.endpoints.exclude(config_file=source.path):
            raise source.error(
                ("clusters", instance.name),
                f"cannot be removed while the admin's endpoint {endpoint.name} uses it",
            )
    instance.delete()


def _snapshot(instance: Cluster | Endpoint) -> Snapshot:
    """Each load makes the parts and encrypts the secrets anew, so ids and secrets are left out."""
    if instance.pk is None:
        return {}

    def settings_of(row: Any) -> Snapshot:
        fields = fields_of(
            row, exclude=None if row is instance else row._meta.get_field(row.owner_field)
        )
        return {name: value for name, value in fields.items() if not isinstance(value, SecretValue)}

    owner = {str(instance._meta.model_name): instance}
    return settings_of(instance) | {
        str(model._meta.verbose_name_plural): parts
        for model in PARTS[type(instance)]
        if (parts := [settings_of(part) for part in model.objects.filter(**owner)])
    }


def _flat(snapshots: dict[str, Snapshot]) -> Snapshot:
    return {
        f"{key}: {name}": value for key, one in snapshots.items() for name, value in one.items()
    }


def _record(event: str, path: Path, keys: Iterable[str], **fields: Any) -> None:
    names = (key.partition(".") for key in keys)
    subjects = [(section.removesuffix("s"), name) for section, _, name in names]
    record_command(event, subjects, targets=str(path), **fields)

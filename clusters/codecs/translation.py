"""Moves a payload's schema to another registry, where it gets another id."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from clusters.codecs.framing import EncodedSchemaId, id_prefix, schema_header
from clusters.errors import ClusterError
from clusters.kafka.records import Record
from clusters.registry.client import RegistryClient
from clusters.registry.schemas import Reference, StoredSchema

# The registry's own record of the version number, which differs between subjects.
_VERSION_PROPERTY = "confluent:version"


@dataclass(frozen=True)
class Translation:
    part: str
    encoded_id: EncodedSchemaId
    schema: StoredSchema
    # Each after those that it refers to.
    referenced: dict[Reference, StoredSchema]

    @property
    def encrypts(self) -> bool:
        schemas = (self.schema, *self.referenced.values())
        return any("ENCRYPT" in rule.get("type", "") for each in schemas for rule in each.rules)

    def register(self, registry: RegistryClient, subject: str) -> StoredSchema:
        """References keep their subjects, but may get other version numbers there."""
        moved: dict[Reference, Reference] = {}

        def register(subject: str, schema: StoredSchema) -> StoredSchema:
            references = tuple(moved.get(each, each) for each in schema.references)
            sent = replace(
                schema, references=references, metadata=_without_version(schema.metadata)
            )
            kept = registry.register(subject, sent)
            # Confluent's community edition, for one, drops rules and reports no error.
            if not (
                _contains(kept.rule_set, sent.rule_set) and _contains(kept.metadata, sent.metadata)
            ):
                raise ClusterError(
                    "The destination's Schema Registry did not keep the ruleSet or metadata of "
                    f"subject {subject!r}, so consumers there would not apply its rules."
                )
            return kept

        for reference, schema in self.referenced.items():
            version = register(reference.subject, schema).version
            moved[reference] = reference._replace(version=version or reference.version)
        return register(subject, self.schema)

    def relabel(self, record: Record, registered: StoredSchema) -> Record:
        """Only the bytes that name the schema change."""
        by_guid = self.encoded_id.schema_guid and registered.guid
        name = b"\1" + UUID(registered.guid).bytes if by_guid else id_prefix(registered.id)
        data = name + self.encoded_id.data[len(self.encoded_id.name) :]
        if self.encoded_id.in_header:
            old = (schema_header(self.part), self.encoded_id.data)
            headers = [(old[0], data) if header == old else header for header in record.headers]
            return record._replace(headers=headers)
        return record._replace(key=data) if self.part == "key" else record._replace(value=data)


def _without_version(metadata: dict[str, Any]) -> dict[str, Any]:
    properties = dict(metadata.get("properties", {}))
    properties.pop(_VERSION_PROPERTY, None)
    return {name: part for name, part in (metadata | {"properties": properties}).items() if part}


def _contains(kept: Any, sent: Any) -> bool:
    """A registry may add its own defaults to what was sent."""
    if isinstance(kept, dict) and isinstance(sent, dict):
        return all(_contains(kept.get(name), part) for name, part in sent.items())
    if isinstance(kept, list) and isinstance(sent, list):
        return all(any(_contains(each, item) for each in kept) for item in sent)
    return bool(kept == sent)

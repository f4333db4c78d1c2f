"""Moves a payload's schema to another registry, where it gets another id."""

from dataclasses import dataclass, replace
from uuid import UUID

from clusters.codecs.framing import Tag, id_prefix, schema_header
from clusters.codecs.registry import Reference, Registry, StoredSchema
from clusters.kafka.records import Record


@dataclass(frozen=True)
class Translation:
    part: str
    tag: Tag
    schema: StoredSchema
    # Each after those that it refers to.
    referenced: dict[Reference, StoredSchema]

    def register(self, registry: Registry, subject: str) -> StoredSchema:
        """References keep their subjects, but may get other version numbers there."""
        moved: dict[Reference, Reference] = {}

        def register(subject: str, schema: StoredSchema) -> StoredSchema:
            references = tuple(moved.get(each, each) for each in schema.references)
            return registry.register(subject, replace(schema, references=references))

        for reference, schema in self.referenced.items():
            version = register(reference.subject, schema).version
            moved[reference] = reference._replace(version=version or reference.version)
        return register(subject, self.schema)

    def relabel(self, record: Record, registered: StoredSchema) -> Record:
        """Only the bytes that name the schema change."""
        by_guid = self.tag.schema_guid and registered.guid
        name = b"\1" + UUID(registered.guid).bytes if by_guid else id_prefix(registered.id)
        carrier = name + self.tag.carrier[len(self.tag.name) :]
        if self.tag.in_header:
            old = (schema_header(self.part), self.tag.carrier)
            headers = [(old[0], carrier) if header == old else header for header in record.headers]
            return record._replace(headers=headers)
        return (
            record._replace(key=carrier) if self.part == "key" else record._replace(value=carrier)
        )

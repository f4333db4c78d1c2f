"""The Schema Registry, and encoding with its schemas."""

from contextlib import suppress
from dataclasses import replace

from clusters.codecs.decoder import decoder_for
from clusters.codecs.formats import registered_schema
from clusters.codecs.framing import EncodedSchemaId
from clusters.codecs.translation import Translation
from clusters.errors import ClusterError, NotFound, OutOfScope, PolicyError, RequestError
from clusters.kafka.records import Record
from clusters.producing.payloads import Payload, encode_text, encode_with_rule, encode_with_schema
from clusters.registry.client import RegistryClient, registry_for
from clusters.registry.schemas import StoredSchema
from clusters.scoped.base import ScopedApi


class ScopedSchemas(ScopedApi):
    """An id is in scope if a readable subject has it. Stored records decode whatever their id."""

    def require_registry(self) -> None:
        self._registry()

    def find(self, subject: str, version: int, schema_id: int) -> tuple[StoredSchema, bool]:
        """By id if there is one; version 0 is the latest. True if it has hidden references."""
        schema = self._find(subject, version, schema_id)
        visible = tuple(it for it in schema.references if self._scope.allows("subject", it.subject))
        return replace(schema, references=visible), visible != schema.references

    def versions(self, subject: str) -> list[int]:
        return self._registry().versions(self._scope.check("subject", subject))

    def users(self, schema_id: int) -> list[tuple[str, int]]:
        """The subjects and versions under which a schema is registered."""
        users = self._registry().users(schema_id)
        return [user for user in users if self._scope.allows("subject", user[0])]

    def message_types(self, schema: StoredSchema) -> list[str] | None:
        return registered_schema(self._registry(), schema.id, schema.subject).message_types

    def encode(
        self, text: str, subject: str, version: int, schema_id: int, message_type: str
    ) -> Payload:
        schema = self._find(subject, version, schema_id)
        return encode_with_schema(self._registry(), schema, message_type, text, subject)

    def encode_without_schema(self, topic: str, part: str, text: str) -> Payload:
        """In the topic's configured format, or else as UTF-8."""
        if rule := self._decoding.rule_for(self._scope.check("topic", topic), part):
            return encode_with_rule(rule, text)
        subject = f"{topic}-{part}"
        if self._decoding.registry and self._scope.allows("subject", subject):
            with suppress(ClusterError):
                self._registry().versions(subject)
                return encode_text(text, part, subject)
        return encode_text(text, part, "")

    def check_ids(self, topic: str, record: Record) -> None:
        """For bytes that the caller gave: decoding them would show the fields of any schema."""
        if not (self._scope.limited and self._decoding.registry):
            return
        for part, tag in self._schema_ids(topic, record).items():
            self._by_id(tag.schema, f"{topic}-{part}")

    def foreign_to(
        self, other: "ScopedSchemas", topic: str, record: Record
    ) -> dict[str, EncodedSchemaId]:
        """The parts of a record whose schema id would mean nothing to the other's registry."""
        ours, theirs = self._decoding.registry, other._decoding.registry
        if ours and theirs and ours.addresses == theirs.addresses:
            return {}
        return self._schema_ids(topic, record)

    def translations(
        self, topic: str, tags: dict[str, EncodedSchemaId], other: "ScopedSchemas", other_topic: str
    ) -> list[Translation]:
        """What `other.register` needs for each tag."""
        if not tags:
            return []
        registry = self._registry()
        other._registry().check()
        translations = []
        for part, tag in tags.items():
            subject = self._scope.check("subject", f"{topic}-{part}")
            try:
                schema = self._by_id(tag.schema, subject)
            except NotFound:
                # Without the id, which may be four bytes of a masked value.
                hidden = ", or it is outside this endpoint's scope" if self._scope.limited else ""
                raise RequestError(
                    f"The source's registry does not have the {part}'s schema{hidden}."
                ) from None
            referenced = registry.referenced_by(schema)
            if not all(self._scope.allows("subject", it.subject) for it in referenced.values()):
                raise PolicyError(
                    f"The {part}'s schema refers to one outside this endpoint's scope, which "
                    "translate_schema would have to copy."
                )
            translations.append(Translation(part, tag, schema, referenced))
            other._check_writable(translations[-1], f"{other_topic}-{part}")
        return translations

    def register(self, translation: Translation, subject: str) -> StoredSchema:
        self._check_writable(translation, subject)
        return translation.register(self._registry(), subject)

    def _schema_ids(self, topic: str, record: Record) -> dict[str, EncodedSchemaId]:
        decoder = decoder_for(self._decoding, self._masking, self._scope.check("topic", topic))
        tags = {
            "key": decoder.unmasked_keys.schema_id(record.key, record.headers),
            "value": decoder.unmasked_values.schema_id(record.value, record.headers),
        }
        # A key that is a binary number also begins with a zero byte, and must keep the next four.
        key = decoder.unmasked_keys.decode(record.key, record.headers)
        if self._decoding.registry and key.error and not key.registry_unreachable:
            del tags["key"]
        return {part: tag for part, tag in tags.items() if tag}

    def _check_writable(self, translation: Translation, subject: str) -> None:
        for name in (subject, *(reference.subject for reference in translation.referenced)):
            self._scope.check("subject", name, write=True)

    def _find(self, subject: str, version: int, schema_id: int) -> StoredSchema:
        registry = self._registry()
        if min(version, schema_id) < 0 or max(version, schema_id) >= 2**31:
            raise RequestError(
                "A schema's id and version must not be negative, and must fit in 31 bits."
            )
        # Beside an id, a topic's subject only says in which context to look.
        is_hint = self._scope.limited and schema_id and self._scope.is_topic_subject(subject)
        if subject and not is_hint:
            self._scope.check("subject", subject)
        if schema_id:
            return self._by_id(schema_id, subject)
        try:
            return registry.by_subject(subject, version)
        except NotFound:
            if self._scope.limited and not self._versions_if_any(subject):
                raise self._scope.not_found("subject", subject) from None
            raise

    def _by_id(self, id_or_guid: int | str, subject: str) -> StoredSchema:
        if not self._scope.limited:
            return self._registry().by_id(id_or_guid, subject)
        error = NotFound
        with suppress(NotFound):
            schema = self._registry().by_id(id_or_guid, subject)
            if self._has_readable_subject(schema, subject):
                return schema
            error = OutOfScope
        raise error(
            f"Schema {id_or_guid} does not exist on cluster {self._connection.name!r}, or is "
            "outside this endpoint's scope."
        )

    def _has_readable_subject(self, schema: StoredSchema, subject: str) -> bool:
        registry = self._registry()
        if schema.id:
            # Each context numbers its own schemas.
            users = registry.users(schema.id, subject if subject.startswith(":.") else "")
            return any(self._scope.allows("subject", name) for name, _ in users)
        # It was found by its GUID, for which a registry lists no subjects.
        return self._scope.allows("subject", subject) and any(
            registry.by_subject(subject, version).text == schema.text
            for version in reversed(registry.versions(subject))
        )

    def _versions_if_any(self, subject: str) -> list[int]:
        with suppress(NotFound):
            return self.versions(subject)
        return []

    def _registry(self) -> RegistryClient:
        if self._decoding.registry is None:
            name = self._connection.name
            raise RequestError(f"The cluster {name} has no Schema Registry configured.")
        return registry_for(self._decoding.registry)

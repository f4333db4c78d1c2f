"""The Schema Registry, and encoding with its schemas."""

from contextlib import suppress
from dataclasses import replace

from clusters.codecs.decoder import decoder_for
from clusters.codecs.formats import registered_schema
from clusters.codecs.framing import EncodedSchemaId
from clusters.codecs.translation import Translation
from clusters.errors import ClusterError, NotFound, RequestError
from clusters.kafka.records import Record
from clusters.producing.payloads import Payload, encode_text, encode_with_rule, encode_with_schema
from clusters.registry.client import RegistryClient, registry_for
from clusters.registry.schemas import StoredSchema
from clusters.scoped.base import ScopedApi


class ScopedSchemas(ScopedApi):
    def require_registry(self) -> None:
        self._registry()

    def find(self, subject: str, version: int, schema_id: int) -> StoredSchema:
        """By id if there is one; version 0 is the latest."""
        schema = self._find(subject, version, schema_id)
        visible = (it for it in schema.references if self._scope.allows("subject", it.subject))
        return replace(schema, references=tuple(visible))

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

    def foreign_to(
        self, other: "ScopedSchemas", topic: str, record: Record
    ) -> dict[str, EncodedSchemaId]:
        """The parts of a record whose schema id would mean nothing to the other's registry."""
        ours, theirs = self._decoding.registry, other._decoding.registry
        if ours and theirs and ours.addresses == theirs.addresses:
            return {}
        decoder = decoder_for(self._decoding, self._masking, self._scope.check("topic", topic))
        tags = {
            "key": decoder.unmasked_keys.schema_id(record.key, record.headers),
            "value": decoder.unmasked_values.schema_id(record.value, record.headers),
        }
        # A key that is a binary number also begins with a zero byte, and must keep the next four.
        key = decoder.unmasked_keys.decode(record.key, record.headers)
        if ours and key.error and not key.registry_unreachable:
            del tags["key"]
        return {part: tag for part, tag in tags.items() if tag}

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
                schema = registry.by_id(tag.schema, subject)
            except NotFound:
                # Without the id, which may be four bytes of a masked value.
                raise RequestError(
                    f"The source's registry does not have the {part}'s schema."
                ) from None
            translations.append(Translation(part, tag, schema, registry.referenced_by(schema)))
            other._check_writable(translations[-1], f"{other_topic}-{part}")
        return translations

    def register(self, translation: Translation, subject: str) -> StoredSchema:
        self._check_writable(translation, subject)
        return translation.register(self._registry(), subject)

    def _check_writable(self, translation: Translation, subject: str) -> None:
        for name in (subject, *(reference.subject for reference in translation.referenced)):
            self._scope.check("subject", name, write=True)

    def _find(self, subject: str, version: int, schema_id: int) -> StoredSchema:
        registry = self._registry()
        if min(version, schema_id) < 0 or max(version, schema_id) >= 2**31:
            raise RequestError(
                "A schema's id and version must not be negative, and must fit in 31 bits."
            )
        if subject:
            self._scope.check("subject", subject)
        if schema_id:
            return registry.by_id(schema_id, subject)
        return registry.by_subject(subject, version)

    def _registry(self) -> RegistryClient:
        if self._decoding.registry is None:
            name = self._connection.name
            raise RequestError(f"The cluster {name} has no Schema Registry configured.")
        return registry_for(self._decoding.registry)

"""Subjects, versions and ids. Ids count from 1 in each context; a GUID follows the content."""

import hashlib
import json
import re
import uuid
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

QUALIFIED_SUBJECT = re.compile(r":(\.[^:]*):(.*)")
DEFAULT_CONTEXT = "."


class RegistryError(Exception):
    """Confluent's error codes begin with the HTTP status: 40401 is a 404."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = int(str(code)[:3])


class SandboxReference(NamedTuple):
    name: str
    subject: str
    version: int


@dataclass(frozen=True)
class SandboxSchema:
    text: str
    type: str
    references: tuple[SandboxReference, ...]
    # Its `metadata` and `ruleSet`, which are kept and never read.
    contract: dict[str, Any]

    @classmethod
    def from_request(cls, body: dict[str, Any]) -> Self:
        try:
            text, kind = body["schema"], body.get("schemaType") or "AVRO"
            if kind != "PROTOBUF":
                text = json.dumps(json.loads(text), separators=(",", ":"), ensure_ascii=False)
            references = tuple(SandboxReference(**r) for r in body.get("references") or ())
            contract = {name: body[name] for name in ("metadata", "ruleSet") if body.get(name)}
            return cls(text, kind, references, contract)
        except (KeyError, TypeError, ValueError) as error:
            raise RegistryError(42201, f"Invalid schema: {error!r}") from None

    @property
    def guid(self) -> str:
        return str(uuid.UUID(bytes=hashlib.sha256(repr(self).encode()).digest()[:16]))


class Version(NamedTuple):
    subject: str
    version: int
    id: int
    schema: SandboxSchema


def context_of(subject: str) -> str:
    qualified = QUALIFIED_SUBJECT.fullmatch(subject)
    return qualified[1] if qualified else DEFAULT_CONTEXT


def qualify(subject: str, context: str) -> str:
    """The subject's one spelling: with its context in front, unless that is the default."""
    if qualified := QUALIFIED_SUBJECT.fullmatch(subject):
        context, subject = qualified.groups()
    return subject if context == DEFAULT_CONTEXT else f":{context}:{subject}"


class Store:
    def __init__(self) -> None:
        self.subjects: dict[str, list[Version]] = {}
        self.contexts: defaultdict[str, list[SandboxSchema]] = defaultdict(
            list, {DEFAULT_CONTEXT: []}
        )

    def register(self, subject: str, schema: SandboxSchema) -> Version:
        subject = qualify(subject, DEFAULT_CONTEXT)
        try:
            self.referenced(subject, schema)
        except RegistryError as error:
            raise RegistryError(42201, f"Invalid schema reference: {error}") from None
        schemas = self.contexts[context_of(subject)]
        if schema not in schemas:
            schemas.append(schema)
        versions = self.subjects.setdefault(subject, [])
        if all(known.schema != schema for known in versions):
            versions.append(Version(subject, len(versions) + 1, schemas.index(schema) + 1, schema))
        return self.lookup(subject, schema)

    def versions(self, subject: str) -> list[Version]:
        if versions := self.subjects.get(qualify(subject, DEFAULT_CONTEXT)):
            return versions
        raise RegistryError(40401, f"Subject '{subject}' not found.")

    def version(self, subject: str, number: str) -> Version:
        versions = self.versions(subject)
        if number in ("latest", "-1"):
            return versions[-1]
        if not number.isdecimal() or int(number) == 0:
            raise RegistryError(42202, f"The specified version '{number}' is not valid.")
        if int(number) > len(versions):
            raise RegistryError(40402, f"Version {number} not found.")
        return versions[int(number) - 1]

    def lookup(self, subject: str, schema: SandboxSchema) -> Version:
        for version in self.versions(subject):
            if version.schema == schema:
                return version
        raise RegistryError(40403, "Schema not found")

    def with_id(self, schema_id: int, subject: str) -> list[Version]:
        """Every use of an id in the subject's context.

        An unqualified subject that has the id only in another context finds it there.
        """
        uses = [v for versions in self.subjects.values() for v in versions if v.id == schema_id]
        contexts = [context_of(subject)]
        if subject and not QUALIFIED_SUBJECT.fullmatch(subject):
            named = [v for v in uses if v.subject == qualify(subject, context_of(v.subject))]
            contexts = sorted(context_of(v.subject) for v in named) or contexts
        if found := [v for v in uses if context_of(v.subject) == contexts[0]]:
            return found
        raise RegistryError(40403, f"Schema {schema_id} not found")

    def with_guid(self, guid: str) -> list[Version]:
        uses = [v for versions in self.subjects.values() for v in versions if v.schema.guid == guid]
        if not uses:
            raise RegistryError(40403, f"Schema {guid} not found")
        return uses

    def referenced(self, subject: str, schema: SandboxSchema) -> dict[str, SandboxSchema]:
        """Everything that a schema imports, directly or not, by the name it is imported under."""
        found: dict[str, SandboxSchema] = {}
        for name, target, number in schema.references:
            version = self.version(qualify(target, context_of(subject)), str(number))
            found |= {name: version.schema, **self.referenced(version.subject, version.schema)}
        return found

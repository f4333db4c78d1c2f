from pydantic import Field

from clusters.codecs.decoded import BadSchema
from clusters.codecs.registry import Registry, StoredSchema
from tools.batch import bulk_tool, for_each
from tools.context import ToolContext
from tools.errors import Failure, ToolError
from tools.messages.sending import registry_of
from tools.shapes import Input, Integer, Output


class SchemaAddress(Input):
    subject: str = ""
    version: Integer = 0
    id: Integer = 0


class SubjectVersion(Output):
    subject: str
    version: int


class SchemaReference(SubjectVersion):
    name: str


class RegisteredSchema(Output):
    schema_id: int
    subject: str = ""
    version: int | None = None
    versions: list[int] = []
    type: str
    text: str = Field(alias="schema")
    references: list[SchemaReference]
    message_types: list[str] | None
    used_by: list[SubjectVersion] | None
    warnings: list[str] = []


@bulk_tool(max_items=100)
def get_schema(
    context: ToolContext, items: list[SchemaAddress]
) -> list[RegisteredSchema | Failure]:
    """Read a Schema Registry schema by subject (usually <topic>-value; latest version by default)
    or by id. Read it before produce_message: a sample may not show every field or enum value.
    """
    registry = registry_of(context.here)
    return for_each(lambda item: _describe(registry, item), items)


def find_schema(registry: Registry, subject: str, version: int, schema_id: int) -> StoredSchema:
    """By id if there is one; version 0 is the latest."""
    if min(version, schema_id) < 0 or max(version, schema_id) >= 2**31:
        raise ToolError("A schema's id and version must not be negative, and must fit in 31 bits.")
    if schema_id:
        return registry.by_id(schema_id, subject)
    return registry.by_subject(subject, version)


def _describe(registry: Registry, item: SchemaAddress) -> RegisteredSchema:
    if bool(item.subject) == bool(item.id):
        raise ToolError("Give exactly one of subject and id.")
    schema = find_schema(registry, item.subject, item.version, item.id)
    message_types, warnings = None, []
    if schema.format == "protobuf":
        try:
            message_types = registry.compiled(schema.id, schema.subject).message_types
        except BadSchema as error:
            warnings.append(f"Its message types are unknown. {error}")
    users = registry.users(schema.id) if item.id else None
    return RegisteredSchema(
        schema_id=schema.id,
        subject=schema.subject,
        version=schema.version,
        versions=registry.versions(item.subject) if item.subject else [],
        type=schema.format,
        text=schema.text,
        references=[SchemaReference(**each._asdict()) for each in schema.references],
        message_types=message_types,
        used_by=None if users is None else [SubjectVersion(subject=s, version=v) for s, v in users],
        warnings=warnings,
    )

from pydantic import Field

from clusters.codecs.decoded import BadSchema
from clusters.codecs.rendering import MAX_VALUE_BYTES, cut_bytes
from clusters.errors import Failure, RequestError
from clusters.registry.client import Registry, StoredSchema
from clusters.results import Output
from tools.arguments import Input, Integer, amount
from tools.batch import bulk_tool, for_each
from tools.budget import CONTENT_LIMIT, CallBudget, budget_of
from tools.context import ToolContext
from tools.cutting import cut_notice
from tools.messages.sending import registry_of


class SchemaAddress(Input):
    subject: str = ""
    version: Integer = 0
    id: Integer = 0


class SchemaRequest(SchemaAddress):
    max_bytes: Integer = amount(32_768, ceiling=MAX_VALUE_BYTES)
    limit: Integer = amount(100, ceiling=100_000)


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
    truncated: bool = False
    references: list[SchemaReference]
    message_types: list[str] | None
    used_by: list[SubjectVersion] | None
    warnings: list[str] = []


@bulk_tool(max_items=100)
def get_schema(
    context: ToolContext, items: list[SchemaRequest]
) -> list[RegisteredSchema | Failure]:
    """Read a Schema Registry schema by subject (usually <topic>-value; latest version by default)
    or by id. Read it before produce_message: a sample may not show every field or enum value.
    """
    registry, budget = registry_of(context.here), budget_of(context)
    return for_each(lambda item: _describe(registry, budget, item), items)


def find_schema(registry: Registry, subject: str, version: int, schema_id: int) -> StoredSchema:
    """By id if there is one; version 0 is the latest."""
    if min(version, schema_id) < 0 or max(version, schema_id) >= 2**31:
        raise RequestError(
            "A schema's id and version must not be negative, and must fit in 31 bits."
        )
    if schema_id:
        return registry.by_id(schema_id, subject)
    return registry.by_subject(subject, version)


def _describe(registry: Registry, budget: CallBudget, item: SchemaRequest) -> RegisteredSchema:
    if bool(item.subject) == bool(item.id):
        raise RequestError("Give exactly one of subject and id.")
    schema = find_schema(registry, item.subject, item.version, item.id)
    message_types, warnings = None, []
    if schema.format == "protobuf":
        try:
            message_types = registry.compiled(schema.id, schema.subject).message_types
        except BadSchema as error:
            warnings.append(f"Its message types are unknown. {error}")
    users = registry.users(schema.id) if item.id else None
    versions = registry.versions(item.subject) if item.subject else []
    text = budget.cut(asked := cut_bytes(schema.text, item.max_bytes))
    if len(text) < len(asked):
        warnings.append(f"schema is cut: {CONTENT_LIMIT}. Ask for it alone.")
    elif len(text) < len(schema.text):
        size = len(schema.text.encode(errors="replace"))
        warnings.append(f"schema is cut. For all of it, raise max_bytes to {size}.")
    lists = {"versions (the newest)": versions, "message_types": message_types, "used_by": users}
    for field, entries in lists.items():
        warnings += cut_notice(field, len(entries or ()), item.limit, "Raise limit for the rest.")
    return RegisteredSchema(
        schema_id=schema.id,
        subject=schema.subject,
        version=schema.version,
        versions=versions[-item.limit :],
        type=schema.format,
        text=text,
        truncated=len(text) < len(schema.text),
        references=[SchemaReference(**each._asdict()) for each in schema.references],
        message_types=message_types and message_types[: item.limit],
        used_by=None
        if users is None
        else [SubjectVersion(subject=s, version=v) for s, v in users[: item.limit]],
        warnings=warnings,
    )

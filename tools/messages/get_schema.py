from pydantic import Field

from clusters.call_budget import CONTENT_LIMIT, CallBudget
from clusters.codecs.formats import FORMATS
from clusters.codecs.rendering import MAX_VALUE_BYTES, cut_bytes
from clusters.errors import Failure, RequestError
from clusters.registry.schemas import BadSchema
from clusters.results import Output
from clusters.scoped.schemas import ScopedSchemas
from tools.arguments import Input, Integer, SchemaId, SubjectName, amount
from tools.batch import bulk_tool, for_each
from tools.budget import budget_of
from tools.context import ToolContext
from tools.cutting import cut_notice


class SchemaAddress(Input):
    subject: SubjectName = ""
    version: Integer = 0
    id: SchemaId = 0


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
    schemas, budget = context.here.cluster.schemas, budget_of(context)
    schemas.require_registry()
    return for_each(lambda item: _describe(schemas, budget, item), items)


def _describe(schemas: ScopedSchemas, budget: CallBudget, item: SchemaRequest) -> RegisteredSchema:
    if bool(item.subject) == bool(item.id):
        raise RequestError("Give exactly one of subject and id.")
    schema, refers_further = schemas.find(item.subject, item.version, item.id)
    message_types, warnings = None, []
    if refers_further:
        warnings.append("references leaves out the subjects outside this endpoint's scope.")
    if FORMATS[schema.format].schema == "proto":
        try:
            message_types = schemas.message_types(schema)
        except BadSchema as error:
            warnings.append(f"Its message types are unknown. {error}")
    users = schemas.users(schema.id) if item.id else None
    versions = schemas.versions(item.subject) if item.subject else []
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

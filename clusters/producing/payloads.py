"""Encodes a caller's key or value, with warnings about the result."""

from contextlib import suppress
from typing import NamedTuple

from clusters.codecs.documents import OPENS_JSON
from clusters.codecs.encoding import EncodedPayload, encode_by_rule, encode_by_schema
from clusters.codecs.plain import guess, json_with_nan
from clusters.codecs.settings import FormatRule
from clusters.errors import RequestError
from clusters.registry.client import RegistryClient
from clusters.registry.schemas import StoredSchema
from clusters.results import Output


class SchemaReport(Output):
    format: str
    schema_id: int | None = None
    subject: str = ""
    version: int | None = None
    message_type: str = ""


class Payload(NamedTuple):
    data: bytes | None
    report: SchemaReport | None = None
    warnings: tuple[str, ...] = ()

    @property
    def encoding(self) -> str:
        if self.report is None:
            return "as given"
        schema = f" with schema {self.report.schema_id}" if self.report.schema_id else ""
        return self.report.format + schema


def encode_text(text: str, part: str, registered_subject: str) -> Payload:
    """`registered_subject` is the part's subject if the registry has it."""
    data, warnings = text.encode(), []
    if registered_subject:
        warnings.append(
            f"The registry has the subject {registered_subject}, but this {part} is plain text, "
            f"which consumers that expect the schema cannot read. To use it, pass {part}_schema."
        )
    return Payload(data, warnings=(*warnings, *_invalid_json_warning(data, part)))


def encode_with_rule(rule: FormatRule, text: str) -> Payload:
    return _with_report(encode_by_rule(rule, text))


def encode_with_schema(
    registry: RegistryClient, schema: StoredSchema, message_type: str, text: str, subject: str
) -> Payload:
    unchecked = _unapplied_rules(schema)
    part = _with_report(encode_by_schema(registry, schema, message_type, text, subject))
    return part._replace(warnings=part.warnings + unchecked)


def _unapplied_rules(schema: StoredSchema) -> tuple[str, ...]:
    """A producer's serializer runs a schema's rules, and this server has none that does."""
    kinds = {
        rule.get("kind")
        for rule in schema.rules
        if rule.get("mode") in ("WRITE", "WRITEREAD") and not rule.get("disabled")
    }
    if kinds - {"CONDITION"}:
        raise RequestError(
            f"Schema {schema.id} has rules that encrypt or change data as it is written. This "
            "server cannot run them, so it would store fields in clear. Use copy_message or the "
            "application's own producer."
        )
    return (f"The conditions in the rules of schema {schema.id} are not checked.",) if kinds else ()


def _with_report(written: EncodedPayload) -> Payload:
    encoded, codec, schema = written
    report = SchemaReport(format=codec.format, message_type=codec.message_type)
    if schema:
        place = {"schema_id": schema.id, "subject": schema.subject, "version": schema.version}
        report = report.model_copy(update=place)
    return Payload(encoded.data, report, encoded.warnings)


def _invalid_json_warning(data: bytes, part: str) -> tuple[str, ...]:
    """Not refused, since a poison message may be what a test wants."""
    with suppress(RecursionError):
        if OPENS_JSON.match(data) and not (guess(data).structured or json_with_nan(data)):
            return (
                f"The {part} begins like JSON but is not valid JSON. If it came from a result "
                "marked truncated, read it again with a larger max_value_bytes.",
            )
    return ()

"""From the key or value that a caller gives to its bytes, with what they should know of them."""

from contextlib import suppress
from typing import NamedTuple

from clusters.codecs.decoded import Unfit
from clusters.codecs.documents import OPENS_JSON
from clusters.codecs.encoding import Written, encode_by_rule, encode_by_schema
from clusters.codecs.plain import given_base64, guess, json_with_nan
from clusters.errors import ClusterError, QuotingError, RequestError
from clusters.registry.client import StoredSchema
from tools.context import Access
from tools.messages.get_schema import SchemaAddress, find_schema
from tools.messages.sending import SchemaReport, registry_of


class SchemaChoice(SchemaAddress):
    message_type: str = ""


class Part(NamedTuple):
    data: bytes | None
    report: SchemaReport | None = None
    warnings: tuple[str, ...] = ()

    @property
    def encoding(self) -> str:
        if self.report is None:
            return "as given"
        schema = f" with schema {self.report.schema_id}" if self.report.schema_id else ""
        return self.report.format + schema


def encode_part(
    access: Access,
    topic: str,
    encoding: str,
    part: str,
    text: str | None,
    choice: SchemaChoice | None,
) -> Part:
    if text is None:
        return Part(None)
    subject, rule = f"{topic}-{part}", access.decoding.rule_for(topic, part)
    try:
        if encoding == "base64":
            return Part(given_base64(text))
        if choice:
            return _by_schema(access, choice, choice.subject or subject, text)
        if rule:
            return _reported(encode_by_rule(rule, text))
    except Unfit as error:
        raise QuotingError(f"The {part} cannot be encoded", str(error)) from None
    data = text.encode()
    return Part(data, warnings=_schema_reminder(access, subject, part) + _broken_json(data, part))


def _by_schema(access: Access, choice: SchemaChoice, subject: str, text: str) -> Part:
    registry = registry_of(access)
    schema = find_schema(registry, subject, choice.version, choice.id)
    unchecked = _unapplied_rules(schema)
    part = _reported(encode_by_schema(registry, schema, choice.message_type, text, subject))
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


def _reported(written: Written) -> Part:
    encoded, codec, schema = written
    report = SchemaReport(format=codec.format, message_type=codec.message_type)
    if schema:
        place = {"schema_id": schema.id, "subject": schema.subject, "version": schema.version}
        report = report.model_copy(update=place)
    return Part(encoded.data, report, encoded.warnings)


def _schema_reminder(access: Access, subject: str, part: str) -> tuple[str, ...]:
    if access.decoding.registry:
        with suppress(ClusterError):
            registry_of(access).versions(subject)
            return (
                f"The registry has the subject {subject}, but this {part} is plain text, which "
                f"consumers that expect the schema cannot read. To use it, pass {part}_schema.",
            )
    return ()


def _broken_json(data: bytes, part: str) -> tuple[str, ...]:
    """Not refused, since a poison message may be what a test wants."""
    with suppress(RecursionError):
        if OPENS_JSON.match(data) and not (guess(data).structured or json_with_nan(data)):
            return (
                f"The {part} begins like JSON but is not valid JSON. If it came from a result "
                "marked truncated, read it again with a larger max_value_bytes.",
            )
    return ()

"""JSON Schemas of a tool, in the subset that every model provider accepts."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue


class _Lean(GenerateJsonSchema):
    """Leaves out what costs an agent tokens and tells it nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        noise = ("title", "description", "additionalProperties")
        generated = super().model_schema(schema)
        return {key: value for key, value in generated.items() if key not in noise}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        if not generated.get("default"):
            generated.pop("default", None)
        return generated


class _Portable(_Lean):
    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def literal_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().literal_schema(schema)
        if "const" in generated:
            generated["enum"] = [generated.pop("const")]
        return generated


def input_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Has no `$ref` and no `anyOf`: one of either makes some providers refuse every tool."""
    schema = model.model_json_schema(schema_generator=_Portable)
    inlined: dict[str, Any] = _inline(schema, schema.pop("$defs", {}))
    return inlined


def output_schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=_Lean, mode="serialization")


def _inline(node: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(node, list):
        return [_inline(entry, definitions) for entry in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    return {key: _inline(value, definitions) for key, value in node.items() if key != "$ref"}

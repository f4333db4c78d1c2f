"""The tags of a JSON Schema's properties. Each subschema that might apply counts."""

from collections.abc import Iterator
from typing import Any

from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7

from clusters.codecs.json_schema import JsonSchemaCodec
from clusters.codecs.tagged_types import ANY_ITEM, ANY_NAME, Member, TaggedType, inline_tags
from clusters.registry.schemas import BadSchema

# Keywords that hold a subschema or a list of them, by the step to where those apply.
_SUBSCHEMAS = {
    None: ("allOf", "anyOf", "oneOf", "if", "then", "else", "contentSchema", "propertyNames"),
    ANY_ITEM: ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    ANY_NAME: ("additionalProperties", "unevaluatedProperties"),
}
# And those that hold an object of them.
_OBJECTS = {"dependencies": None, "dependentSchemas": None, "patternProperties": ANY_NAME}
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def tagged_type(codec: JsonSchemaCodec) -> TaggedType:
    known: dict[int, TaggedType] = {}

    def convert(schema: Any, resolver: Any) -> TaggedType:
        if not isinstance(schema, dict):
            return TaggedType()
        if id(schema) not in known:
            tagged = known[id(schema)] = TaggedType(inline_tags(schema))
            for target in map(schema.get, _REFERENCES):
                if isinstance(target, str):
                    found = resolver.lookup(target)
                    tagged.members.append(Member(None, convert(found.contents, found.resolver)))
            for step, inner in _subschemas(schema):
                within = resolver.in_subresource(DRAFT7.create_resource(inner))
                tagged.members.append(Member(step, convert(inner, within)))
        return known[id(schema)]

    try:
        root = codec.resource()
        return convert(root.contents, codec.registry().resolver_with_root(root))
    except (ValueError, TypeError, AttributeError, Unresolvable) as error:
        raise BadSchema(f"The JSON Schema cannot be used: {str(error)[:300]}.") from None


def _subschemas(schema: dict[str, Any]) -> Iterator[tuple[str | None, Any]]:
    found: list[tuple[str | None, Any]] = list(schema.get("properties", {}).items())
    for step, keywords in _SUBSCHEMAS.items():
        for held in map(schema.get, keywords):
            found += [(step, each) for each in (held if isinstance(held, list) else [held])]
    for keyword, step in _OBJECTS.items():
        found += [(step, each) for each in schema.get(keyword, {}).values()]
    return ((step, inner) for step, inner in found if isinstance(inner, dict))

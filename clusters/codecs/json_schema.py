"""JSON with a registered schema. It is shown as stored, and validated only when written."""

import json
from collections.abc import Iterable
from typing import Any

from clusters.codecs.decoded import Encoded, Unencodable
from clusters.codecs.plain import JsonCodec
from clusters.registry.schemas import BadSchema, SchemaText


class JsonSchemaCodec(JsonCodec):
    format = "json_schema"

    def __init__(self, text: str, references: Iterable[SchemaText]) -> None:
        self._text = text
        self._references = dict(references)

    def write(self, text: str) -> Encoded:
        encoded = super().write(text)
        if error := self._best_error(json.loads(text)):
            raise Unencodable(f"at {error.json_path}, {error.message[:500]}")
        return encoded

    def _best_error(self, document: Any) -> Any:
        from jsonschema import Draft7Validator, exceptions, validators
        from referencing import Registry, Resource
        from referencing.exceptions import NoSuchResource, Unresolvable
        from referencing.jsonschema import DRAFT7

        def retrieve(uri: str) -> Resource[Any]:
            """Only from the registry's references: a schema must not make us fetch a URL."""
            names = [n for n in self._references if f"/{uri}".endswith(f"/{n.lstrip('./')}")]
            if not names:
                raise NoSuchResource(uri)
            text = self._references[max(names, key=len)]
            return Resource.from_contents(json.loads(text), DRAFT7)

        try:
            schema = json.loads(self._text)
            validator = validators.validator_for(schema, default=Draft7Validator)
            validator.check_schema(schema)
            registry: Registry[Any] = Registry(retrieve=retrieve)  # type: ignore[call-arg]
            return exceptions.best_match(validator(schema, registry=registry).iter_errors(document))
        except (ValueError, Unresolvable, exceptions.SchemaError) as error:
            reason = str(error).partition("\n")[0][:300]
            raise BadSchema(f"The JSON Schema cannot be used: {reason}.") from None

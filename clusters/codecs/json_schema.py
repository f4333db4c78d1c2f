"""JSON with a registered schema. It is shown as stored, and validated only when written."""

import json
from collections.abc import Iterable
from functools import cache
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

    def resource(self) -> Any:
        return _resource(self._text)

    def registry(self) -> Any:
        """Of the registry's references only: a schema must not make us fetch a URL."""
        from referencing import Registry
        from referencing.exceptions import NoSuchResource

        resource_of = cache(_resource)

        def retrieve(uri: str) -> Any:
            names = [n for n in self._references if f"/{uri}".endswith(f"/{n.lstrip('./')}")]
            if not names:
                raise NoSuchResource(uri)
            return resource_of(self._references[max(names, key=len)])

        return Registry(retrieve=retrieve)  # type: ignore[call-arg]

    def _best_error(self, document: Any) -> Any:
        from jsonschema import Draft7Validator, exceptions, validators
        from referencing.exceptions import Unresolvable

        try:
            schema = json.loads(self._text)
            validator = validators.validator_for(schema, default=Draft7Validator)
            validator.check_schema(schema)
            errors = validator(schema, registry=self.registry()).iter_errors(document)
            return exceptions.best_match(errors)
        except (ValueError, Unresolvable, exceptions.SchemaError) as error:
            reason = str(error).partition("\n")[0][:300]
            raise BadSchema(f"The JSON Schema cannot be used: {reason}.") from None


def _resource(text: str) -> Any:
    from referencing import Resource
    from referencing.jsonschema import DRAFT7

    return Resource.from_contents(json.loads(text), DRAFT7)

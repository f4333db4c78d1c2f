"""The REST API's paths and the shapes of its answers."""

from typing import Any

from kafkamcp.sandbox.registry.store import RegistryError, SandboxSchema, Store, Version, context_of


def answer(store: Store, method: str, path: list[str], query: dict[str, str], body: Any) -> Any:
    subject = query.get("subject", "")

    def show(version: Version, *omitted: str) -> dict[str, Any]:
        shown = _show(store, version, query.get("format") == "serialized")
        return {key: value for key, value in shown.items() if key not in omitted}

    match [method, *path]:
        case ["GET"]:
            return {}
        case ["GET", "contexts"]:
            return sorted(store.contexts)
        case ["GET", "subjects"]:
            prefix = query.get("subjectPrefix", ":*:").removeprefix(":*:")
            return sorted(name for name in store.subjects if name.startswith(prefix))
        case ["POST", "subjects", name]:
            return show(store.lookup(name, SandboxSchema.from_request(body)))
        case ["GET", "subjects", name, "versions"]:
            return [known.version for known in store.versions(name)]
        case ["POST", "subjects", name, "versions"]:
            return show(store.register(name, SandboxSchema.from_request(body)), "subject")
        case ["GET", "subjects", name, "versions", number]:
            return show(store.version(name, number))
        case ["GET", "schemas", "types"]:
            return ["AVRO", "JSON", "PROTOBUF"]
        case ["GET", "schemas", "ids", number] if number.isdecimal():
            return show(store.with_id(int(number), subject)[0], "id", "subject", "version")
        case ["GET", "schemas", "ids", number, "subjects"] if number.isdecimal():
            return [use.subject for use in store.with_id(int(number), subject)]
        case ["GET", "schemas", "ids", number, "versions"] if number.isdecimal():
            uses = store.with_id(int(number), subject)
            return [{"subject": use.subject, "version": use.version} for use in uses]
        case ["GET", "schemas", "guids", guid]:
            return show(store.with_guid(guid)[0], "id", "subject", "version")
        case ["GET", "schemas", "guids", guid, "ids"]:
            ids = {context_of(use.subject): use.id for use in store.with_guid(guid)}
            return [{"context": context, "id": number} for context, number in ids.items()]
    raise RegistryError(404, "HTTP 404 Not Found")


def _show(store: Store, version: Version, serialized: bool) -> dict[str, Any]:
    schema, text = version.schema, version.schema.text
    if schema.type == "PROTOBUF":
        from kafkamcp.sandbox.registry import protobuf

        imports = store.referenced(version.subject, schema)
        text = (
            protobuf.as_serialized(text, {name: other.text for name, other in imports.items()})
            if serialized
            else protobuf.as_text(text)
        )
    shown = {**version._asdict(), "guid": schema.guid, "schema": text, **schema.contract}
    if schema.type != "AVRO":
        shown["schemaType"] = schema.type
    if schema.references:
        shown["references"] = [reference._asdict() for reference in schema.references]
    return shown

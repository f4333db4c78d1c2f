"""Files made from the tool declarations. `make generated` rewrites them."""

import json
import os

import django

from tests.support.server import CHECKOUT

SNAPSHOTS = CHECKOUT / "tests" / "tools" / "snapshots"

INTRODUCTION = """\
# Tools

<!-- Made from the tool declarations by `make generated`. -->

A batch tool takes its targets in `items` and answers `results[]{index, result | error}`,
`succeeded`, `failed`, `applied` and `atomic`. One item's error does not stop the others. A write
only previews unless `confirm` is true, and nothing is rolled back when a later item fails.

For a size, count or timeout, 0 selects the default. A result field marked `?` is left out when
empty. Unknown arguments are refused by name.
"""


def generated_files():
    from endpoints.catalogue import all_tools
    from endpoints.tool_list import listing
    from tools.catalogue import tools_by_family

    tools = {name: listing(name) for name in all_tools()}
    files = {
        SNAPSHOTS / f"{name}.json": json.dumps(tool, indent=1, ensure_ascii=False) + "\n"
        for name, tool in tools.items()
    }
    index = ["| Family | Tools |\n|---|---|"] + [
        f"| {family} | {', '.join(f'[`{tool.name}`](#{tool.name})' for tool in members)} |"
        for family, members in tools_by_family().items()
    ]
    sections = [
        _section(tools[tool.name]) for members in tools_by_family().values() for tool in members
    ]
    files[CHECKOUT / "docs" / "tools.md"] = "\n".join([INTRODUCTION, *index, "", *sections])
    return files


def _section(tool):
    arguments, output = tool["inputSchema"], tool["outputSchema"]
    definitions = output.get("$defs", {})
    hints = tool["annotations"]
    facts = ["Reads." if hints["readOnlyHint"] else "**Writes.**"]
    if items := arguments["properties"].get("items"):
        facts.append(f"Batch of up to {items['maxItems']}; the table describes one item.")
        arguments = items["items"]
        entry = _resolve(output["properties"]["results"], definitions)
        output = _resolve(entry["properties"]["result"], definitions)
    lines = [
        f"## {tool['name']}",
        "",
        tool["description"].replace("\n", "\n\n"),
        "",
        " ".join(facts),
    ]
    if rows := list(_argument_rows(arguments)):
        lines += ["", "| Argument | Type | Notes |", "|---|---|---|", *rows]
    return "\n".join([*lines, "", f"Result: `{_fields(output, definitions)}`", ""])


def _argument_rows(schema, prefix=""):
    for name, field in schema.get("properties", {}).items():
        notes = [
            "Required." if name in schema.get("required", ()) else "",
            field.get("description", "").replace("\n", " ").replace("|", "\\|"),
            f"One of {', '.join(f'`{one}`' for one in field['enum'])}." if "enum" in field else "",
            f"Default `{field['default']}`." if "default" in field else "",
            f"At most {field['maximum']:,}." if "maximum" in field else "",
        ]
        inner = field.get("items", field)
        kind = f"{inner['type']}[]" if "items" in field else field["type"]
        yield f"| `{prefix}{name}` | {kind} | {' '.join(filter(None, notes))} |"
        yield from _argument_rows(inner, f"{prefix}{name}{'[]' * ('items' in field)}.")


def _resolve(schema, definitions):
    """The object type inside an optional, a list or a reference."""
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        return definitions[schema["$ref"].rpartition("/")[2]]
    return _resolve(schema["items"], definitions) if "items" in schema else schema


def _fields(schema, definitions, depth=2):
    def describe(name, field):
        inner = _resolve(field, definitions)
        optional = "" if name in schema.get("required", ()) else "?"
        many = "[]" if "items" in field.get("anyOf", [field])[0] else ""
        nested = depth and "properties" in inner and _fields(inner, definitions, depth - 1)
        return name + optional + many + (f"{{{nested}}}" if nested else "")

    return ", ".join(describe(name, field) for name, field in schema["properties"].items())


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "kafkamcp.settings")
    django.setup()
    SNAPSHOTS.mkdir(parents=True, exist_ok=True)
    for stale in SNAPSHOTS.glob("*.json"):
        stale.unlink()
    for path, text in generated_files().items():
        path.write_text(text)

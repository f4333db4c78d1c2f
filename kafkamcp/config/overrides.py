"""Lays environment variables over a config file: KAFKA_MCP_ and the key's path in capitals."""

import re
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Any, get_args, get_origin

from kafkamcp.config.errors import Key
from kafkamcp.config.schema import ConfigBlock, ConfigFile

PREFIX = "KAFKA_MCP"


def variable_for(key: Key) -> str:
    return re.sub(r"[^A-Z0-9]", "_", "_".join(map(str, (PREFIX, *key))).upper())


def row_overrides(environment: Mapping[str, str]) -> list[tuple[str, str]]:
    """The variables that change what is loaded into the database."""
    sections = (variable_for(("clusters", "")), variable_for(("endpoints", "")))
    return sorted(item for item in environment.items() if item[0].startswith(sections))


def with_overrides(document: dict[str, Any], environment: Mapping[str, str]) -> Any:
    """Clusters, endpoints and list entries can be changed this way, but not added."""
    variables = {name: text for name, text in environment.items() if text}
    return _overridden(document, ConfigFile, (), variables)


def unknown_overrides(document: dict[str, Any], environment: Mapping[str, str]) -> list[str]:
    """Variables that name one of the file's clusters or endpoints, but none of its keys."""
    keys = list(_keys(document, ConfigFile, ()))
    rows = {key[:2] for key in keys if key[0] in ("clusters", "endpoints") and len(key) > 2}
    starts, known = tuple(variable_for((*row, "")) for row in rows), set(map(variable_for, keys))
    # The file may also name one in an {env:...} reference.
    known |= set(re.findall(r"env:(\w+)", repr(document)))
    return sorted(
        name
        for name, text in environment.items()
        if text and name.startswith(starts) and name not in known
    )


def _keys(given: Any, kind: Any, key: Key) -> Iterator[Key]:
    if not (children := list(_children(given, kind))):
        yield key
    for step, child_kind in children:
        child = given[step] if isinstance(given, list) else (given or {}).get(step)
        yield from _keys(child, child_kind, (*key, step))


def _overridden(given: Any, kind: Any, key: Key, variables: Mapping[str, str]) -> Any:
    variable = variable_for(key)
    children = list(_children(given, kind))
    if not children:
        return variables.get(variable, given)
    if not any(name.startswith(f"{variable}_") for name in variables):
        return given
    # A copy, because YAML anchors let two keys share one block.
    changed = {} if given is None else given.copy()
    for step, child_kind in children:
        before = changed[step] if isinstance(step, int) else changed.get(step)
        if (after := _overridden(before, child_kind, (*key, step), variables)) is not None:
            changed[step] = after
    return changed or given


def _children(given: Any, kind: Any) -> Iterator[tuple[Any, Any]]:
    if get_origin(kind) is UnionType:
        kind = get_args(kind)[0]
    if _is_block(kind) and isinstance(given, dict | None):
        for name, field in kind.model_fields.items():
            yield kind.key_of(name), field.annotation
    elif get_origin(kind) is dict and isinstance(given, dict):
        yield from ((name, get_args(kind)[1]) for name in given)
    elif get_origin(kind) is list and _is_block(get_args(kind)[0]) and isinstance(given, list):
        yield from ((index, get_args(kind)[0]) for index in range(len(given)))


def _is_block(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, ConfigBlock)

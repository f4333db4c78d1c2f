"""Finds the config file and parses it."""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any

import yaml
from platformdirs import user_config_path

from kafkamcp.config.errors import ConfigError

LARGEST_FILE = 4 * 2**20


def find_config_file() -> Path | None:
    """CONFIG_FILE set to the null device means none, even where one would be found."""
    if named := os.environ.get("CONFIG_FILE"):
        return None if named == os.devnull else Path(named).expanduser().absolute()
    folders = (Path.cwd(), user_config_path("kafka-mcp", appauthor=False), Path("/etc"))
    candidates = (folder / f"kafka-mcp{suffix}" for folder in folders for suffix in _PARSERS)
    return next((path for path in candidates if path.is_file()), None)


def parse_file(path: Path) -> dict[str, Any]:
    parse = _PARSERS.get(path.suffix.lower())
    if parse is None:
        raise ConfigError(path, (), f"the name must end in one of {', '.join(_PARSERS)}")
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ConfigError(path, (), f"is over the limit of {LARGEST_FILE // 2**20} MiB")
        data = path.read_bytes()
        _refuse_no_break_spaces(data)
        document = parse(data)
    except OSError as error:
        raise ConfigError(path, (), f"cannot be read: {error.strerror}") from None
    except (UnicodeDecodeError, yaml.reader.ReaderError):
        raise ConfigError(path, (), "is not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        is_alias = "alias" in f"{error.context} {error.problem}"
        hint = "; put a value that begins with * in quotes" if is_alias else ""
        raise ConfigError(path, (), f"{line}{error.problem}{hint}") from None
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        raise ConfigError(path, (), f"is not valid {path.suffix[1:].upper()}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(path, (), str(error)) from None
    if not isinstance(document, dict | None):
        raise ConfigError(path, (), "must hold keys, such as clusters, at its top level")
    return document or {}


def _refuse_no_break_spaces(data: bytes) -> None:
    """Text copied from a web page has them, and they look like the spaces that syntax needs."""
    if found := re.search(rb'(?m)^[ \t-]*(?:[\w".-]+ ?[:=] ?)?\xc2\xa0', data):
        line = data.count(b"\n", 0, found.end()) + 1
        raise ValueError(f"line {line}: has a no-break space; type an ordinary one")


def _refuse_repeats(keys: Iterable[Hashable]) -> None:
    """YAML and JSON parsers let the last one win, which could undo a `read_only`."""
    for key, count in Counter(keys).items():
        if count > 1:
            raise ValueError(f"the key {key} is given twice in one block")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as typed: the password 0123 is not a number, nor the cluster `no` false."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(str(key.value) for key, _ in node.value)
        return node


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _refuse_repeats(key for key, _ in pairs)
    return dict(pairs)


def _yaml(data: bytes) -> Any:
    return yaml.load(data, _TextLoader)


_PARSERS: dict[str, Callable[[bytes], Any]] = {
    ".toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
    ".yaml": _yaml,
    ".yml": _yaml,
    ".json": lambda data: json.loads(data, object_pairs_hook=_json_object),
}

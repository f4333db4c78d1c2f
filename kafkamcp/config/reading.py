"""Defaults, then the file, then the environment."""

import hashlib
import os
from pathlib import Path

from platformdirs import user_data_path
from pydantic import ValidationError

from kafkamcp.config.errors import ConfigError
from kafkamcp.config.files import parse_file
from kafkamcp.config.overrides import unknown_overrides, variable_for, with_overrides
from kafkamcp.config.schema import ConfigFile

ERROR_MESSAGES = {
    "missing": "is required",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "string_type": "must be text",
    "list_type": "must be a list",
    "dict_type": "must be a block of keys",
}


def read_config(path: Path | None) -> ConfigFile:
    document = parse_file(path) if path else {}
    try:
        config = ConfigFile.model_validate(with_overrides(document, os.environ))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = error["loc"]
        source = variable_for(key) if os.environ.get(variable_for(key)) else path
        if error["type"] in ("unknown_key", "empty_key"):
            key = (*key, str(error["ctx"]["key"]))
        problem = ERROR_MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        raise ConfigError(source, key, problem) from None
    # A misspelt READ_ONLY, or a switch for a tool that the file does not list, must not be ignored.
    for variable in unknown_overrides(document, os.environ):
        raise ConfigError(variable, (), f"overrides no key of {path}, and cannot add one")
    if path and not config.clusters:
        raise ConfigError(path, ("clusters",), "at least one cluster is required")
    # Commenting out the last endpoint must not put a writable, unmasked one in its place.
    if "endpoints" in document and not config.endpoints:
        problem = "is empty; add an endpoint, or remove the key for a writable one per cluster"
        raise ConfigError(path, ("endpoints",), problem)
    return config


def default_data_dir(path: Path | None) -> Path:
    """Each file has one of its own, so that two files never see each other's clusters."""
    shared = user_data_path("kafka-mcp", appauthor=False)
    if path is None:
        return shared
    return shared / "configs" / f"{path.stem}-{hashlib.sha256(bytes(path)).hexdigest()[:12]}"

"""A setting may be `{env:VAR}` or `{file:/path}`, which each process reads for itself."""

import os
import re
from pathlib import Path

MAX_FILE_BYTES = 2**20

_REFERENCE = re.compile(r"\{(env|file):(.+)\}")


def is_reference(value: str) -> bool:
    return bool(_REFERENCE.fullmatch(value))


def resolve(value: str) -> str:
    """The value itself, or what it refers to. Raises `ValueError` if that is missing or empty."""
    if not (reference := _REFERENCE.fullmatch(value)):
        return value
    kind, name = reference.groups()
    if kind == "file":
        return _read(name)
    if not os.environ.get(name):
        raise ValueError(f"The environment variable {name} is unset or empty.")
    return os.environ[name]


def _read(path: str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"The file {path} is not UTF-8 text.") from None
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"The file {path} is larger than {MAX_FILE_BYTES:,} bytes.")
    if not text.strip():
        raise ValueError(f"The file {path} is empty.")
    return text.strip()

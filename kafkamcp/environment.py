"""Reads settings from the environment, so that a bad value names its variable."""

import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from pydantic import TypeAdapter

T = TypeVar("T")

# Any variable X may instead be given as X_FILE, the path of a file that holds its value.
env = environ.FileAwareEnv()


def setting(variable: str, parse: Callable[[str], T], default: T) -> T:
    text = env.str(variable, "").strip()
    try:
        return parse(text) if text else default
    except ValueError as error:
        raise ImproperlyConfigured(f"{variable} {error}") from None


def boolean(text: str) -> bool:
    with suppress(ValueError):
        return TypeAdapter(bool).validate_python(text)
    raise ValueError(f"must be true or false, not {text!r}")


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"must be a whole number, not {text!r}")
    return int(text)


def listed(variable: str) -> list[str]:
    return [entry.strip() for entry in env.list(variable, default=[]) if entry.strip()]


def json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        return TypeAdapter(dict[str, Any]).validate_json(text)
    raise ValueError("must be a JSON object")


def folder(text: str) -> Path:
    return Path(text).expanduser().absolute()


def log_level(text: str) -> str:
    if text.upper() not in ("DEBUG", "INFO", "WARN", "WARNING", "ERROR"):
        raise ValueError(f"must be debug, info, warn or error, not {text!r}")
    return text.upper()


def origin(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/"):
        raise ValueError(f"must look like https://kafka-mcp.example.com, not {text!r}")
    return f"{url.scheme}://{url.netloc}"


def redis_url(text: str) -> str:
    """Kombu takes an `ssl_cert_reqs` that it does not know for "none"."""
    modes = ["required", "optional", "none"]
    for given in parse_qs(urlsplit(text).query).get("ssl_cert_reqs", []):
        if given not in modes + [f"CERT_{mode.upper()}" for mode in modes]:
            raise ValueError(f"must have ssl_cert_reqs=required or none, not {given!r}")
    return text


def stored_secret(path: Path) -> str:
    """Generated once. Linking a finished file makes simultaneous first starts agree."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text().strip()

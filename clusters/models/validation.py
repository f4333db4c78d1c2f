"""Checks that several models share. No message quotes a value that could be a secret."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from clusters.references import resolve
from clusters.secrets import Secret


@contextmanager
def as_field_error(field: str) -> Iterator[None]:
    """Report a `ValueError` as a `ValidationError` of that field."""
    try:
        yield
    except ValueError as error:
        raise ValidationError({field: str(error)}) from None


def secret_text(field: str, secret: Secret) -> str:
    with as_field_error(field):
        return resolve(secret.reveal())


def token_text(field: str, secret: Secret) -> str:
    """An HTTP library that refuses a header quotes it, so a malformed token must stop here."""
    token = secret_text(field, secret).strip()
    if not re.fullmatch(r"[!-~]*", token):
        message = "A token is one word of ASCII, without 'Bearer' in front."
        raise ValidationError({field: message})
    return token


def split_list(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        absolute = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        absolute = False
    if not absolute or not url.isprintable():
        raise ValueError("Expected an absolute URL that begins with http:// or https://.")
    if "@" in parts.netloc:
        raise ValueError("A URL is stored and shown openly, so it cannot hold credentials.")

"""The name that Kafka gives by default to the holder of a credential, or "" if it shows none."""

import base64
import json
from functools import lru_cache

# As much as an audit record holds.
_LONGEST = 255


@lru_cache(maxsize=64)
def certificate_subject(pem: str) -> str:
    from cryptography import x509

    try:
        subject = x509.load_pem_x509_certificate(pem.encode()).subject
    except ValueError:
        return ""
    return _usable(subject.rfc4514_string())


def token_subject(token: str) -> str:
    """The `sub` claim of a JWT. The broker checks the signature."""
    try:
        return _usable(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"])
    except (LookupError, TypeError, ValueError):
        return ""


def _usable(name: object) -> str:
    return name[:_LONGEST] if isinstance(name, str) and name.isprintable() else ""

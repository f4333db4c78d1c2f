"""Text that is encrypted at rest, and stays encrypted in memory until it is asked for by name.

The key is derived from SECRET_KEY. Keys in SECRET_KEY_FALLBACKS can still decrypt.
"""

import base64
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models
from django.db.models.query_utils import DeferredAttribute
from django.utils.crypto import salted_hmac

if TYPE_CHECKING:
    _Field = models.Field["Secret | str", "Secret"]
else:
    _Field = models.Field


class UnreadableSecret(ValueError):
    def __init__(self) -> None:
        super().__init__(
            "A stored secret was encrypted with another key. Add that key to "
            "KAFKA_MCP_SECRET_KEY_FALLBACKS, or enter the secret again."
        )


@dataclass(frozen=True)
class Secret:
    """Printing, rendering or serializing one shows nothing of its text."""

    sealed: str = ""

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(_cipher().encrypt(text.encode()).decode() if text else "")

    def reveal(self) -> str:
        try:
            return _cipher().decrypt(self.sealed).decode() if self else ""
        except InvalidToken:
            raise UnreadableSecret from None

    def __bool__(self) -> bool:
        return bool(self.sealed)

    def __repr__(self) -> str:
        return "(stored)" if self else ""


class _SealOnAssignment(DeferredAttribute):
    def __set__(self, instance: models.Model, value: Secret | str) -> None:
        instance.__dict__[self.field.attname] = _sealed(value)


class SecretField(_Field):
    """Takes text or a `Secret`, and gives a `Secret`."""

    _pyi_private_set_type: Secret | str
    _pyi_private_get_type: Secret
    # Tells the audit log to record only that the field changed.
    secret = True
    descriptor_class = _SealOnAssignment
    empty_values = [Secret(), "", None]

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str, *_: Any) -> Secret:
        return Secret(value)

    def get_prep_value(self, value: Any) -> str:
        return _sealed(value).sealed

    def value_to_string(self, obj: models.Model) -> str:
        return self.get_prep_value(self.value_from_object(obj))

    def to_python(self, value: Any) -> Secret:
        """Text reaches this only from `loaddata`, sealed by `value_to_string`."""
        return value if isinstance(value, Secret) else Secret(value)


def secret_fields(model: type[models.Model]) -> list[str]:
    return [field.name for field in model._meta.fields if isinstance(field, SecretField)]


def _sealed(value: Secret | str) -> Secret:
    return value if isinstance(value, Secret) else Secret.of(value)


def _cipher() -> MultiFernet:
    digests = (
        salted_hmac("kafkamcp.secrets", "", secret=key, algorithm="sha256").digest()
        for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    )
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])

import re
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from clusters.codecs.settings import Decoding
from clusters.connection import Connection
from clusters.models.revisions import ChildModel, RevisionedModel
from clusters.models.tls import TlsFiles
from clusters.models.validation import split_list
from clusters.registry.settings import RegistrySettings

DEFAULT_PORT = 9092

_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}))?", re.ASCII)


def validate_brokers(text: str) -> None:
    if not split_list(text):
        raise ValidationError("Name at least one broker.")
    for number, address in enumerate(split_list(text), 1):
        parts = _ADDRESS.fullmatch(address)
        if not parts or not 0 < int(parts["port"] or DEFAULT_PORT) < 2**16:
            # One with an @ may hold a password.
            shown = f"Broker {number}" if "@" in address else repr(address[:100])
            raise ValidationError(f"{shown} is not HOST:PORT, such as kafka-1:9092 or [::1]:9092.")


def validate_globs(globs: Any) -> None:
    if not isinstance(globs, list) or not all(isinstance(glob, str) and glob for glob in globs):
        raise ValidationError("Expected a list of group names or globs.")


class Cluster(TlsFiles, RevisionedModel):
    name = models.CharField(
        max_length=100,
        unique=True,
        validators=[RegexValidator(r"^[^\s/]+\Z", "A name cannot contain a space or /.")],
        help_text="Agents see this name, and use it to refer to the cluster.",
    )
    brokers = models.TextField(
        validators=[validate_brokers], help_text="HOST:PORT, separated by commas or lines."
    )
    tls_enabled = models.BooleanField("use TLS", default=False)
    lag_enabled = models.BooleanField("collect lag history", default=True)
    lag_interval = models.DurationField(
        "interval",
        default=timedelta(seconds=60),
        validators=[MinValueValidator(timedelta(seconds=1)), MaxValueValidator(timedelta(days=1))],
        help_text="Seconds, or HH:MM:SS.",
    )
    lag_include = models.JSONField(
        "only these groups", default=list, blank=True, validators=[validate_globs]
    )
    lag_exclude = models.JSONField(
        "never these groups", default=list, blank=True, validators=[validate_globs]
    )
    config_file = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.has_tls_files and not self.tls_enabled:
            raise ValidationError({"tls_enabled": "Switch TLS on, or remove the certificates."})
        self.check_tls()

    @property
    def addresses(self) -> tuple[str, ...]:
        return tuple(
            address if re.search(r":\d+\Z", address) else f"{address}:{DEFAULT_PORT}"
            for address in split_list(self.brokers)
        )

    def connection(self) -> Connection:
        """Never raises: one cluster's missing secret must not break calls that list them all."""
        try:
            self._registry_settings()
            sasl = tuple(entry.sasl() for entry in self.sasl_entries.all())
            return Connection(
                self.name, self.addresses, self.tls() if self.tls_enabled else None, sasl
            )
        except ValidationError as error:
            return Connection(self.name, self.addresses, fault=" ".join(error.messages))

    def decoding(self) -> Decoding:
        try:
            registry = self._registry_settings()
        except ValidationError:
            registry = None  # `connection` carries the fault, so no record is read.
        return Decoding(registry, tuple(row.rule() for row in self.topic_formats.all()))

    def _registry_settings(self) -> RegistrySettings | None:
        return self.registry.settings() if hasattr(self, "registry") else None


class ClusterPart(ChildModel):
    """A row with a `cluster`, whose permissions and revision are the cluster's."""

    owner_field = "cluster"

    class Meta:
        abstract = True
        default_permissions = []

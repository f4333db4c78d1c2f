from django.core.exceptions import ValidationError
from django.db import models

from clusters.models.cluster import Cluster, ClusterPart
from clusters.models.tls import TLS_OPTIONS, TlsFiles
from clusters.models.validation import check_url, secret_text, split_list, token_text
from clusters.registry.settings import RegistrySettings
from clusters.secrets import SecretField


def validate_urls(text: str) -> None:
    try:
        for url in split_list(text) or [""]:
            check_url(url)
    except ValueError as error:
        raise ValidationError(str(error)) from None


class SchemaRegistry(ClusterPart, TlsFiles):
    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="registry")
    urls = models.TextField(
        "URLs", validators=[validate_urls], help_text="Tried in order. One a line."
    )
    user = models.CharField(max_length=255, blank=True)
    password = SecretField(blank=True)
    bearer_token = SecretField(blank=True, help_text="Instead of a user and password.")

    class Meta(ClusterPart.Meta):
        verbose_name_plural = "schema registry"

    def __str__(self) -> str:
        return ", ".join(split_list(self.urls))

    def clean(self) -> None:
        if self.user and self.bearer_token:
            raise ValidationError({"bearer_token": "Give a user or a bearer token, not both."})
        if bool(self.user) != bool(self.password):
            missing = "password" if self.user else "user"
            raise ValidationError({missing: "Basic authentication needs a user and a password."})
        self.check_tls()
        self.settings()

    def settings(self) -> RegistrySettings:
        return RegistrySettings(
            split_list(self.urls),
            self.user,
            secret_text("password", self.password),
            token_text("bearer_token", self.bearer_token),
            self.tls() if self.has_tls_files else None,
        )


REGISTRY_OPTIONS = [
    field.name
    for field in SchemaRegistry._meta.fields
    if field.name not in ("id", "cluster", *TLS_OPTIONS)
]

import ssl

from django.core.exceptions import ValidationError
from django.db import models

from clusters import pem
from clusters.connection import Tls
from clusters.models.validation import as_field_error, secret_text
from clusters.references import resolve
from clusters.secrets import SecretField


class TlsFiles(models.Model):
    """PEM text, or a reference to it."""

    tls_ca = models.TextField(
        "CA certificate", blank=True, help_text="PEM. Trusted as well as the system's roots."
    )
    tls_certificate = models.TextField(
        "client certificate", blank=True, help_text="PEM. Only for mutual TLS."
    )
    tls_key = SecretField("client key", blank=True, help_text="PEM, without a passphrase.")

    class Meta:
        abstract = True

    @property
    def has_tls_files(self) -> bool:
        return any(getattr(self, name) for name in TLS_OPTIONS)

    def tls(self) -> Tls:
        with as_field_error("tls_ca"):
            ca = pem.certificates(resolve(self.tls_ca))
        with as_field_error("tls_certificate"):
            certificate = pem.certificates(resolve(self.tls_certificate))
        with as_field_error("tls_key"):
            return Tls(ca, certificate, pem.private_key(secret_text("tls_key", self.tls_key)))

    def check_tls(self) -> None:
        for field in ("tls_ca", "tls_certificate"):
            if "PRIVATE KEY" in getattr(self, field):
                message = "This field is stored openly. Put the private key in the key field."
                raise ValidationError({field: message})
        if bool(self.tls_certificate) != bool(self.tls_key):
            missing = "tls_certificate" if self.tls_key else "tls_key"
            raise ValidationError({missing: "Mutual TLS needs both a certificate and its key."})
        if not self.has_tls_files:
            return
        tls = self.tls()
        for field, part, message in (
            ("tls_ca", Tls(tls.ca), "The CA certificate is damaged"),
            ("tls_key", tls, "The client certificate and key are damaged, or not a pair"),
        ):
            try:
                part.context()
            except (ssl.SSLError, TypeError):
                raise ValidationError({field: f"{message}."}) from None


TLS_OPTIONS = [field.name for field in TlsFiles._meta.fields]

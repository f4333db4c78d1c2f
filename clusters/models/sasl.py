import re
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from clusters import connection
from clusters.connection import Sasl
from clusters.models.cluster import Cluster, ClusterPart
from clusters.models.validation import as_field_error, check_url, secret_text, token_text
from clusters.secrets import Secret, SecretField

# Keys of a config file that neither Kafka client library can put on the wire.
UNSUPPORTED = {
    "zid": "zid is not supported: the Kafka client cannot send an authorization id. Remove it; "
    "Apache Kafka accepts none but the user's own name.",
    "is_token": "is_token is not supported: the Kafka client cannot log in with a delegation "
    "token. Use a SCRAM user's own password.",
}

# The options of each mechanism. Each is a field of `SaslEntry`, of `Sasl` and of its block in
# a config file, by the same name. The admin form and `config export` follow from those.
LOGIN = ("user", "password")
CLIENT_CREDENTIALS = ("token_url", "client_id", "client_secret")
FIELDS_OF = {
    connection.PLAIN: LOGIN,
    connection.SCRAM_SHA_256: LOGIN,
    connection.SCRAM_SHA_512: LOGIN,
    connection.OAUTHBEARER: ("token", *CLIENT_CREDENTIALS, "scopes", "extensions", "timeout"),
    connection.AWS_MSK_IAM: ("region",),
}
OPTIONS = tuple(dict.fromkeys(field for fields in FIELDS_OF.values() for field in fields))


def validate_scopes(scopes: Any) -> None:
    if not isinstance(scopes, list) or not all(isinstance(scope, str) for scope in scopes):
        raise ValidationError("Expected a list of scopes.")


def validate_extensions(extensions: Any) -> None:
    """The grammar of RFC 7628, section 3.1."""
    if not isinstance(extensions, dict):
        raise ValidationError("Expected names with their values.")
    for name, value in extensions.items():
        if name == "auth" or not re.fullmatch(r"[A-Za-z]+", name):
            raise ValidationError(f"{name!r} cannot name an extension: use letters, not 'auth'.")
        if not isinstance(value, str) or not re.fullmatch(r"[ -~]*", value):
            raise ValidationError(f"The value of {name} must be printable ASCII text.")


def _plain(name: str, value: Any) -> Any:
    """A column's value as `Sasl` holds it: hashable, and with any secret revealed."""
    match value:
        case Secret():
            return token_text(name, value) if name == "token" else secret_text(name, value)
        case dict():
            return tuple(value.items())
        case list():
            return tuple(value)
        case timedelta():
            return value.total_seconds()
    return value


class SaslEntry(ClusterPart):
    """One way to log in. The first whose mechanism the brokers support is used."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="sasl_entries")
    position = models.PositiveSmallIntegerField(
        "preference", default=1, help_text="The lowest number that the brokers support is used."
    )
    mechanism = models.CharField(
        max_length=16, choices=[(name, name.upper()) for name in FIELDS_OF]
    )
    user = models.CharField(max_length=255, blank=True)
    password = SecretField(blank=True)
    token = SecretField("static token", blank=True, help_text="Used as it is, and never renewed.")
    token_url = models.CharField(
        "token URL", max_length=2000, blank=True, help_text="Instead of a static token."
    )
    client_id = models.CharField("client ID", max_length=255, blank=True)
    client_secret = SecretField(blank=True)
    scopes = models.JSONField(default=list, blank=True, validators=[validate_scopes])
    extensions = models.JSONField(default=dict, blank=True, validators=[validate_extensions])
    timeout = models.DurationField(
        null=True,
        blank=True,
        validators=[MinValueValidator(timedelta(0)), MaxValueValidator(timedelta(minutes=5))],
        help_text="Seconds to wait for the token URL; 10 by default.",
    )
    region = models.CharField(
        "AWS region",
        max_length=40,
        blank=True,
        validators=[RegexValidator(r"^[a-z]+(-[a-z]+)+-\d+\Z", "Expected a region: eu-west-1.")],
        help_text="Credentials come from the server's own AWS role or environment.",
    )

    class Meta(ClusterPart.Meta):
        ordering = ["position", "id"]
        verbose_name = "SASL login"
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "mechanism"],
                name="one_entry_per_mechanism",
                violation_error_message="This mechanism is listed twice.",
            )
        ]

    def __str__(self) -> str:
        return self.mechanism.upper()

    def clean(self) -> None:
        if self.mechanism not in FIELDS_OF:
            return  # The field's own check says so.
        own = FIELDS_OF[self.mechanism]
        errors = {
            field: f"{self} does not use this."
            for field in OPTIONS
            if field not in own and getattr(self, field)
        }
        if self.mechanism == connection.OAUTHBEARER:
            errors |= self._oauth_errors()
        else:
            errors |= {field: f"{self} needs this." for field in own if not getattr(self, field)}
        if self.mechanism == connection.AWS_MSK_IAM and not self._cluster_uses_tls():
            errors["mechanism"] = f"{self} needs TLS."
        if errors:
            raise ValidationError(errors)
        if self.token_url:
            with as_field_error("token_url"):
                check_url(self.token_url)
        if self.sasl().password[:1].isspace():
            message = "Clients built on librdkafka cannot send a password that begins with a space."
            raise ValidationError({"password": message})

    def sasl(self) -> Sasl:
        """An empty option takes the default of `Sasl`."""
        given = {name: value for name in OPTIONS if (value := getattr(self, name))}
        return Sasl(self.mechanism, **{name: _plain(name, value) for name, value in given.items()})

    def _oauth_errors(self) -> dict[str, str]:
        missing = [field for field in CLIENT_CREDENTIALS if not getattr(self, field)]
        has_credentials = len(missing) < len(CLIENT_CREDENTIALS)
        if bool(self.token) == has_credentials:
            return {"token": "Give either a static token or client credentials."}
        if self.token:
            return {"scopes": "A static token cannot be given scopes."} if self.scopes else {}
        return dict.fromkeys(missing, "Client credentials need this.")

    def _cluster_uses_tls(self) -> bool:
        return not hasattr(self, "cluster") or self.cluster.tls_enabled

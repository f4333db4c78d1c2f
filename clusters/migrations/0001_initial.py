import datetime
import uuid

import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import clusters.models.cluster
import clusters.models.registry
import clusters.models.sasl
import clusters.secrets


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "tls_ca",
                    models.TextField(
                        blank=True,
                        help_text="PEM. Trusted as well as the system's roots.",
                        verbose_name="CA certificate",
                    ),
                ),
                (
                    "tls_certificate",
                    models.TextField(
                        blank=True,
                        help_text="PEM. Only for mutual TLS.",
                        verbose_name="client certificate",
                    ),
                ),
                (
                    "tls_key",
                    clusters.secrets.SecretField(
                        blank=True,
                        help_text="PEM, without a passphrase.",
                        verbose_name="client key",
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Agents see this name, and use it to refer to the cluster.",
                        max_length=100,
                        unique=True,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[^\\s/]+\\Z", "A name cannot contain a space or /."
                            )
                        ],
                    ),
                ),
                (
                    "brokers",
                    models.TextField(
                        help_text="HOST:PORT, separated by commas or lines.",
                        validators=[clusters.models.cluster.validate_brokers],
                    ),
                ),
                ("tls_enabled", models.BooleanField(default=False, verbose_name="use TLS")),
                (
                    "lag_enabled",
                    models.BooleanField(default=True, verbose_name="collect lag history"),
                ),
                (
                    "lag_interval",
                    models.DurationField(
                        default=datetime.timedelta(seconds=60),
                        help_text="Seconds, or HH:MM:SS.",
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(seconds=1)),
                            django.core.validators.MaxValueValidator(datetime.timedelta(days=1)),
                        ],
                        verbose_name="interval",
                    ),
                ),
                (
                    "lag_include",
                    models.JSONField(
                        blank=True,
                        default=list,
                        validators=[clusters.models.cluster.validate_globs],
                        verbose_name="only these groups",
                    ),
                ),
                (
                    "lag_exclude",
                    models.JSONField(
                        blank=True,
                        default=list,
                        validators=[clusters.models.cluster.validate_globs],
                        verbose_name="never these groups",
                    ),
                ),
                ("config_file", models.TextField(blank=True, editable=False)),
                ("revision", models.UUIDField(default=uuid.uuid4, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="SchemaRegistry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "tls_ca",
                    models.TextField(
                        blank=True,
                        help_text="PEM. Trusted as well as the system's roots.",
                        verbose_name="CA certificate",
                    ),
                ),
                (
                    "tls_certificate",
                    models.TextField(
                        blank=True,
                        help_text="PEM. Only for mutual TLS.",
                        verbose_name="client certificate",
                    ),
                ),
                (
                    "tls_key",
                    clusters.secrets.SecretField(
                        blank=True,
                        help_text="PEM, without a passphrase.",
                        verbose_name="client key",
                    ),
                ),
                (
                    "urls",
                    models.TextField(
                        help_text="Tried in order. One a line.",
                        validators=[clusters.models.registry.validate_urls],
                        verbose_name="URLs",
                    ),
                ),
                ("user", models.CharField(blank=True, max_length=255)),
                ("password", clusters.secrets.SecretField(blank=True)),
                (
                    "bearer_token",
                    clusters.secrets.SecretField(
                        blank=True, help_text="Instead of a user and password."
                    ),
                ),
                (
                    "cluster",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="registry",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "schema registry",
                "abstract": False,
                "default_permissions": [],
            },
        ),
        migrations.CreateModel(
            name="SaslEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "position",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="The lowest number that the brokers support is used.",
                        verbose_name="preference",
                    ),
                ),
                (
                    "mechanism",
                    models.CharField(
                        choices=[
                            ("plain", "PLAIN"),
                            ("scram-sha-256", "SCRAM-SHA-256"),
                            ("scram-sha-512", "SCRAM-SHA-512"),
                            ("oauthbearer", "OAUTHBEARER"),
                            ("aws-msk-iam", "AWS-MSK-IAM"),
                        ],
                        max_length=16,
                    ),
                ),
                ("user", models.CharField(blank=True, max_length=255)),
                ("password", clusters.secrets.SecretField(blank=True)),
                (
                    "token",
                    clusters.secrets.SecretField(
                        blank=True,
                        help_text="Used as it is, and never renewed.",
                        verbose_name="static token",
                    ),
                ),
                (
                    "token_url",
                    models.CharField(
                        blank=True,
                        help_text="Instead of a static token.",
                        max_length=2000,
                        verbose_name="token URL",
                    ),
                ),
                (
                    "client_id",
                    models.CharField(blank=True, max_length=255, verbose_name="client ID"),
                ),
                ("client_secret", clusters.secrets.SecretField(blank=True)),
                (
                    "scopes",
                    models.JSONField(
                        blank=True, default=list, validators=[clusters.models.sasl.validate_scopes]
                    ),
                ),
                (
                    "extensions",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        validators=[clusters.models.sasl.validate_extensions],
                    ),
                ),
                (
                    "timeout",
                    models.DurationField(
                        blank=True,
                        help_text="Seconds to wait for the token URL; 10 by default.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(datetime.timedelta(0)),
                            django.core.validators.MaxValueValidator(
                                datetime.timedelta(seconds=300)
                            ),
                        ],
                    ),
                ),
                (
                    "region",
                    models.CharField(
                        blank=True,
                        help_text="Credentials come from the server's own AWS role or environment.",
                        max_length=40,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[a-z]+(-[a-z]+)+-\\d+\\Z", "Expected a region: eu-west-1."
                            )
                        ],
                        verbose_name="AWS region",
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sasl_entries",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "verbose_name": "SASL login",
                "ordering": ["position", "id"],
                "abstract": False,
                "default_permissions": [],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("cluster", "mechanism"),
                        name="one_entry_per_mechanism",
                        violation_error_message="This mechanism is listed twice.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="TopicFormat",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "topic",
                    models.CharField(
                        help_text="A name, or a glob such as orders-*.", max_length=255
                    ),
                ),
                (
                    "part",
                    models.CharField(
                        choices=[("value", "Value"), ("key", "Key")], default="value", max_length=5
                    ),
                ),
                (
                    "format",
                    models.CharField(
                        choices=[
                            ("avro", "avro"),
                            ("protobuf", "protobuf"),
                            ("json", "json"),
                            ("msgpack", "msgpack"),
                            ("text", "text"),
                            ("binary", "binary"),
                            ("int32", "int32"),
                            ("int64", "int64"),
                            ("uuid", "uuid"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "message_type",
                    models.CharField(
                        blank=True, help_text="The full name, such as shop.Order.", max_length=500
                    ),
                ),
                ("sources", models.JSONField(blank=True, default=dict, verbose_name="schema")),
                ("descriptor_set", models.BinaryField(blank=True, default=b"")),
                ("compiled", models.BinaryField(default=b"")),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="topic_formats",
                        to="clusters.cluster",
                    ),
                ),
            ],
            options={
                "ordering": ["topic", "part"],
                "abstract": False,
                "default_permissions": [],
                "constraints": [
                    models.UniqueConstraint(fields=("cluster", "topic", "part"), name="one_format")
                ],
            },
        ),
    ]

from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from clusters.codecs.settings import FormatRule
from clusters.models.cluster import Cluster, ClusterPart


def format_choices() -> dict[str, str]:
    """A callable, so that a new format needs no migration and the table loads on first use."""
    from clusters.codecs.formats import TOPIC_FORMATS

    return {name: row.label for name, row in TOPIC_FORMATS.items()}


class TopicFormat(ClusterPart):
    """How to read keys or values that carry no schema id."""

    class Part(models.TextChoices):
        VALUE = "value"
        KEY = "key"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="topic_formats")
    topic = models.CharField(max_length=255, help_text="A name, or a glob such as orders-*.")
    part = models.CharField(max_length=5, choices=Part, default=Part.VALUE)
    format = models.CharField(max_length=10, choices=format_choices)
    message_type = models.CharField(
        max_length=500, blank=True, help_text="The full name, such as shop.Order."
    )
    # Text by file name: one Avro schema, or .proto files by the paths that import them.
    sources = models.JSONField("schema", default=dict, blank=True)
    descriptor_set = models.BinaryField(default=b"", blank=True)
    compiled = models.BinaryField(default=b"")

    # The inputs that were last compiled, since both a form and `save` call `clean`.
    _checked: object = None

    class Meta(ClusterPart.Meta):
        ordering = ["topic", "part"]
        constraints = [
            models.UniqueConstraint(fields=["cluster", "topic", "part"], name="one_format")
        ]

    def __str__(self) -> str:
        return f"{self.topic} {self.part}s as {self.format}"

    def save(self, **options: Any) -> None:
        self.clean()
        super().save(**options)

    def clean(self) -> None:
        """Compiles the schema, so that no tool call has to."""
        from clusters.codecs.formats import compile_format

        names = (self.topic, self.part, self.format)
        schema: dict[str, Any] = {
            "sources": dict(self.sources or {}),
            "descriptor_set": bytes(self.descriptor_set),
            "message_type": self.message_type,
        }
        if all(names) and self._checked != (names, schema):
            try:
                self.compiled = compile_format(*names, **schema).schema
            except ValueError as error:
                raise ValidationError(str(error)) from None
            self._checked = (names, schema)

    def rule(self) -> FormatRule:
        return FormatRule(
            self.topic, self.part, self.format, bytes(self.compiled), self.message_type
        )

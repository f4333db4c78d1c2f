from django.db import models


class SentRecord(models.Model):
    """A record that a caller sent to Kafka a short while ago, so that a retry is recognised."""

    class State(models.TextChoices):
        SENDING = "sending"
        WRITTEN = "written"
        UNKNOWN = "unknown"

    # A keyed digest of the caller and the record: a plain one would confirm a guess at its content.
    key = models.CharField(primary_key=True, max_length=64)
    state = models.CharField(max_length=8, choices=State, default=State.SENDING)
    sent_at = models.DateTimeField(db_index=True)
    partition = models.IntegerField(null=True)
    offset = models.BigIntegerField(null=True)

    class Meta:
        default_permissions = []

    def __str__(self) -> str:
        return self.key

import zlib
from datetime import datetime
from typing import Any

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone


class Kind(models.TextChoices):
    CALL = "call", "Tool call"
    CONFIG = "config", "Configuration change"
    TOKEN = "token", "Token"
    APPROVAL = "approval", "Approval"
    JOB = "job", "Job"
    DOWNLOAD = "download", "Download"
    LOGIN = "login", "Login"


class Outcome(models.TextChoices):
    OK = "ok", "OK"
    PARTIAL = "partial", "Some items failed"
    FAILED = "failed", "All items failed"
    TOOL_ERROR = "tool_error", "Tool error"
    ERROR = "error", "Protocol or server error"
    DENIED = "denied", "Denied"
    PENDING_APPROVAL = "pending_approval", "Sent for approval"
    STARTED = "started", "Started, end unknown"


# The rows that each column's index holds. Leaving out blank and routine values keeps inserts cheap.
# SQLite uses such an index only for a query that repeats its condition, so a query can choose one.
INDEXED = {
    "user": Q(user__gt=""),
    "action": Q(action__gt=""),
    "endpoint": Q(endpoint__gt=""),
    "cluster": Q(cluster__gt=""),
    "session": Q(session__gt=""),
    "approver": Q(approver__gt=""),
    "kind": ~Q(kind="call"),
    "outcome": ~Q(outcome="ok"),
    "writes": Q(writes=True),
}
# Their indexes carry one another's values, so that a second filter is tested without the row.
COMMON = ("user", "action", "endpoint", "cluster", "outcome", "writes")


def _index(column: str) -> models.Index:
    leading = [] if column == "writes" else [column]
    carried = [other for other in COMMON if other not in leading] if column in COMMON else []
    return models.Index(
        name=f"audit_by_{column}",
        fields=[*leading, "time", "id", *carried],
        condition=INDEXED[column],
    )


class AuditRecord(models.Model):
    """One call or event. It names everything as text, so it outlives what it names."""

    time = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.CALL)
    # The tool of a call, or the name of an event.
    action = models.CharField(max_length=128)
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.OK)
    error = models.TextField(blank=True)
    duration_ms = models.FloatField(null=True)

    user = models.CharField(max_length=150, blank=True)
    # The user is an account of the operating system, not a login of this application.
    local_user = models.BooleanField(default=False)
    token = models.CharField(max_length=128, blank=True)
    approver = models.CharField(max_length=150, blank=True)
    remote_address = models.CharField(max_length=64, blank=True)
    request_id = models.CharField(max_length=128, blank=True)
    session = models.CharField(max_length=64, blank=True)
    client = models.CharField(max_length=128, blank=True)
    client_version = models.CharField(max_length=64, blank=True)

    endpoint = models.CharField(max_length=100, blank=True)
    cluster = models.CharField(max_length=100, blank=True)
    read_only = models.BooleanField(null=True)
    principal = models.CharField(max_length=255, blank=True)

    writes = models.BooleanField(default=False)
    confirm = models.BooleanField(null=True)
    item_count = models.IntegerField(null=True)
    targets = models.TextField(blank=True)
    details = models.JSONField(default=dict)

    class Meta:
        default_permissions = ["view"]
        ordering = ["-id"]
        indexes = [
            models.Index(name="audit_by_time", fields=["time", "id", "outcome", "writes"]),
            *map(_index, INDEXED),
        ]

    def __str__(self) -> str:
        return f"{self.action} by {self.user or 'anonymous'}: {self.outcome}"

    def get_absolute_url(self) -> str:
        return reverse("audit:record", args=[self.pk])


class RecordTimeField(models.DateTimeField):
    """A copy of the record's time, so that one index gives a subject's records in order."""

    def pre_save(self, model_instance: Any, add: bool) -> datetime:
        time: datetime = model_instance.record.time
        return time


def subject_bit(kind: str, name: str) -> int:
    return 1 << zlib.crc32(f"{kind} {name}".encode()) % 63


class AuditSubject(models.Model):
    """A topic, group, cluster, endpoint or user that a record names, for the filters."""

    record = models.ForeignKey(AuditRecord, models.CASCADE, related_name="subjects")
    kind = models.CharField(max_length=16)
    name = models.CharField(max_length=512)
    time = RecordTimeField()
    # Copies of the record's `COMMON` columns, for the index to carry.
    user = models.CharField(max_length=150, blank=True)
    action = models.CharField(max_length=128, blank=True)
    endpoint = models.CharField(max_length=100, blank=True)
    cluster = models.CharField(max_length=100, blank=True)
    outcome = models.CharField(max_length=16, blank=True)
    writes = models.BooleanField(default=False)
    # The `subject_bit` of each of the record's subjects, a Bloom filter for a second subject.
    subject_bits = models.BigIntegerField(default=-1)

    class Meta:
        default_permissions = []
        indexes = [
            models.Index(
                name="audit_by_subject",
                fields=["kind", "name", "time", "record", "subject_bits", *COMMON],
            )
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

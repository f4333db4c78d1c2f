from django.db import models
from django.utils import timezone


class Kind(models.TextChoices):
    CALL = "call", "Tool call"
    CONFIG = "config", "Configuration change"
    TOKEN = "token", "Token"
    APPROVAL = "approval", "Approval"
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


class AuditRecord(models.Model):
    """One call or event. It names everything as text, so it outlives what it names."""

    time = models.DateTimeField(default=timezone.now, db_index=True)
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

    def __str__(self) -> str:
        return f"{self.action} by {self.user or 'anonymous'}: {self.outcome}"


class AuditSubject(models.Model):
    """A topic, group or cluster that a record names, so that auditors can filter by any."""

    record = models.ForeignKey(AuditRecord, models.CASCADE, related_name="subjects")
    kind = models.CharField(max_length=16)
    name = models.CharField(max_length=512)

    class Meta:
        default_permissions = []
        indexes = [models.Index(fields=["kind", "name", "-record"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

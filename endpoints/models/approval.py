import json
import uuid
from typing import Any, Self

from django.db import models
from django.utils import timezone

from clusters.secrets import SecretField


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def waiting(self) -> Self:
        return self.filter(state=Approval.State.PENDING, expires_at__gt=timezone.now())


class Approval(models.Model):
    """A confirmed write that waits for a person."""

    class State(models.TextChoices):
        PENDING = "pending", "Waiting"
        APPLYING = "applying", "Being applied"
        APPLIED = "applied", "Approved and applied"
        NOT_APPLIED = "not_applied", "Approved, but not applied"
        UNKNOWN = "unknown", "Approved; the outcome is unknown"
        REJECTED = "rejected", "Rejected"
        EXPIRED = "expired", "Expired"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()

    tool = models.CharField(max_length=64)
    endpoint = models.ForeignKey("endpoints.Endpoint", models.SET_NULL, null=True, related_name="+")
    endpoint_name = models.CharField(max_length=100)
    cluster_name = models.CharField(max_length=100)
    requester = models.CharField(max_length=150)
    # The fields of `tools.context.Caller`.
    caller = models.JSONField()
    # A `ShownItem` each: as it was asked, and after a decision as the approver saw it.
    items = models.JSONField()
    # JSON with `arguments` and `preview`. It may hold message content, so deciding erases it.
    payload = SecretField(blank=True)

    approver = models.CharField(max_length=150, blank=True)
    decided_at = models.DateTimeField(null=True, blank=True)
    reason = models.TextField(blank=True)
    # Why an approved request was not applied.
    error = models.TextField(blank=True)
    result = models.JSONField(null=True, blank=True)
    # By endpoint id, the digest of each scope under which its preview or result was made.
    scopes = models.JSONField(default=dict)

    objects = ApprovalQuerySet.as_manager()

    class Meta:
        default_permissions = []
        permissions = [("decide_approval", "Can approve or reject writes")]
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"{self.tool} by {self.requester}"

    def request(self) -> dict[str, Any] | None:
        """None once it has been decided."""
        return json.loads(self.payload.reveal()) if self.payload else None

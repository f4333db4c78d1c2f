from datetime import timedelta
from typing import Any
from uuid import uuid4

import msgspec
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from tools import jobs
from tools.context import Access, Caller, ToolContext
from tools.job_kind import JOB_KINDS, JobKind

ANONYMOUS = "anonymous"


def owner_of(caller: Caller) -> str:
    if caller.local:
        return f"local:{caller.user}"
    return ANONYMOUS if caller.user_id is None else f"user:{caller.user_id}"


class CallerContent(models.Model):
    """Something that holds message content, read for one caller under one endpoint's policy."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    # Outlives `user`, so that a deleted user's rows do not become those of anonymous callers.
    owner = models.CharField(max_length=160, db_index=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    endpoint = models.ForeignKey("endpoints.Endpoint", models.SET_NULL, null=True, related_name="+")
    cluster = models.ForeignKey("clusters.Cluster", models.SET_NULL, null=True, related_name="+")
    user_name = models.CharField(max_length=150, blank=True)
    endpoint_name = models.CharField(max_length=100)
    cluster_name = models.CharField(max_length=100)
    topic = models.CharField(max_length=249)
    # Of the masks that applied, since content that they let through may be hidden by now.
    masks = models.CharField(max_length=64)
    created_at = models.DateTimeField("created", default=timezone.now)

    class Meta:
        abstract = True

    @staticmethod
    def fields_for(context: ToolContext, topic: str) -> dict[str, Any]:
        caller, access = context.caller, context.here
        return {
            "owner": owner_of(caller),
            "user_id": caller.user_id,
            "user_name": caller.user,
            "endpoint_id": access.endpoint_id,
            "endpoint_name": access.endpoint,
            "cluster_id": access.cluster.id,
            "cluster_name": access.cluster.name,
            "topic": topic,
            "masks": access.cluster.scans.mask_digest(topic),
        }

    def has_current_masks(self, access: Access) -> bool:
        return self.masks == access.cluster.scans.mask_digest(self.topic)


class Export(CallerContent):
    name = models.CharField(max_length=255, unique=True)
    # None until the file is whole. The row comes first, to reserve the name.
    size = models.BigIntegerField(null=True)
    messages = models.BigIntegerField()
    expires_at = models.DateTimeField("expires", db_index=True)

    class Meta:
        ordering = ["-created_at"]
        default_permissions = ["view", "delete"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("download_export", args=[self.pk, self.name])


class Job(CallerContent):
    State = jobs.State
    ACTIVE = (State.QUEUED, State.RUNNING)

    # The `tool` of its `JobKind`.
    kind = models.CharField(max_length=64)
    state = models.CharField(
        max_length=16,
        choices=[(state.value, state.title()) for state in State],
        default="queued",
        db_index=True,
    )
    caller = models.JSONField()
    # JSON as bytes: it holds callers' and producers' text, and PostgreSQL's text cannot hold a NUL.
    arguments = models.BinaryField()
    plan = models.BinaryField()
    merged = models.BinaryField()
    # The tool's result or, if it failed, the whole error, which may quote a record.
    result = models.BinaryField(default=b"")
    # Why it failed or, while it is active, why it is delayed. It quotes no record.
    error = models.TextField(blank=True)
    export = models.ForeignKey(Export, models.SET_NULL, null=True, related_name="+")

    total_offsets = models.BigIntegerField()
    scanned_messages = models.BigIntegerField(default=0)
    match_count = models.BigIntegerField(default=0)
    export_bytes = models.BigIntegerField(default=0)

    # Only a message with the current number may claim a range, so a repeated one does nothing.
    message_number = models.IntegerField(default=0)
    message_sent_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField("started", null=True)
    finished_at = models.DateTimeField("finished", null=True)

    class Meta:
        ordering = ["-created_at"]
        default_permissions = ["view", "change"]

    def __str__(self) -> str:
        return f"{self.verb.title()} of {self.topic}"

    def load_kind(self, context: ToolContext) -> JobKind[Any, Any, Any]:
        kind = JOB_KINDS[self.kind]
        arguments = kind.arguments_type.model_validate_json(bytes(self.arguments))
        return kind(context, arguments, msgspec.json.decode(self.plan, type=kind.plan_type))

    @property
    def verb(self) -> str:
        return self.kind.partition("_")[0]

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def elapsed(self) -> timedelta:
        now = self.finished_at or timezone.now()
        return now - (self.started_at or now)


class JobRange(models.Model):
    """Some of a job's offsets. A worker's result for it counts only if it kept its lease."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="ranges")
    # [partition, start, end] each. The last range has none: it runs the kind's `finish`.
    spans = models.JSONField(null=True)
    done = models.BooleanField(default=False)
    covered = models.BigIntegerField(default=0)
    lease = models.UUIDField(null=True)
    free_at = models.DateTimeField(default=timezone.now)
    attempts = models.IntegerField(default=0)
    # Its piece of the export, by its name in the storage.
    export_part = models.CharField(max_length=255, blank=True)

    class Meta:
        ordering = ["id"]
        default_permissions = []

    def __str__(self) -> str:
        return f"Range {self.pk} of job {self.job_id}"

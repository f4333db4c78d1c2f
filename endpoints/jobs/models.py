"""Jobs and exports. Rows name endpoints by id and text, because `endpoints` is a layer above."""

import hashlib
from datetime import timedelta
from typing import Any
from uuid import uuid4

import msgspec
from django.db import models
from django.urls import reverse
from django.utils import timezone

from tools.context import Access, Caller

ANONYMOUS = "anonymous"


def owner_of(caller: Caller) -> str:
    if caller.local:
        return f"local:{caller.user}"
    return ANONYMOUS if caller.user_id is None else f"user:{caller.user_id}"


def mask_digest(access: Access, topic: str) -> str:
    mask = msgspec.json.encode(access.masking.for_topic(topic), order="sorted")
    return hashlib.sha256(mask).hexdigest()


class Requested(models.Model):
    """Something that holds message content, read for one caller under one endpoint's policy."""

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    owner = models.CharField(max_length=160, db_index=True)
    user = models.CharField(max_length=150, blank=True)
    endpoint_id = models.BigIntegerField()
    endpoint = models.CharField(max_length=100)
    cluster_id = models.BigIntegerField()
    cluster = models.CharField(max_length=100)
    topic = models.CharField(max_length=249)
    # Of the masks that applied, since content that they let through may be hidden by now.
    masks = models.CharField(max_length=64)
    created_at = models.DateTimeField("created", default=timezone.now)

    class Meta:
        abstract = True

    @staticmethod
    def provenance(caller: Caller, access: Access, topic: str) -> dict[str, Any]:
        return {
            "owner": owner_of(caller),
            "user": caller.user,
            "endpoint_id": access.endpoint_id,
            "endpoint": access.endpoint,
            "cluster_id": access.cluster.id,
            "cluster": access.cluster.name,
            "topic": topic,
            "masks": mask_digest(access, topic),
        }

    def masked_as_in(self, access: Access) -> bool:
        return self.masks == mask_digest(access, self.topic)


class Export(Requested):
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


class Job(Requested):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED, db_index=True)
    caller = models.JSONField()
    # JSON as bytes: it holds callers' and producers' text, and PostgreSQL's text cannot hold a NUL.
    arguments = models.BinaryField()
    plan = models.BinaryField()
    findings = models.BinaryField()
    # A search result or, if it failed, the whole error, which may quote a record.
    result = models.BinaryField(default=b"")
    # Why it failed or, while it is active, why it is being held up. It quotes no record.
    error = models.TextField(blank=True)
    export = models.ForeignKey(Export, models.SET_NULL, null=True, related_name="+")

    total_offsets = models.BigIntegerField()
    scanned_messages = models.BigIntegerField(default=0)
    match_count = models.BigIntegerField(default=0)
    export_bytes = models.BigIntegerField(default=0)
    stalled_ranges = models.IntegerField(default=0)

    # Only a message with the current ticket may claim a range, so a repeated one does nothing.
    ticket = models.IntegerField(default=0)
    ticket_sent_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField("started", null=True)
    finished_at = models.DateTimeField("finished", null=True)

    class Meta:
        ordering = ["-created_at"]
        default_permissions = ["view", "change"]

    def __str__(self) -> str:
        return f"Search of {self.topic}"

    @property
    def active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def elapsed(self) -> timedelta:
        now = self.finished_at or timezone.now()
        return now - (self.started_at or now)


class JobRange(models.Model):
    """A share of a job's offsets. A worker's reading of it counts only if it kept its lease."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="ranges")
    # [partition, start, end] each. The last range has none: it waits for the others, reads what
    # they have left within the job's limits, and makes the result.
    spans = models.JSONField(null=True)
    done = models.BooleanField(default=False)
    covered = models.BigIntegerField(default=0)
    lease = models.UUIDField(null=True)
    free_at = models.DateTimeField(default=timezone.now)
    attempts = models.IntegerField(default=0)
    # Its piece of the export, by its name in the storage.
    part = models.CharField(max_length=255, blank=True)

    class Meta:
        ordering = ["id"]
        default_permissions = []

    def __str__(self) -> str:
        return f"Range {self.pk} of job {self.job_id}"

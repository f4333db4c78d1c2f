"""A worker's lease on one range of a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from endpoints.jobs.dispatch import claimable
from endpoints.jobs.models import Job, JobRange
from tools.job_kind import JOB_KINDS


class LeaseLost(Exception):
    """The job has ended, or the range is another worker's now. What was read is discarded."""


@dataclass(frozen=True)
class Lease:
    job: Job
    range: JobRange

    @classmethod
    @transaction.atomic
    def claim(cls, job_id: UUID, message_number: int) -> Self | None:
        # During an upgrade, a job of a new kind is left to the workers that know it.
        jobs = Job.objects.select_for_update().filter(kind__in=list(JOB_KINDS))
        job = jobs.filter(pk=job_id, message_number=message_number, state__in=Job.ACTIVE).first()
        if job is None:
            return None
        job.message_number, job.message_sent_at = message_number + 1, None
        job.state, job.started_at = Job.State.RUNNING, job.started_at or timezone.now()
        job.save(update_fields=["message_number", "message_sent_at", "state", "started_at"])
        claimed = claimable(job_id).first()
        if claimed is None:
            return None
        claimed.lease, claimed.free_at, claimed.covered = uuid4(), _expiry(), 0
        claimed.attempts += 1
        claimed.save()
        return cls(job, claimed)

    def renew(self, covered: int) -> None:
        if not self._held().update(free_at=_expiry(), covered=covered):
            raise LeaseLost

    def release(self, pause: timedelta = timedelta(), *, counts: bool = True) -> None:
        attempts = F("attempts") - (0 if counts else 1)
        self._held().update(
            lease=None, free_at=timezone.now() + pause, covered=0, attempts=attempts
        )

    @contextmanager
    def completing(self, covered: int, export_part: str = "") -> Iterator[Job]:
        """Mark the range done, in one transaction with what the caller does to the locked job."""
        with transaction.atomic():
            job = Job.objects.select_for_update().filter(pk=self.job.pk).first()
            done = {"done": True, "lease": None, "covered": covered, "export_part": export_part}
            if not (job and self._held().update(**done)):
                raise LeaseLost
            yield job

    def _held(self) -> QuerySet[JobRange]:
        # The condition is on the row's own columns, so that an update which had to wait for a
        # lock checks it again.
        active = Job.objects.filter(pk=self.job.pk, state__in=Job.ACTIVE)
        return JobRange.objects.filter(pk=self.range.pk, lease=self.range.lease, job_id__in=active)


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)

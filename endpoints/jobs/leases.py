"""A worker's hold on one range of a job."""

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


class LeaseLost(Exception):
    """The job has ended, or the range is another worker's now. What was read counts for nothing."""


@dataclass(frozen=True)
class Lease:
    job: Job
    range: JobRange

    @classmethod
    @transaction.atomic
    def claim(cls, job_id: UUID, ticket: int) -> Self | None:
        jobs = Job.objects.select_for_update()
        job = jobs.filter(pk=job_id, ticket=ticket, state__in=Job.ACTIVE).first()
        if job is None:
            return None
        job.ticket, job.ticket_sent_at = ticket + 1, None
        job.state, job.started_at = Job.State.RUNNING, job.started_at or timezone.now()
        job.save(update_fields=["ticket", "ticket_sent_at", "state", "started_at"])
        share = claimable(job_id).first()
        if share is None:
            return None
        share.lease, share.free_at, share.covered = uuid4(), _expiry(), 0
        share.attempts += 1
        share.save()
        return cls(job, share)

    def renew(self, covered: int) -> None:
        if not self._held().update(free_at=_expiry(), covered=covered):
            raise LeaseLost

    def give_up(self, pause: timedelta = timedelta(), *, counts: bool = True) -> None:
        attempts = F("attempts") - (0 if counts else 1)
        self._held().update(
            lease=None, free_at=timezone.now() + pause, covered=0, attempts=attempts
        )

    @contextmanager
    def completing(self, covered: int, part: str = "") -> Iterator[Job]:
        """Mark the range done, in one transaction with what the caller does to the locked job."""
        with transaction.atomic():
            job = Job.objects.select_for_update().filter(pk=self.job.pk).first()
            if not (job and self._held().update(done=True, lease=None, covered=covered, part=part)):
                raise LeaseLost
            yield job

    def _held(self) -> QuerySet[JobRange]:
        # The lease stands on the row's own columns, so that an update which had to wait for a
        # lock checks it again.
        active = Job.objects.filter(pk=self.job.pk, state__in=Job.ACTIVE)
        return JobRange.objects.filter(pk=self.range.pk, lease=self.range.lease, job_id__in=active)


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.JOB_LEASE_SECONDS)

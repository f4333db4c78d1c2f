"""What a tool gets as `context.jobs`."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from clusters.errors import RequestError
from endpoints.jobs import dispatch, exports, lifecycle
from endpoints.jobs.models import ANONYMOUS, Job, owner_of
from endpoints.jobs.status import BULKY, progress_of, summary_of
from tools.arguments import Input
from tools.context import ToolContext
from tools.job_kind import JOB_KINDS
from tools.jobs import MASKS_CHANGED, JobRef, JobSummary

RECENT_JOBS = 20
POLL_SECONDS = 0.2
SLOW_START_SECONDS = 15
QUEUE_DOWN = "The job queue cannot be reached. The job is saved, and starts when it is back."
NOT_TAKEN = "No worker has taken this job yet: all are busy, none is running, or the queue is down."


@dataclass(frozen=True)
class CallerJobs:
    context: ToolContext

    def start(self, kind: str, arguments: Input, plan: object) -> tuple[JobRef, list[str]]:
        job = lifecycle.create(JOB_KINDS[kind](self.context, arguments, plan))
        dispatch.jobs_in_use.set()
        warnings = [] if dispatch.enqueue(job.pk) else [QUEUE_DOWN]
        return JobRef(id=str(job.pk), state=job.state), warnings

    def recent(self) -> list[JobSummary] | None:
        if owner_of(self.context.caller) == ANONYMOUS:
            return None
        jobs = self._all()
        if self.context.here.cluster.scope.limited:
            topics = jobs.order_by().values_list("topic", flat=True).distinct()
            jobs = jobs.filter(topic__in=list(filter(self._in_scope, topics)))
        return [summary_of(job) for job in jobs[:RECENT_JOBS]]

    def wait(self, job_id: str, seconds: float) -> dict[str, Any]:
        deadline, job = time.monotonic() + seconds, self._get(job_id)
        if job.active:
            dispatch.jobs_in_use.set()
        while job.active and time.monotonic() < deadline:
            progress = progress_of(job)
            self.context.report_progress(progress.offsets_done, progress.offsets_total)
            if self.context.cancelled.wait(POLL_SECONDS):
                break
            job = self._get(job_id)
        if seconds:
            self.context.refresh()
            job = self._get(job_id)
        return dict(summary_of(job)) | (_warnings(job) if job.active else self._outcome(job))

    def cancel(self, job_id: str) -> JobSummary:
        by = self.context.caller.audit_fields()
        lifecycle.end(self._get(job_id).pk, Job.State.CANCELLED, by=by)
        return summary_of(self._get(job_id))

    def export_writer(self, name: str) -> exports.StorageWriter:
        return exports.StorageWriter(self.context, name)

    def _all(self) -> QuerySet[Job]:
        """Only at the endpoint that started them, since another may mask more."""
        owner, endpoint_id = owner_of(self.context.caller), self.context.here.endpoint_id
        return Job.objects.filter(owner=owner, endpoint_id=endpoint_id).defer(*BULKY)

    def _in_scope(self, topic: str) -> bool:
        return self.context.here.cluster.scope.allows("topic", topic)

    def _get(self, job_id: str) -> Job:
        with suppress(ValueError, Job.DoesNotExist):
            job = self._all().get(pk=UUID(job_id.strip()))
            if self._in_scope(job.topic):
                return job
        raise RequestError(
            "You have no job with that id at this endpoint; it may have expired. "
            "get_job without an id lists your recent jobs."
        )

    def _outcome(self, job: Job) -> dict[str, Any]:
        if not job.has_current_masks(self.context.here):
            return {"note": MASKS_CHANGED}
        if job.state == Job.State.SUCCEEDED:
            return {"result": json.loads(bytes(job.result))}
        return {"error": bytes(job.result).decode()} if job.state == Job.State.FAILED else {}


def _warnings(job: Job) -> dict[str, Any]:
    warnings = [f"A part of the job will be tried again. {job.error}"] if job.error else []
    waited = (timezone.now() - job.created_at).total_seconds()
    if job.state == Job.State.QUEUED and waited > SLOW_START_SECONDS:
        warnings.append(NOT_TAKEN)
    return {"warnings": warnings}

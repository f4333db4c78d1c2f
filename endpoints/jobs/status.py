"""A job as its owner sees it."""

from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet, Sum

from clusters.errors import RequestError
from clusters.results import Output
from endpoints.jobs.models import Job, owner_of
from tools.context import ToolContext
from tools.scans.results import SearchResult

BULKY = ("arguments", "plan", "findings", "result")


class Progress(Output):
    percent: float
    offsets_done: int
    offsets_total: int
    # These two count finished ranges only.
    scanned_messages: int
    match_count: int


class JobSummary(Output):
    id: str = ""
    state: Job.State | None = None
    topic: str = ""
    created_at: datetime | None = None
    finished_at: datetime | None = None
    progress: Progress | None = None
    offsets_per_second: int | None = None
    seconds_left: int | None = None
    error: str = ""

    def audit_facts(self) -> dict[str, Any]:
        return {"job": self.id, "state": self.state} if self.id else {}

    def audit_subjects(self) -> list[tuple[str, str]]:
        return [("topic", self.topic)] if self.id else []


class JobStatus(JobSummary):
    """One job, or the caller's recent ones in `jobs`."""

    result: SearchResult | None = None
    jobs: list[JobSummary] | None = None
    warnings: list[str] = []
    note: str = ""


def own_jobs(context: ToolContext) -> QuerySet[Job]:
    """Only at the endpoint that started them, since another may mask more."""
    jobs = Job.objects.filter(owner=owner_of(context.caller), endpoint_id=context.here.endpoint_id)
    return jobs.defer(*BULKY)


def own_job(context: ToolContext, job_id: str) -> Job:
    with suppress(ValueError, Job.DoesNotExist):
        return own_jobs(context).get(pk=UUID(job_id.strip()))
    raise RequestError(
        "You have no job with that id at this endpoint; it may have expired. "
        "get_job without an id lists your recent jobs."
    )


def progress_of(job: Job) -> Progress:
    total = job.total_offsets
    done = min(total, job.ranges.aggregate(done=Sum("covered", default=0))["done"])
    percent = min(99.9, round(100 * done / (total or 1), 1))
    return Progress(
        percent=100 if job.state == Job.State.SUCCEEDED else percent,
        offsets_done=done,
        offsets_total=total,
        scanned_messages=job.scanned_messages,
        match_count=job.match_count,
    )


def summary_of(job: Job) -> JobSummary:
    progress, seconds = progress_of(job), job.elapsed.total_seconds()
    rate = progress.offsets_done / seconds if seconds else 0
    left = progress.offsets_total - progress.offsets_done
    return JobSummary(
        id=str(job.pk),
        state=Job.State(job.state),
        topic=job.topic,
        created_at=job.created_at,
        finished_at=job.finished_at,
        progress=progress,
        offsets_per_second=round(rate) if rate else None,
        seconds_left=round(left / rate) if rate and job.active else None,
        error="" if job.active else job.error,
    )


def status_of(context: ToolContext, job: Job) -> JobStatus:
    status = JobStatus(**dict(summary_of(job)))
    if job.active and job.error:
        status.warnings = [f"A part of the job will be tried again. {job.error}"]
    if not job.masked_as_in(context.here) and not job.active:
        status.note = "The topic's masks have changed, so what it found is withheld. Run it again."
    elif job.state == Job.State.SUCCEEDED:
        status.result = SearchResult.model_validate_json(bytes(job.result))
    elif job.state == Job.State.FAILED:
        status.error = bytes(job.result).decode()
    return status

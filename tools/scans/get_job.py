import time

from django.db import close_old_connections
from django.utils import timezone

from endpoints.jobs import dispatch
from endpoints.jobs.models import ANONYMOUS, Job, owner_of
from endpoints.jobs.status import JobStatus, own_job, own_jobs, progress_of, status_of, summary_of
from tools.arguments import Input, Integer, amount
from tools.context import ToolContext
from tools.declaration import read_tool

RECENT_JOBS = 20
POLL_SECONDS = 0.2
SLOW_START_SECONDS = 15


class JobQuery(Input):
    id: str = ""
    wait_seconds: Integer = amount(0, ceiling=300)


@read_tool
def get_job(context: ToolContext, query: JobQuery) -> JobStatus:
    """A background search's state, progress and, once it has succeeded, `result`. wait_seconds
    waits up to that long for it to end. Without an id, lists your recent jobs.
    """
    if not query.id.strip():
        return _recent(context)
    deadline = time.monotonic() + query.wait_seconds
    job = own_job(context, query.id)
    if job.active:
        dispatch.worker_needed.send(Job)
    while job.active and time.monotonic() < deadline:
        progress = progress_of(job)
        context.report_progress(progress.offsets_done, progress.offsets_total)
        close_old_connections()
        if context.cancelled.wait(POLL_SECONDS):
            break
        job = own_job(context, query.id)
    if query.wait_seconds:
        context.refresh()

    status = status_of(context, job)
    waited = (timezone.now() - job.created_at).total_seconds()
    if job.state == Job.State.QUEUED and waited > SLOW_START_SECONDS:
        status.warnings.append(
            "No worker has taken this job yet: all are busy, none is running, or the queue is down."
        )
    return status


def _recent(context: ToolContext) -> JobStatus:
    if owner_of(context.caller) == ANONYMOUS:
        return JobStatus(note="Callers without a token cannot be told apart, so give the job's id.")
    return JobStatus(jobs=[summary_of(job) for job in own_jobs(context)[:RECENT_JOBS]])
